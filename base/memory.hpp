// `delete` wipes what it frees, since a secret that is swapped in passes through ordinary strings. The heap
// is the C library's, behind a store of spare blocks. The sanitizers bring their own `new` and `delete`, and
// then only the functions below wipe.
#pragma once

#include <cstddef>

namespace outgate {

// As malloc(), realloc() and free(), with which they can be mixed. They are for libraries.
void* allocate(size_t size) noexcept;
void* resize_and_wipe(void* block, size_t size) noexcept;
void wipe_and_free(void* block) noexcept;
void free_unwiped(void* block) noexcept;

// For a block from `new`.
void delete_unwiped(void* block, size_t size) noexcept;

// Wipes what functions that have returned left on the stack, which a fork would inherit.
void wipe_stack() noexcept;

}  // namespace outgate
