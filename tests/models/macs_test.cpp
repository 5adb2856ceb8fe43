#include "peers/networks.hpp"
#include "support/files.hpp"

using namespace ego;

TEST_CASE("MAC counts agree with PyTorch's on the yardstick's networks") {
  for (const Json& row : read_json(EGO_SOURCE_DIR "/tests/reference/macs.json")) {
    const std::string name = row["name"];
    INFO(name);
    TensorMap inputs;
    for (const auto& input : row["inputs"].items()) {
      const std::vector<Index> sizes = input.value();
      inputs[input.key()] = zeros(Shape(sizes.data(), sizes.data() + sizes.size()));
    }
    const auto network = yardstick::paper_network(name, row["config"]);
    const Profile profile;
    (*network)(inputs);
    CHECK(static_cast<double>(profile.macs()) == doctest::Approx(row["macs"].get<double>()).epsilon(0.01));
  }
}
