#pragma once

#include <malloc.h>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace outgate {

// Freed blocks, by size. The C library keeps only seven of a size at hand, and one turn of the loop frees
// those of dozens of requests. As there, links are disguised, and a block that is freed twice is noticed.
template <size_t kShelves>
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

  // The mark alone proves nothing: a block in use can hold an old one in bytes that nobody has written.
  bool holds(const void* block) const {
    uintptr_t found = 0;
    std::memcpy(&found, static_cast<const char*>(block) + offsetof(Spare, mark), sizeof found);
    return found == mark() && is_on_a_shelf(block);
  }

  [[gnu::noinline]] void free_all() {
    for (size_t shelf = 1; shelf < kShelves; ++shelf) {
      while (shelves_[shelf] != nullptr) std::free(pop(shelf));
    }
  }

 private:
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

  [[gnu::noinline]] bool is_on_a_shelf(const void* block) const {
    for (const Spare* spare : shelves_) {
      for (; spare != nullptr; spare = disguised(spare->next, spare)) {
        if (spare == block) return true;
      }
    }
    return false;
  }

  void* pop(size_t shelf) {
    Spare* const spare = shelves_[shelf];
    if (spare->mark != mark()) std::abort();  // It was written after it was freed.
    shelves_[shelf] = disguised(spare->next, spare);
    bytes_ -= room_of(shelf);
    *spare = {};
    return spare;
  }

  size_t bytes_ = 0;
  std::array<Spare*, kShelves> shelves_{};
};

}  // namespace outgate
