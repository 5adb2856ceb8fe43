#pragma once

#include "ami/meeting.hpp"

// What a device on one participant could have sensed by each frame. Acts and addressees never enter.
namespace ego::ami {

inline constexpr double kRate = 10;

/// "voice", "gaze", "gesture" and "text".
std::vector<Sensor> sensors();

/// The first three. Each has the wearer's values, then the others' in the order of who holds the floor.
TensorMap sensed(const Meeting& meeting, Index wearer, Index frames);

/// The text: how lately the last speaker used each of a few kinds of word, such as "you" or "what".
Tensor<float> word_kinds(std::span<const ttm::Word> words, Index wearer);

}  // namespace ego::ami
