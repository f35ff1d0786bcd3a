// Quantities as people write them. Each function throws an Error that names the cause.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace outgate {

// `90s`, `15m`, `1.5 hours`, `1h30m`, `7d`. Greater than zero.
Duration parse_duration(std::string_view text);

// `500 B`, `10MB`, `1.5 GiB`: MB is 10^6 bytes and MiB 2^20. A bare number is bytes.
uint64_t parse_size(std::string_view text);

// A whole number greater than zero.
uint64_t parse_count(std::string_view text);

// "512 bytes", "1.5 MB".
std::string size_text(uint64_t bytes);

}  // namespace outgate
