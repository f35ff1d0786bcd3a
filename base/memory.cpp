#include "base/memory.hpp"

#include <malloc.h>
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

namespace outgate {
namespace {

// A larger block is a body, whose unused pages must not be touched.
constexpr size_t kMaxWiped = 128 * 1024;

// Freed blocks, by size. The C library keeps only seven of a size at hand, and one turn of the loop frees
// those of dozens of requests. As there, links are disguised, and freeing a block twice ends the process.
class Spares {
 public:
  static constexpr size_t room_of(size_t shelf) { return 16 * shelf + 8; }  // The C library's own steps.
  static constexpr size_t shelf_for(size_t size) { return size <= room_of(1) ? 1 : (size - 9) / 16 + 1; }
  static size_t shelf_of(void* block) { return (malloc_usable_size(block) - 8) / 16; }

  void* take(size_t size) {
    const size_t shelf = shelf_for(size);
    if (shelf >= kShelves) return std::malloc(size);
    return shelves_[shelf] != nullptr ? pop(shelf) : std::malloc(room_of(shelf));
  }

  void keep(void* block, size_t shelf) {
    if (shelf - 1 >= kShelves - 1) return std::free(block);
    if (bytes_ > kMaxBytes) [[unlikely]]
      free_all();
    auto* const spare = static_cast<Spare*>(block);
    *spare = {disguised(shelves_[shelf], spare), mark()};
    shelves_[shelf] = spare;
    bytes_ += room_of(shelf);
  }

  void require_in_use(const void* block) const {
    uintptr_t found = 0;
    std::memcpy(&found, static_cast<const char*>(block) + offsetof(Spare, mark), sizeof found);
    if (found == mark()) std::abort();
  }

 private:
#ifdef OUTGATE_SANITIZED
  static constexpr size_t kShelves = 1;
#else
  static constexpr size_t kShelves = 512;
#endif
  static constexpr size_t kMaxBytes = 1024 * 1024;
  struct Spare {
    Spare* next;
    uintptr_t mark;
  };

  uintptr_t mark() const { return ~reinterpret_cast<uintptr_t>(this); }

  static Spare* disguised(Spare* link, const Spare* place) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<Spare*>(reinterpret_cast<uintptr_t>(link) ^
                                    reinterpret_cast<uintptr_t>(place) >> 12);
  }

  void* pop(size_t shelf) {
    Spare* const spare = shelves_[shelf];
    if (spare->mark != mark()) std::abort();
    shelves_[shelf] = disguised(spare->next, spare);
    __builtin_prefetch(shelves_[shelf]);
    bytes_ -= room_of(shelf);
    *spare = {};
    return spare;
  }

  [[gnu::noinline]] void free_all() {
    for (size_t shelf = 1; shelf < kShelves; ++shelf) {
      while (shelves_[shelf] != nullptr) std::free(pop(shelf));
    }
  }

  size_t bytes_ = 0;
  std::array<Spare*, kShelves> shelves_{};
};

constinit thread_local Spares spares;

void discard(void* block, size_t shelf, size_t wiped) {
#ifndef OUTGATE_SANITIZED
  spares.require_in_use(block);
#endif
  std::memset(block, 0, std::min(wiped, kMaxWiped));
  asm volatile("" : : "r"(block) : "memory");  // Or the compiler would drop a store that nothing reads.
  spares.keep(block, shelf);
}

}  // namespace

void* allocate(size_t size) noexcept { return spares.take(size); }

void wipe_and_free(void* block) noexcept {
  if (block != nullptr) discard(block, Spares::shelf_of(block), malloc_usable_size(block));
}

void free_unwiped(void* block) noexcept {
  if (block != nullptr) discard(block, Spares::shelf_of(block), 0);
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
void outgate::delete_unwiped(void* block, size_t size) noexcept {
  discard(block, Spares::shelf_for(size), 0);
}

// The library's other forms of `new` and `delete` call these, but for the aligned ones. Inlined, they would
// make the program too large for the processor's caches.
[[gnu::noinline]] void* operator new(size_t size) {
  void* const block = outgate::allocate(size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}
[[gnu::noinline]] void operator delete(void* block) noexcept { outgate::wipe_and_free(block); }
[[gnu::noinline]] void operator delete(void* block, size_t size) noexcept {
  if (block != nullptr) outgate::discard(block, outgate::Spares::shelf_for(size), size);
}
#endif
