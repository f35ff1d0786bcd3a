#include "base/memory.hpp"

#include <malloc.h>
#include <openssl/crypto.h>
#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <new>

namespace outgate {
namespace {

// Sizes go up in the C library's own steps to 4 KiB, and then in pages to the size of OpenSSL's buffers.
constexpr size_t kFineSizes = 256;
constexpr size_t kPage = 4096;
#ifdef OUTGATE_SANITIZED
constexpr size_t kSizes = 0;
#else
constexpr size_t kSizes = kFineSizes + 17;
#endif
constexpr size_t kKeptOfEachSize = 72 * 1024;
// A larger block is a body, whose unused pages must not be touched.
constexpr size_t kMaxWiped = 128 * 1024;

constexpr size_t size_at(size_t index) {
  return 8 + (index <= kFineSizes ? 16 * index : kPage * (index - kFineSizes + 1));
}
// Of the least size that is as large, and of the largest that is no larger.
constexpr size_t index_for(size_t size) {
  return size <= kPage + 8 ? (size + 7) / 16 : kFineSizes + (size - 9) / kPage;
}
constexpr size_t index_within(size_t size) { return index_for(size + 1) - 1; }
static_assert(size_at(index_for(kPage + 9)) == 2 * kPage + 8 &&
              size_at(index_within(2 * kPage + 7)) == kPage + 8);

struct Shelf {
  void* first;  // Each block starts with the address of the next.
  size_t room;
};

// It has no destructor, so it can still be used while its thread ends. A shelf has no room until it is
// opened.
thread_local std::array<Shelf, kSizes + 1> shelves{};

struct Opener {
  Opener() {
    for (Shelf& shelf : shelves) shelf.room = kKeptOfEachSize;
  }
  ~Opener() {
    for (Shelf& shelf : shelves) {
      while (void* block = shelf.first) {
        shelf.first = *static_cast<void**>(block);
        std::free(block);
      }
      shelf.room = 0;
    }
  }
};

void* take_fresh(size_t size) {
  thread_local const Opener opener;
  return std::malloc(size);
}

void wipe(void* block, size_t size) {
  std::memset(block, 0, std::min(size, kMaxWiped));
  asm volatile("" : : "r"(block) : "memory");  // Or the compiler would drop a store that nothing reads.
}

void shelve(void* block, size_t index) {
  if (index >= kSizes || shelves[index].room < size_at(index)) return std::free(block);
  Shelf& shelf = shelves[index];
  shelf.room -= size_at(index);
  *static_cast<void**>(block) = shelf.first;
  shelf.first = block;
}

}  // namespace

void* take_memory(size_t size) noexcept {
  const size_t index = index_for(size);
  if (index >= kSizes) return std::malloc(size);
  Shelf& shelf = shelves[index];
  void* const block = shelf.first;
  if (block == nullptr) return take_fresh(size_at(index));
  shelf.first = *static_cast<void**>(block);
  shelf.room += size_at(index);
  __builtin_prefetch(shelf.first);
  return block;
}

void give_memory(void* block) noexcept {
  if (block != nullptr) shelve(block, index_within(malloc_usable_size(block)));
}

void free_unwiped(void* block, size_t size) noexcept {
  kSizes == 0 ? ::operator delete(block) : shelve(block, index_for(size));
}

void wipe_and_give(void* block) noexcept {
  if (block != nullptr) wipe(block, malloc_usable_size(block));
  give_memory(block);
}

void* resize_and_wipe(void* block, size_t size) noexcept {
  void* const moved = take_memory(size);
  if (moved == nullptr || block == nullptr) return moved;
  std::memcpy(moved, block, std::min(size, malloc_usable_size(block)));
  wipe_and_give(block);
  return moved;
}

void share_heap_with_openssl() {
  CRYPTO_set_mem_functions(
      [](size_t size, const char*, int) { return take_memory(size); },
      [](void* block, size_t size, const char*, int) { return std::realloc(block, size); },
      [](void* block, const char*, int) { give_memory(block); });
}

}  // namespace outgate

#ifndef OUTGATE_SANITIZED
// The library's other forms of `new` and `delete` call these, but for the aligned ones.
void* operator new(size_t size) {
  void* const block = outgate::take_memory(size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}
void operator delete(void* block) noexcept { outgate::wipe_and_give(block); }
void operator delete(void* block, size_t size) noexcept {
  if (block == nullptr) return;
  outgate::wipe(block, size);
  outgate::free_unwiped(block, size);
}
#endif
