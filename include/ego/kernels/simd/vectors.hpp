#pragma once

// The vector type of each instruction set, and the functions that kernel bodies build on.
//
// Bodies have no includes and no ISA macros. A vector never reaches a function that was defined outside
// the target region, std:: included: the two would disagree on how to pass it. For the same reason a
// lambda on vectors always has a capture list: GCC gives one without it a thunk outside the region.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "ego/base/floats.hpp"
#include "ego/base/index.hpp"

#define EGO_PRAGMA(text) _Pragma(#text)
#define EGO_INLINE [[gnu::always_inline]] inline

#if defined(__clang__)
#define EGO_UNROLL EGO_PRAGMA(unroll)
#define EGO_BEGIN_TARGET(features) \
  EGO_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define EGO_END_TARGET EGO_PRAGMA(clang attribute pop)
#else
#define EGO_UNROLL EGO_PRAGMA(GCC unroll 16)
#define EGO_BEGIN_TARGET(features) \
  EGO_PRAGMA(GCC push_options)     \
  EGO_PRAGMA(GCC target(features))
#define EGO_END_TARGET EGO_PRAGMA(GCC pop_options)
#endif

#define EGO_BEGIN_AVX2 EGO_BEGIN_TARGET("avx2,fma,f16c")
#ifndef EGO_BEGIN_AVX512  // the tests can emulate these two
#define EGO_BEGIN_AVX512 EGO_BEGIN_TARGET("avx2,fma,f16c,avx512f,avx512dq")
#define EGO_BEGIN_VNNI EGO_BEGIN_TARGET("avx2,fma,f16c,avx512f,avx512dq,avx512bw,avx512vnni")
#endif

#include "ego/kernels/simd/baseline.inl"
#if defined(__x86_64__)
#include "ego/kernels/simd/avx2.inl"
#include "ego/kernels/simd/avx512.inl"
#endif

#define EGO_KERNEL_BODY "ego/kernels/simd/lanes.inl"
#include "ego/kernels/simd/each_isa.inl"

#define EGO_KERNEL_BODY "ego/kernels/simd/math.inl"
#include "ego/kernels/simd/each_isa.inl"
