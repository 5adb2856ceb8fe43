#pragma once

#include <type_traits>

#include "ego/kernels/simd/isa.hpp"

// A kernel family is a table of plain functions, Table<T>, that defaults to the reference loops. Its body
// (.inl) fills one Table<float> per instruction set, named kTable. EGO_DISPATCH(Table, family) then defines
// family<T>(): the active instruction set's table for float, and the reference for double.
//
// By default all of that is inline. With EGO_COMPILED (the target ego::compiled) headers only declare the
// float tables, in another inline namespace, and the one file that defines EGO_BUILD_KERNELS builds them.

#if !defined(EGO_COMPILED)
#define EGO_LINKAGE header_only
#define EGO_DEFINITION inline
#else
#define EGO_LINKAGE compiled
#define EGO_DEFINITION
#endif

#if !defined(EGO_COMPILED) || defined(EGO_BUILD_KERNELS)
#define EGO_KERNEL_BODIES
#define EGO_TUNED(signature, table) \
  EGO_DEFINITION signature { return EGO_PICK(table); }
#else
#define EGO_TUNED(signature, table) signature;
#endif

#if defined(__x86_64__)
#define EGO_PICK(table) \
  (active_isa() >= Isa::avx512 ? avx512::table : active_isa() == Isa::avx2 ? avx2::table : baseline::table)
#else
#define EGO_PICK(table) baseline::table
#endif

#define EGO_DISPATCH(Table, family)                         \
  inline namespace EGO_LINKAGE {                            \
  EGO_TUNED(const Table<float>& tuned_##family(), k##Table) \
  template <class T>                                        \
  const Table<T>& family() {                                \
    if constexpr (std::is_same_v<T, float>) {               \
      return tuned_##family();                              \
    } else {                                                \
      static constexpr Table<T> kReference;                 \
      return kReference;                                    \
    }                                                       \
  }                                                         \
  }

#ifdef EGO_KERNEL_BODIES
#include "ego/kernels/simd/vectors.hpp"
#endif
