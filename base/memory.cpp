#include "base/memory.hpp"

#include <malloc.h>
#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <new>

#include "base/spares.hpp"

namespace outgate {
namespace {

// A larger block is a body, whose unused pages must not be touched.
constexpr size_t kMaxWiped = 128 * 1024;

#ifdef OUTGATE_SANITIZED
using Store = Spares<1>;  // Which keeps nothing.
#else
using Store = Spares<512>;
#endif
constinit thread_local Store spares;

void discard(void* block, size_t shelf, size_t wiped) {
#ifndef OUTGATE_SANITIZED
  if (spares.holds(block)) std::abort();
#endif
  std::memset(block, 0, std::min(wiped, kMaxWiped));
  asm volatile("" : : "r"(block) : "memory");  // Or the compiler would drop a store that nothing reads.
  spares.keep(block, shelf);
}

}  // namespace

void* allocate(size_t size) noexcept { return spares.take(size); }

void wipe_and_free(void* block) noexcept {
  if (block != nullptr) discard(block, Store::shelf_of(block), malloc_usable_size(block));
}

void free_unwiped(void* block) noexcept {
  if (block != nullptr) discard(block, Store::shelf_of(block), 0);
}

void* resize_and_wipe(void* block, size_t size) noexcept {
  void* const moved = allocate(size);
  if (moved == nullptr || block == nullptr) return moved;
  std::memcpy(moved, block, std::min(size, malloc_usable_size(block)));
  wipe_and_free(block);
  return moved;
}

[[gnu::noinline]] void wipe_stack() noexcept {
  std::array<char, kMaxWiped> unused;
  explicit_bzero(unused.data(), unused.size());
}

}  // namespace outgate

#ifdef OUTGATE_SANITIZED
void outgate::delete_unwiped(void* block, size_t size) noexcept { ::operator delete(block, size); }
#else
void outgate::delete_unwiped(void* block, size_t size) noexcept { discard(block, Store::shelf_for(size), 0); }

// The library's other forms of `new` and `delete` call these, but for the aligned ones. Inlined, they would
// make the program too large for the processor's caches.
[[gnu::noinline]] void* operator new(size_t size) {
  void* const block = outgate::allocate(size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}
[[gnu::noinline]] void operator delete(void* block) noexcept { outgate::wipe_and_free(block); }
[[gnu::noinline]] void operator delete(void* block, size_t size) noexcept {
  if (block != nullptr) outgate::discard(block, outgate::Store::shelf_for(size), size);
}
#endif
