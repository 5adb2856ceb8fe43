#pragma once

#include <iostream>

#include "ego/front/published.hpp"

namespace ego::testing {

/// Whether the published models have been fetched for the tests. If not, it says so.
inline bool has_published_models() {
  const bool there = std::getenv("EGO_TEST_REFERENCES") != nullptr;
  if (!there)
    std::cout << "skipped: this test needs the published models, which .ci/published-models fetches\n";
  return there;
}

}  // namespace ego::testing
