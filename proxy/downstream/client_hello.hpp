// Reads the server name from the start of a TLS connection, without taking part in it (RFC 8446, 4.1.2).
#pragma once

#include <optional>
#include <string_view>

#include "base/host_name.hpp"

namespace outgate {

inline constexpr char kTlsHandshakeRecord = 0x16;

struct ClientHello {
  enum class State { incomplete, complete, malformed };
  State state = State::malformed;
  std::optional<HostName> server_name;
};

// The hello may span records. One that names two servers is malformed, since either could be the one that
// counts.
ClientHello parse_client_hello(std::string_view bytes);

}  // namespace outgate
