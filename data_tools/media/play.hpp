#pragma once

#include <deque>
#include <vector>

#include <ego/tensor/views.hpp>

#include "media/decode.hpp"

namespace ego::media {

/// Calls show(picture, sound) for each frame in turn, with the mono sound that lies under it. It reads the
/// file or pipe once. Without a picture, that is undefined; where there is no sound, it is silent.
template <class Show>
Probe play(const Path& path, Format format, const Show& show) {
  format.lenient = true;
  std::deque<Tensor<std::uint8_t>> pictures;  // that wait for their sound
  std::vector<std::int16_t> sound;
  Index frame = 0, owed = 0;  // owed: samples that came too late, and were played as silence
  Probe has;
  const auto due = [&] {
    const auto through = [&](Index frames) {
      return std::llround(static_cast<double>(frames) * format.sample_rate / format.frame_rate);
    };
    return through(frame + 1) - through(frame);
  };
  const auto show_next = [&](const Tensor<std::uint8_t>& picture) {
    const Index count = due();
    if (std::ssize(sound) < count) owed += count - std::ssize(sound), sound.resize(count);
    show(picture, std::span<const std::int16_t>(sound).first(count));
    sound.erase(sound.begin(), sound.begin() + count), ++frame;
  };
  // Containers keep their streams within a second of each other.
  const auto catch_up = [&](double patience) {
    while (has.width == 0 && std::ssize(sound) >= due()) show_next({});
    for (; !pictures.empty() &&
           (std::ssize(sound) >= due() || std::ssize(pictures) > patience * format.frame_rate);
         pictures.pop_front())
      show_next(pictures.front());
  };
  const auto see = [&](const Tensor<std::uint8_t>& picture) {
    pictures.empty() && (has.channels == 0 || std::ssize(sound) >= due())
        ? show_next(picture)
        : pictures.push_back(clone(picture));
    catch_up(2);
  };
  const auto hear = [&](std::span<const std::int16_t> samples) {
    const Index late = std::min(owed, std::ssize(samples));
    owed -= late, sound.append_range(samples.subspan(late));
    catch_up(2);
  };
  decode(path, format, {see, hear, [&](const Probe& probe) { has = probe; }});
  catch_up(0);
  return has;
}

}  // namespace ego::media
