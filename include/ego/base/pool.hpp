#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <memory>
#include <mutex>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#include "ego/base/error.hpp"
#include "ego/base/index.hpp"

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define EGO_ADDRESS_SANITIZER
#endif
#elif defined(__SANITIZE_ADDRESS__)
#define EGO_ADDRESS_SANITIZER
#endif

/// The memory behind tensors, handles and scratch. Freed blocks wait in lists by size, so a step that
/// has run once runs again without malloc, on memory that is still in the cache.
namespace ego::pool {

inline constexpr std::size_t kAlignment = 64;
inline constexpr std::size_t kLargestBlock = std::size_t{1} << 40;

namespace detail {

struct Arena;

/// Stands just before the bytes that the caller gets.
struct alignas(kAlignment) Block {
  Arena* owner;
  Block* next;
  std::size_t size_class;
};

/// Four classes to each doubling, from 64 bytes: a block wastes at most a fifth of itself.
constexpr std::size_t class_bytes(std::size_t size_class) {
  return (4 + size_class % 4) << (size_class / 4 + 4);
}

constexpr std::size_t class_of(std::size_t bytes) {
  if (bytes <= class_bytes(0)) return 0;
  const auto shift = static_cast<std::size_t>(std::bit_width(bytes - 1)) - 3;
  return (shift - 4) * 4 + ((bytes - 1) >> shift) - 3;
}

/// One thread allocates from an arena; any thread may free into it. Arenas outlive their threads, as
/// tensors do, and the next new thread adopts them.
struct Arena {
  std::mutex lock;
  std::array<Block*, class_of(kLargestBlock) + 1> free{};
  std::atomic<bool> adopted = true;
  Arena* next = nullptr;
};

inline std::atomic<Arena*> arenas = nullptr;
inline std::atomic<std::size_t> held_bytes = 0;

inline Arena* adopt_arena() {
  for (Arena* arena = arenas; arena != nullptr; arena = arena->next) {
    if (!arena->adopted.exchange(true)) return arena;
  }
  auto* arena = new Arena;
  arena->next = arenas;
  while (!arenas.compare_exchange_weak(arena->next, arena)) {
  }
  return arena;
}

inline Arena& own_arena() {
  thread_local struct Lease {
    Arena* arena = adopt_arena();
    ~Lease() { arena->adopted = false; }
  } lease;
  return *lease.arena;
}

inline Block* new_block(std::size_t bytes) {
  void* memory = ::operator new(sizeof(Block) + bytes, std::align_val_t{kAlignment}, std::nothrow);
  if (memory == nullptr) fail("allocate", "out of memory for ", bytes, " bytes");
  return new (memory) Block{};
}

inline void delete_block(Block* block) { ::operator delete(block, std::align_val_t{kAlignment}); }

}  // namespace detail

/// Uninitialised bytes, aligned to kAlignment. Throws Error when memory runs out.
[[gnu::noinline]] inline void* allocate(std::size_t bytes) {
  if (bytes > kLargestBlock) fail("allocate", "out of memory for ", bytes, " bytes");
#ifdef EGO_ADDRESS_SANITIZER
  return detail::new_block(bytes) + 1;  // exact and never reused, so that the sanitizer sees misuse
#else
  const std::size_t size_class = detail::class_of(bytes);
  detail::Arena& arena = detail::own_arena();
  {
    const std::lock_guard guard(arena.lock);
    if (detail::Block* block = arena.free[size_class]) {
      arena.free[size_class] = block->next;
      return block + 1;
    }
  }
  detail::Block* block = detail::new_block(detail::class_bytes(size_class));
  *block = {&arena, nullptr, size_class};
  detail::held_bytes += detail::class_bytes(size_class);
  return block + 1;
#endif
}

[[gnu::noinline]] inline void deallocate(void* bytes) noexcept {
  detail::Block* block = static_cast<detail::Block*>(bytes) - 1;
  if (block->owner == nullptr) return detail::delete_block(block);
  const std::lock_guard guard(block->owner->lock);
  block->next = std::exchange(block->owner->free[block->size_class], block);
}

/// Bytes taken from the system, whether in use or waiting.
inline std::size_t held_bytes() { return detail::held_bytes; }

/// Gives every waiting block, of every thread, back to the system.
inline void release() {
  for (detail::Arena* arena = detail::arenas; arena != nullptr; arena = arena->next) {
    const std::lock_guard guard(arena->lock);
    for (detail::Block*& list : arena->free) {
      while (list != nullptr) {
        detail::held_bytes -= detail::class_bytes(list->size_class);
        detail::delete_block(std::exchange(list, list->next));
      }
    }
  }
}

/// Doubles this thread's waiting blocks, and adds a few of each small size. After a warm-up that covers steps
/// whose branches differ from those that ran.
inline void add_headroom() {
  std::vector<void*> blocks;
  for (std::size_t size_class = 0; size_class < detail::own_arena().free.size(); ++size_class) {
    std::size_t count = detail::class_bytes(size_class) <= 4096 ? 8 : 0;
    {
      const std::lock_guard guard(detail::own_arena().lock);
      for (const detail::Block* block = detail::own_arena().free[size_class]; block != nullptr;
           block = block->next)
        count += 2;
    }
    while (count-- > 0) blocks.push_back(allocate(detail::class_bytes(size_class)));
  }
  for (void* block : blocks) deallocate(block);
}

template <class T>
struct Allocator {
  using value_type = T;

  Allocator() = default;
  template <class U>
  Allocator(const Allocator<U>& /*other*/) {}

  T* allocate(std::size_t n) { return static_cast<T*>(pool::allocate(n * sizeof(T))); }
  void deallocate(T* items, std::size_t /*n*/) noexcept { pool::deallocate(items); }
  bool operator==(const Allocator&) const = default;
};

template <class T>
using Vector = std::vector<T, Allocator<T>>;

template <class T, class... Args>
std::shared_ptr<T> make_shared(Args&&... args) {
  return std::allocate_shared<T>(Allocator<T>{}, std::forward<Args>(args)...);
}

/// `count` uninitialised values that live for a scope. A count of 0 gives a null pointer.
template <class T>
class Scratch {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  explicit Scratch(Index count = 0)
      : items_(count > 0 ? Allocator<T>{}.allocate(static_cast<std::size_t>(count)) : nullptr) {}

  T* data() const { return items_.get(); }
  T& operator[](Index i) const { return data()[i]; }

 private:
  struct Free {
    void operator()(T* items) const { deallocate(items); }
  };
  std::unique_ptr<T, Free> items_;
};

}  // namespace ego::pool
