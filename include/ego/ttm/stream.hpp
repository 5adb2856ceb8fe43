#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "ego/ttm/faces.hpp"
#include "ego/ttm/model.hpp"

namespace ego::ttm {

/// What a device has sensed by the end of one frame. Whatever is left out counts as absent.
struct Frame {
  double time = 0;                 // in seconds, from any start
  Tensor<std::uint8_t> picture{};  // [colours, height, width], with any strides
  std::span<const Face> faces{};   // those found in it
  AnyTensor sound{};               // since the frame before: [samples, microphones], 16-bit or float
  TensorMap features{};            // "text" and other cues, each float [width]
};

/// One stream's state. Any number of them may share a model, which must outlive them.
class Stream {
 public:
  /// With `threads`, a push uses all cores, which then spin between frames.
  explicit Stream(const Model& model, bool threads = false) : model_(&model), threads_(threads) {
    if (!model.recipe().design.causal) fail("Stream", "this model looks ahead, so it cannot stream");
    for (const Sensor& sensor : model.inputs().sensors()) last_[sensor.name] = next_[sensor.name] = {};
  }

  /// The probabilities of BG, SELF, TTO and TTM. A gap of up to half a second is bridged by repeating the
  /// frame before it; after a longer one the stream starts afresh. If it throws, the stream is unchanged.
  std::array<float, kStates> push(const Frame& frame) {
    const OneThread alone(!threads_);
    const NoGrad no_grad;
    const Index steps = steps_to(frame.time);
    State state = steps > 0 ? state_ : State();
    const Index first = state.frames;
    state.frames += std::max<Index>(steps, 1), state.time = frame.time;
    const Tensor<float> sound = hear(frame.sound, first, state);
    look(frame, state.picker(frame.time, frame.faces));

    Prediction prediction;
    for (Index index = first; index < state.frames; ++index) {
      TensorMap& own = index + 1 < state.frames ? last_ : next_;
      if (const Sensor* audio = inputs().find("audio")) {
        const Index later =
            inputs().samples_through(state.frames - 1, *audio) - inputs().samples_through(index, *audio);
        own.find("audio")->second =
            as_frame(narrow(sound, 0, sound.dim(0) - later - audio->window, audio->window));
      }
      prediction = (*model_)(own, state.cache);
    }
    std::array<float, kStates> probabilities{};
    std::copy_n(softmax(flatten(prediction.logits)).data(), kStates, probabilities.begin());
    if (!std::ranges::all_of(probabilities, is_finite))
      fail("Stream", "the output is not finite: an input is far too large, or the weights are damaged");
    state.looked = prediction.looked.item() != 0;
    state_ = std::move(state);
    std::swap(last_, next_);
    return probabilities;
  }

  /// Whether the face encoders ran on the last frame.
  bool looked() const { return state_.looked; }
  /// Runs every branch until the caches are full, and then resets. Pushes on this thread allocate nothing
  /// after that, unless they crop a face larger than `picture` is.
  void warm_up(const Tensor<std::uint8_t>& picture = {}) {
    Model ungated = *model_;
    ungated.policy.reset();
    const std::array whole{Face{0, 0, 1, 1}};
    const Sensor* face = inputs().find("face");
    Frame frame{.picture = picture.defined() || face == nullptr ? picture : zeros<std::uint8_t>(face->shape)};
    for (const Model* model : std::array<const Model*, 2>{&ungated, model_}) {
      Stream trial(*model, threads_);
      for (Index i = 0; i < 4 * model->recipe().design.window + 2; ++i) {
        frame.time += 1 / inputs().rate();
        frame.faces = std::span(whole).first(i == 0 ? 1 : 0);
        trial.push(frame);
      }
    }
    pool::add_headroom();
    reset();
  }

  void reset() { state_ = {}; }

 private:
  struct State {
    nn::Cache cache;
    FacePicker picker;
    Tensor<float> sound;  // the last window of it
    Index frames = 0;
    double time = 0;
    bool looked = false;
  };

