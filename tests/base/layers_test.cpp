#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include <doctest/doctest.h>

namespace {

namespace fs = std::filesystem;

std::vector<std::string> includes_of(const fs::path& file) {
  std::vector<std::string> found;
  std::ifstream in(file);
  for (std::string line; std::getline(in, line);) {
    if (line.starts_with("#include <") || line.starts_with("#include \""))
      found.push_back(line.substr(10, line.find_first_of(">\"", 10) - 10));
  }
  return found;
}

}  // namespace

TEST_CASE("a folder includes only earlier folders, and heavy libraries stay where they are used") {
  const fs::path root = EGO_SOURCE_DIR "/include";
  const std::vector<std::string> layers{"base",   "kernels", "tensor", "ops",   "signal", "io",   "nn",
                                        "models", "data",    "train",  "adapt", "ttm",    "front"};
  const std::set<std::string> opt_in{"ego/io/eigen.hpp",           "ego/data/jpeg.hpp",
                                     "ego/train/command_line.hpp", "ego/train/commands.hpp",
                                     "ego/adapt/commands.hpp",     "ego/ttm/commands.hpp",
                                     "ego/train/mpi.hpp"};
  const auto layer_of = [&](const std::string& path) {
    return std::ranges::find(layers, path.substr(4, path.find_first_of("/.", 4) - 4)) - layers.begin();
  };
  std::set<std::string> headers, reached = opt_in;
  reached.insert("ego/front/pipeline.hpp");
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root / "ego")) {
    if (entry.is_directory()) continue;
    const std::string own = entry.path().lexically_relative(root);
    if (own != "ego/ego.hpp" && own.ends_with(".hpp")) headers.insert(own);
    CHECK((own == "ego/ego.hpp" || layer_of(own) < std::ssize(layers)));
    for (const std::string& other : includes_of(entry.path())) {
      INFO(own, " includes ", other);
      if (other.starts_with("ego/")) CHECK(layer_of(other) <= layer_of(own));
      if (other.starts_with("ego/io"))
        CHECK_FALSE((own.starts_with("ego/nn") || own.starts_with("ego/models")));
      if (other.starts_with("nlohmann/")) CHECK(own == "ego/io/json.hpp");
      if (other == "omp.h") CHECK(own == "ego/base/parallel.hpp");
      if (other.starts_with("Eigen/") || other.starts_with("CLI/") || other == "turbojpeg.h" ||
          other == "utf8proc.h" || other == "mpi.h" || opt_in.contains(other))
        CHECK((opt_in.contains(own) || own.starts_with("ego/front/")));
      reached.insert(other);
    }
  }
  for (const std::string& header : headers)
    CHECK_MESSAGE(reached.contains(header), "no umbrella reaches ", header);
}
