#pragma once

#include <span>

#include "net/socket.hpp"

namespace outgate {

struct RaceResult {
  Connected connected;
  Endpoint endpoint;
};

// Connects to whichever endpoint answers first (RFC 8305). They are tried in order; each starts when the one
// before has failed or has had a quarter of a second. The caller limits the time in all.
Task<RaceResult> race_connections(std::span<const Endpoint> endpoints);

}  // namespace outgate
