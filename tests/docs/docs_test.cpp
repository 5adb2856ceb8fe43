// The code in the docs. Each block is compiled among the names that its page takes for granted.
#include <iostream>
#include <regex>

#include <ego/ego.hpp>
#include <ego/front/pipeline.hpp>

#include "support/files.hpp"

namespace in_docs {

using Floats = ego::Tensor<float>;
using Pixels = ego::Tensor<std::uint8_t>;

#include "blocks/reference-1.inc"

void training(const Block& body, const Block& head, const std::vector<Floats>& micro_batches,
              Floats (*loss)(const Floats&)) {
  const float count = 4;
  const ego::Index step = 0, steps = 1;
#include "blocks/reference-2.inc"
}

void looking(Block& model, const Floats& x, Floats (*loss)(const Floats&)) {
#include "blocks/pytorch-1.inc"
#include "blocks/reference-3.inc"
}

#include "blocks/reference-4.inc"

void batch(const Pixels& frames, const Floats& sound) {
#include "blocks/egoadapt-1.inc"
}

void stream(std::int16_t* samples, std::uint8_t* pixels, ego::Index count) {
  const ego::Index microphones = 1, height = 32, width = 48, pitch = 3 * width;
  struct {
    void power(bool /*on*/) const {}
  } camera;
#include "blocks/device-1.inc"
}

void quantise(Block& model, const Block& other, const Floats& examples) {
  const Floats& example = examples;
#include "blocks/device-2.inc"
}

void talk(double seconds, const Pixels& pixels, std::span<const ego::ttm::Face> boxes, const Floats& samples,
          const Floats& words) {
#include "blocks/talking-to-me-1.inc"
}

void watch(double seconds, const Pixels& picture, std::span<const std::int16_t> sound) {
#include "blocks/live-1.inc"
}

}  // namespace in_docs

TEST_CASE("the docs' code is compiled, and their links lead somewhere") {
  using ego::testing::contents;
  const ego::Path root = EGO_SOURCE_DIR;
  CHECK(in_docs::error < 1e-6);
  CHECK(
      contents(root / "README.md").contains("```cpp\n" + contents(root / "examples/quickstart.cpp") + "```"));
  std::vector<ego::Path> pages{root / "README.md"};
  for (const auto& entry : std::filesystem::directory_iterator(root / "docs")) {
    if (entry.path().extension() == ".md") pages.push_back(entry);
  }
  const std::regex block("```cpp"), link(R"(\]\(([^)# ]*)#?([^) ]*)\))");
  for (const ego::Path& page : pages) {
    const std::string text = contents(page);
    const auto blocks = std::distance(std::sregex_iterator(text.begin(), text.end(), block), {});
    if (blocks > 0 && page != pages[0])
      CHECK_MESSAGE(contents(root / "tests/docs/docs_test.cpp")
                        .contains(ego::text(page.stem().string(), '-', blocks, ".inc")),
                    page);
    for (std::sregex_iterator found(text.begin(), text.end(), link), end; found != end; ++found) {
      const ego::Path target = (*found)[1].length() > 0 ? page.parent_path() / found->str(1) : page;
      REQUIRE_MESSAGE(exists(target), page, found->str());
      if ((*found)[2].length() == 0) continue;
      const std::regex heading("# " + std::regex_replace(found->str(2), std::regex("-"), "[-, ]+") + "\n",
                               std::regex::icase);
      CHECK_MESSAGE(std::regex_search(contents(target), heading), page, found->str());
    }
  }
}
