#include "peers/networks.hpp"
#include "support/files.hpp"

using namespace ego;

namespace {

/// What PyTorch computes and then throws away or masks. Ego does not run it, and so does not count it.
Index skipped_macs(const std::string& name, const Json& config) {
  const auto n = [&](const char* key) { return config[key].get<Index>(); };
  if (name == "face_vit") {  // the patches' rows of the last block: queries, scores, sums, projection and MLP
    const Index patches = (n("side") / 16) * (n("side") / 16);
    return n("batch") * patches * n("width") * (10 * n("width") + 2 * (patches + 1));
  }
  if (name != "causal_fusion") return 0;
  return n("batch") * (n("layers") + 1) * n("steps") * 2 * n("width") *
         (n("steps") - n("window"));  // outside the window
}

}  // namespace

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
    CHECK(static_cast<double>(profile.macs() + skipped_macs(name, row["config"])) ==
          doctest::Approx(row["macs"].get<double>()).epsilon(0.01));
  }
}
