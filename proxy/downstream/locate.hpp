#pragma once

#include <optional>

#include "http/peer.hpp"

namespace outgate {

struct RequestTarget {
  std::optional<Destination> destination;  // As far as it is known, even with a fault.
  Refusal fault;
};

// Finds a request's one destination. Every name that the client gave for it must agree: the name it looked up
// or gave in CONNECT, the TLS server name, the URL and the Host header. It also checks the request line.
RequestTarget locate(const ConnectionInfo& info, const ParsedRequest& parsed);

// The same for a CONNECT on the explicit proxy's port.
RequestTarget locate_connect(const ParsedRequest& parsed);

}  // namespace outgate
