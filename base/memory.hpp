// `delete` wipes what it frees, since a secret that is swapped in passes through ordinary strings. The heap
// is the C library's, with its checks. The sanitizers bring their own `delete`, and then only the functions
// below wipe.
#pragma once

#include <cstddef>

namespace outgate {

// As `delete`.
void free_unwiped(void* block) noexcept;

// Wipes what functions that have returned left on the stack, which a fork would inherit.
void wipe_stack() noexcept;

// As realloc() and free(), for a library that is shown secrets and does not wipe them itself.
void* resize_and_wipe(void* block, size_t size) noexcept;
void wipe_and_free(void* block) noexcept;

}  // namespace outgate
