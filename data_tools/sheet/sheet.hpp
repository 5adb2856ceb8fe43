#pragma once

#include <ego/data/set.hpp>

namespace ego {

/// An HTML page with a few examples of each split: their frames, boxes, sound, series and labels on one axis
/// of time, as a trainer gets them.
std::string contact_sheet(const Set& set);

}  // namespace ego
