#pragma once

#include <string>
#include <vector>

#include <ego/io/files.hpp>
#include <ego/train/progress.hpp>

namespace ego {

/// The models that fetch() knows.
std::vector<std::string> published_models();

/// Puts a model's published files in its folder under `models`, unless they are there. They come from their
/// publisher, or from `from` if that is not empty. Weights must have their published checksum.
void fetch(const std::string& name, const Path& models, const Path& from, bool replace, Progress& progress);

}  // namespace ego
