#include <iostream>

#include <ego/ttm/evaluation.hpp>

#include "live/overlay.hpp"
#include "live/segment_log.hpp"
#include "live/watch.hpp"
#include "media/encode.hpp"
#include "media/play.hpp"

namespace ego::live {
namespace {

class Watcher {
 public:
  Watcher(const ttm::Model& model, const Path& video, const Path& segments, Path render)
      : model_(model),
        video_(video),
        segments_(segments),
        render_(std::move(render)),
        ends_(front::front_ends_for(model)),
        pipeline_(model, ends_) {
    const Sensor* audio = model.inputs().find("audio");
    format = {.frame_rate = model.inputs().rate(),
              .sample_rate = audio != nullptr ? static_cast<int>(audio->rate) : 16000,
              .longest = 1e9,
              .colours = 3};
  }

  void operator()(const Tensor<std::uint8_t>& picture, std::span<const std::int16_t> sound) {
    if (frames_ == 0) start(picture);
    const double time = static_cast<double>(frames_) / format.frame_rate;
    const front::Pipeline::Result result = pipeline_.push(time, picture, sound);
    write_csv_row(std::cout, ttm::Evaluation::csv_row(model_, video_.stem().string(), frames_++,
                                                      ttm::kUnlabelled, result.probabilities, result.looked));
    if (!std::cout.flush()) fail_in("standard output", "cannot write");
    with_faces_ += result.sensed.faces.empty() ? 0 : 1;
    for (const front::Spoken& word : result.sensed.words)
      delay_ += time + 1 / format.frame_rate - word.end, ++words_;
    if (log_) {
      log_->add_frame(time, time + 1 / format.frame_rate,
                      std::ranges::max_element(result.probabilities) - result.probabilities.begin());
      log_->add_words(result.sensed.words);
    }
    if (encoder_)
      pipeline_.perception.timed("rendering", [&] { encoder_->add(Overlay(picture, result).pixels, sound); });
  }

  /// Also after a failure, so that what was seen until then is kept.
  void finish() {
    if (log_) log_->add_words(pipeline_.perception.finish()), log_->finish();
    if (log_ && !log_file_) fail_in(segments_, "cannot write: ", std::generic_category().message(errno));
    if (encoder_) encoder_->finish();
  }

  void summarise() const {
    const auto each = [&](double seconds) {
      return decimals(1e3 * seconds / static_cast<double>(std::max<Index>(frames_, 1)), 1);
    };
    double rest = clock_.seconds();
    std::cerr << frames_ << " frames, " << with_faces_ << " with a face; " << each(rest) << " ms a frame:";
    for (const auto& [stage, seconds] : pipeline_.perception.seconds)
      std::cerr << ' ' << stage << ' ' << each(seconds) << ',', rest -= seconds;
    std::cerr << " decoding " << each(rest) << ".\n";
    if (words_ > 0)
      std::cerr << words_ << " words, " << decimals(delay_ / static_cast<double>(words_), 2)
                << " s after their end on average.\n";
  }

  media::Format format;

 private:
  void start(const Tensor<std::uint8_t>& picture) {
    if (!render_.empty() && !picture.defined()) fail_in(video_, "has no picture to render on");
    if (!render_.empty())
      encoder_.emplace(render_, picture.dim(1), picture.dim(2), format.frame_rate, format.sample_rate);
    if (!segments_.empty()) {
      log_file_.open(segments_, std::ios::binary);
      if (!log_file_) fail_in(segments_, "cannot write: ", std::generic_category().message(errno));
      log_.emplace(log_file_);
    }
    write_csv_row(std::cout, ttm::Evaluation::csv_header(model_));
  }

  const ttm::Model& model_;
  Path video_, segments_, render_;
  front::FrontEnds ends_;
  front::Pipeline pipeline_;
  std::ofstream log_file_;
  std::optional<SegmentLog> log_;
  std::optional<media::Encoder> encoder_;
  Index frames_ = 0, with_faces_ = 0, words_ = 0;
  double delay_ = 0;
  Stopwatch clock_;
};

}  // namespace

void watch(const ttm::Model& model, const Path& video, const Path& segments, const Path& render) {
  if (video != "-" && !exists(video)) fail_in(video, "there is no such file or folder");
  media::decoder_threads = 1;  // more would each hold a frame back, and the stages use all cores
  Watcher watcher(model, video, segments, render);
  media::Probe has;
  try {
    has = media::play(video, watcher.format, std::ref(watcher));
  } catch (const Error&) {
    watcher.finish();
    throw;
  }
  watcher.finish();
  if (has.channels == 0) std::cerr << "Note: it has no sound, so the model heard silence.\n";
  if (has.width == 0) std::cerr << "Note: it has no picture, so the model saw no face.\n";
  watcher.summarise();
}

}  // namespace ego::live
