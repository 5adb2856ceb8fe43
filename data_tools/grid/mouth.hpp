#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include <ego/ops.hpp>

namespace ego::grid {

// Frames are read at half the corpus's 360 x 288.
inline constexpr Index kFrameHeight = 144, kFrameWidth = 180, kMouthHeight = 32, kMouthWidth = 48;

/// The mouth in `frames` [frames, 1, kFrameHeight, kFrameWidth]. Speakers sit differently, so it is found
/// for each clip, as the mouth-sized patch that moves most in the lower middle of the picture.
inline Tensor<std::uint8_t> crop_mouth(const Tensor<std::uint8_t>& frames) {
  constexpr Index kTop = 72, kLeft = 40, kUsualRow = 110, kPatchHeight = 15, kPatchWidth = 27;
  const Tensor<float> area = cast<float>(slice(slice(frames, 2, kTop), 3, kLeft, -kLeft));
  // Twice a box is a tent, whose peak lies in the middle of the motion rather than anywhere around it.
  Tensor<float> smooth = sum(abs(slice(area, 0, 1) - slice(area, 0, 0, -1)), 0, true);
  for (int pass = 0; pass < 2; ++pass) {
    smooth = avg_pool2d(smooth, {kPatchHeight, 1}, {.stride = 1, .padding = {kPatchHeight / 2, 0}});
    smooth = avg_pool2d(smooth, {1, kPatchWidth}, {.stride = 1, .padding = {0, kPatchWidth / 2}});
  }
  // Rows near the usual height count for more, or a nod or a blink could win.
  const Tensor<float> off = (arange<float>(kTop, kFrameHeight) - kUsualRow) / 30;
  const Index peak = argmax(flatten(smooth * unsqueeze(exp(-square(off) / 2), 1))).item();
  const Index top = std::min(kTop + peak / smooth.dim(3) - kMouthHeight / 2, kFrameHeight - kMouthHeight);
  const Index left = kLeft + peak % smooth.dim(3) - kMouthWidth / 2;
  return contiguous(narrow(narrow(frames, 2, top, kMouthHeight), 3, left, kMouthWidth));
}

}  // namespace ego::grid
