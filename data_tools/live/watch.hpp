#pragma once

#include <ego/ttm/model.hpp>

namespace ego::live {

/// ego-ttm predict on a video, or on standard input for "-": a row for each frame on standard output. Either
/// of the other two files may be empty.
void watch(const ttm::Model& model, const Path& video, const Path& segments, const Path& render);

}  // namespace ego::live
