// The heap, as Outgate uses it. A request makes and drops about a hundred small blocks, and a turn of the
// loop serves dozens of requests, which is more than the C library keeps at hand. So each thread keeps its
// own freed blocks, up to a limit.
//
// `delete` also wipes what it frees, since a secret that is swapped in passes through ordinary strings.
// The sanitizers bring their own heap, and then only the wiping functions below are in use.
#pragma once

#include <cstddef>

namespace outgate {

// As malloc() and free(), with which they can be mixed.
void* take_memory(size_t size) noexcept;
void give_memory(void* block) noexcept;

// As `delete` with a size.
void free_unwiped(void* block, size_t size) noexcept;

// As realloc() and free(), for a library that is shown secrets and does not wipe them itself.
void* resize_and_wipe(void* block, size_t size) noexcept;
void wipe_and_give(void* block) noexcept;

// Call it before anything uses OpenSSL.
void share_heap_with_openssl();

}  // namespace outgate
