// SOCKS5 (RFC 1928) on the explicit proxy's port. It only names a destination; what follows is inspected as
// usual.
#pragma once

#include <optional>
#include <string_view>

#include "proxy/pipeline/context.hpp"

namespace outgate {

inline constexpr char kSocksVersion = 5;

struct SocksRequest {
  size_t size = 0;  // Zero while it is incomplete.
  bool is_connect = false;
  std::optional<Destination> target;  // None if it is malformed.
};
SocksRequest parse_socks_request(std::string_view bytes);

// Gives the target if anything could be allowed there, with the answer queued. Otherwise it has been refused.
Task<std::optional<Destination>> accept_socks(Context& context, Stream& stream, const Secret& password);

}  // namespace outgate
