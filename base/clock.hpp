#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace outgate {

// Waits and ages use the steady clock, so a jump of the wall clock ends no connection.
using Instant = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;
using WallTime = std::chrono::system_clock::time_point;

inline Instant steady_now() { return std::chrono::steady_clock::now(); }
inline WallTime wall_now() { return std::chrono::system_clock::now(); }

// Times as text.
// `2026-01-31T12:00:00Z`, with any fraction and offset (RFC 3339).
std::optional<WallTime> parse_rfc3339(std::string_view text);
std::string rfc3339(WallTime time);

// `Sat, 31 Jan 2026 12:00:00 GMT` (RFC 9110, 5.6.7).
std::optional<WallTime> parse_http_date(std::string_view text);
std::string http_date(WallTime time);

}  // namespace outgate
