#include "base/memory.hpp"

#include <malloc.h>
#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <new>

namespace outgate {
namespace {

// A larger block is a body, whose unused pages must not be touched.
constexpr size_t kMaxWiped = 128 * 1024;

void discard(void* block, size_t size) {
  if (block == nullptr) return;
  std::memset(block, 0, std::min(size, kMaxWiped));
  asm volatile("" : : "r"(block) : "memory");  // Or the compiler would drop a store that nothing reads.
  std::free(block);
}

}  // namespace

void wipe_and_free(void* block) noexcept { discard(block, malloc_usable_size(block)); }

[[gnu::noinline]] void wipe_stack() noexcept {
  std::array<char, kMaxWiped> unused;
  explicit_bzero(unused.data(), unused.size());
}

void* resize_and_wipe(void* block, size_t size) noexcept {
  void* const moved = std::malloc(size);
  if (moved == nullptr || block == nullptr) return moved;
  std::memcpy(moved, block, std::min(size, malloc_usable_size(block)));
  wipe_and_free(block);
  return moved;
}

}  // namespace outgate

#ifdef OUTGATE_SANITIZED
void outgate::free_unwiped(void* block) noexcept { ::operator delete(block); }
#else
void outgate::free_unwiped(void* block) noexcept { std::free(block); }

// The library's other forms of `new` and `delete` call these, but for the aligned ones.
void* operator new(size_t size) {
  void* const block = std::malloc(size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}
void operator delete(void* block) noexcept { outgate::wipe_and_free(block); }
void operator delete(void* block, size_t size) noexcept { outgate::discard(block, size); }
#endif
