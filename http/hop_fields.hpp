// The fields that belong to one connection, and so never cross.
#pragma once

#include <string>

#include "base/file.hpp"
#include "base/http.hpp"

namespace outgate {

// Limits on a head in any HTTP version.
inline constexpr size_t kMaxHeadSize = 64 * kKiB;
inline constexpr size_t kMaxTargetLength = 16 * kKiB;
inline constexpr size_t kMaxFields = 256;

// What the fields that were taken out had to say.
struct HopFields {
  std::string_view fault;  // Why the message cannot be accepted, if it cannot.
  std::optional<std::string> host;
  std::optional<uint64_t> length;
  bool chunked = false;
  bool close = false;
  bool keep_alive = false;
  std::string upgrade;
  std::string proxy_authorization;
};

HopFields take_hop_fields(Fields& fields);

}  // namespace outgate