  const Inputs& inputs() const { return model_->inputs(); }
  static AnyTensor as_frame(const AnyTensor& x) { return reshape(x, Dims{1, 1} + x.shape()); }

  /// How many frames on that is; 0 for a new start.
  Index steps_to(double time) const {
    if (!is_finite(time)) fail("Stream", "a frame's time must be finite, not ", time);
    if (state_.frames == 0) return 0;
    if (time <= state_.time)
      fail("Stream", "times must rise, but a frame at ", std::setprecision(12), time, " s follows one at ",
           state_.time, " s");
    const double rate = inputs().rate(), steps = std::max(std::round((time - state_.time) * rate), 1.0);
    return steps - 1 <= kHoldSeconds * rate ? static_cast<Index>(steps) : 0;
  }

  /// A copy, as the caller may reuse its memory.
  static Tensor<float> checked(std::string_view name, const AnyTensor& x, const Shape& shape) {
    if (x.dtype() != DType::f32 || x.shape() != shape)
      fail<ShapeError>("Stream", "'", name, "' is ", ego::name(x.dtype()), " ", x.shape(),
                       ", but the model reads F32 ", shape);
    if (!all(isfinite(x.as<float>()))) fail("Stream", "'", name, "' holds NaN or infinity");
    return clone(x.as<float>());
  }

  /// The sound from a window before frame `first` on. What was not heard is silent.
  Tensor<float> hear(const AnyTensor& given, Index first, State& state) const {
    const Sensor* audio = inputs().find("audio");
    if (audio == nullptr) return {};
    const Index due =
        inputs().samples_through(state.frames - 1, *audio) - inputs().samples_through(first - 1, *audio);
    Tensor<float> sound = zeros({due, audio->shape[0]});
    if (given.defined()) {
      sound = checked("sound", given.dtype() == DType::i16 ? cast<float>(given) / 32768 : given,
                      {given.rank() > 0 ? given.dim(0) : due, audio->shape[0]});
    }
    const Index missing = state.frames - first > 1 ? std::max<Index>(due - sound.dim(0), 0) : 0;
    sound = cat({state.sound.defined() ? state.sound : zeros(Inputs::frame_shape(*audio)),
                 zeros({missing, audio->shape[0]}), sound});
    state.sound = slice(sound, 0, -audio->window);
    return sound;
  }

  /// Sets the next inputs, all but the sound.
  void look(const Frame& frame, const std::optional<Face>& face) {
    for (const auto& [name, values] : frame.features) {
      const auto own = std::ranges::find(model_->schema().sensors, name, &Sensor::name);
      if (own == model_->schema().sensors.end() || (name != "text" && !Inputs::is_cue(*own)))
        fail("Stream", "the model has no features named '", name, "'");
    }
    for (const Sensor& sensor : inputs().sensors()) {
      AnyTensor x;
      if (sensor.name == "audio") continue;
      if (sensor.name == "box") {
        x = box_of(face);
      } else if (sensor.name == "face") {
        if (face && !frame.picture.defined() && !frame.faces.empty())
          fail("Stream", "a frame with faces needs its picture");
        x = !face                     ? zeros<std::uint8_t>(sensor.shape)
            : frame.picture.defined() ? crop(frame.picture, *face, sensor.shape)
                                      : reshape(last_.find("face")->second, sensor.shape);
      } else {
        const auto entry = frame.features.find(sensor.name);
        if (entry != frame.features.end()) x = entry->second;
        if (sensor.name == "head" && face) x = face->head;
        x = x.defined() ? checked(sensor.name, x, sensor.shape) : zeros(sensor.shape);
      }
      next_.find(sensor.name)->second = as_frame(x);
    }
  }

  const Model* model_;
  bool threads_;
  State state_;
  TensorMap last_, next_;  // inputs; the keys stay, so that a push allocates nothing
};

}  // namespace ego::ttm
