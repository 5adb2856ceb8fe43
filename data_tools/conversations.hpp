#pragma once

#include <ego/ttm/builder.hpp>

#include "importing.hpp"

namespace ego {

/// import_each() for talking-to-me. The set's source gains the builder's statistics.
inline void import_videos(const ImportOptions& options, ttm::Builder& builder, Index count,
                          const std::function<ttm::Video(Index)>& read, Progress& progress) {
  const auto build = [&](Index i) -> Imported {
    auto [split, recording] = builder(read(i));
    if (recording.examples() == 0)
      return {.remark = "dropped " + recording.name + ": it has no usable frames"};
    return {split, recording};
  };
  import_each(options, builder.schema(), count, build, progress, [&] { return builder.statistics(); });
}

}  // namespace ego
