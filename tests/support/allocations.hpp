#pragma once

#include <cstdint>

namespace ego::testing {

/// Calls to malloc and its kin so far, on all threads; operator new ends up there too. Under a sanitizer,
/// which owns those functions, it stays 0.
std::int64_t heap_allocations();

}  // namespace ego::testing
