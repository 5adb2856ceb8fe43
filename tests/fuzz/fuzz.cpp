// libFuzzer targets for every parser of ours. EGO_FUZZ names one; tests/fuzz/run builds and runs them.
// An input is a folder's files, with "\n--NAME\n" before each. An ego::Error is a pass.
#include <ego/adapt/model.hpp>
#include <ego/adapt/tasks/classify.hpp>
#include <ego/data/jpeg.hpp>
#include <ego/front/word_pieces.hpp>
#include <ego/io.hpp>

#include "ami/meeting.hpp"
#include "aria/tracks.hpp"
#include "easycom/minute.hpp"
#include "ego4d/annotations.hpp"
#include "grid/align.hpp"
#include "motion/eyenavgs.hpp"
#include "own/listing.hpp"
#include "own/series.hpp"

namespace ego {
namespace {

void touch(const AnyTensor& x) { raw::contiguous(cast<double>(x)); }

/// One reader's refusal does not keep the input from the others.
void attempt(const std::function<void()>& read) {
  try {
    read();
  } catch (const Error&) {
    return;
  }
}

void tensors(const Path& in) {
  attempt([&] {
    std::ranges::for_each(std::views::values(load_safetensors(in / "a.safetensors").tensors), touch);
  });
  attempt([&] { touch(load_npy(in / "a.npy")); });
  attempt([&] { load_onnx_weights(in / "a.onnx"); });
}

void set(const Path& in) {
  const Set all(in);
  for (const Sensor& s : all.schema().sensors) {
    if (s.window * s.shape.numel() > 1 << 20) return;  // valid, but slow
  }
  const Loader loader(all, "train");
  loader(loader.sample(2)), loader(std::array{loader.shuffled(Rng(), 0.1)[0]});
}

void run(const Path& in) {
  adapt::Classify task;
  adapt::Model::load(task, in);
}

void tables(const Path& in) {
  const Path file = in / "a.csv";
  attempt([&] {
    own::Listing listing = own::read_listing(file, {"label"});
    own::assign_splits(listing);
  });
  attempt([&] {
    const auto [rate, seconds, channels] = own::SeriesFile(file).survey();
    own::SeriesFile(file).samples(channels, rate, 3, in);
  });
  attempt([&] { aria::pieces_of(aria::read_gaze(file), aria::read_poses(in / "poses.csv"), 0, kEnd); });
  attempt([&] { eyenavgs::read_trace(file, {}, motion::schema()); });
}

void words(const Path& in) {
  attempt([&] { grid::read_align(in / "a.align"); });
  attempt([&] { front::WordPieces(map_file(in / "vocab.txt").view())(map_file(in / "a.txt").view()); });
  attempt([&] { ami::read_meeting(in, "m"); });
}

void annotations(const Path& in) {
  attempt([&] {
    const Bytes bytes = map_file(in / "av.json");
    for (const std::string_view clip : ego4d::clips_in(bytes.view(), in)) ego4d::heading_of(clip, in);
  });
  std::vector<std::string> notes;
  const easycom::Minute minute(in / "v/s/m.mp4", {2, 72, 150}, notes);
  attempt([&] { minute.boxes(true); });
  attempt([&] { minute.speech(); });
  attempt([&] { minute.turning(); });
}

/// Only plain names are written, so no input reaches outside the folder.
void unpack(std::string_view input, const Path& folder) {
  remove_all(folder);
  for (const auto part : std::views::split(input, std::string_view("\n--"))) {
    const std::string_view own(part), name = own.substr(0, own.find('\n'));
    const auto plain = [](unsigned char c) {
      return std::isalnum(c) != 0 || std::string_view("._-/").contains(static_cast<char>(c));
    };
    if (name.empty() || name.size() == own.size() || name.size() > 80 || name[0] == '/' ||
        name.contains("..") || !std::ranges::all_of(name, plain))
      continue;
    std::error_code ignored;
    create_directories((folder / name).parent_path(), ignored);
    std::ofstream(folder / name, std::ios::binary) << own.substr(name.size() + 1);
  }
}

}  // namespace
}  // namespace ego

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ego;
  static const auto target =
      std::map<std::string, void (*)(const Path&)>{{"tensors", tensors}, {"set", set},
                                                   {"run", run},         {"tables", tables},
                                                   {"words", words},     {"annotations", annotations}}
          .at(std::getenv("EGO_FUZZ"));
  static const Path folder = std::filesystem::temp_directory_path() / text("ego-fuzz-", ::getpid());
  unpack({reinterpret_cast<const char*>(data), size}, folder);
  attempt([] { target(folder); });
  return 0;
}
