// Times as text.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace outgate {

// `2026-01-31T12:00:00Z`, with any fraction and offset (RFC 3339).
std::optional<WallTime> parse_rfc3339(std::string_view text);

// `Sat, 31 Jan 2026 12:00:00 GMT` (RFC 9110, 5.6.7).
std::optional<WallTime> parse_http_date(std::string_view text);
std::string http_date(WallTime time);

}  // namespace outgate
