#pragma once

#include <cstdint>

namespace ego {

/// Every size, stride and position. Signed, so that differences and negative axes need no casts.
using Index = std::int64_t;

constexpr Index ceil_div(Index n, Index step) { return (n + step - 1) / step; }
constexpr Index round_up(Index n, Index step) { return ceil_div(n, step) * step; }

/// The positions [begin, end).
struct Range {
  Index begin = 0, end = 0;
  constexpr Index size() const { return end - begin; }
};

/// Piece `part` of [0, n) cut into `parts` near-equal pieces, at multiples of `step`.
constexpr Range share_of(Index n, Index part, Index parts, Index step = 1) {
  const Index steps = ceil_div(n, step);
  const Index begin = steps * part / parts * step, end = steps * (part + 1) / parts * step;
  return {begin < n ? begin : n, end < n ? end : n};
}

}  // namespace ego
