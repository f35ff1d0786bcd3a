// Finds where a text could be part of a token, so that a search for tokens can pass over prose and code.
#pragma once

#include <cstddef>
#include <cstdint>

namespace outgate {

inline constexpr size_t kGroupSize = 8;
inline constexpr size_t kGroups = 64;

// Reads `kGroups` groups of bytes, and the byte before them. A bit is set for each group that is unbroken,
// and may be for others. Unbroken text has only letters, digits, `+-_./%\`, line breaks, and spaces that
// follow a capital or a digit.
uint64_t unbroken_groups(const char* text);

}  // namespace outgate
