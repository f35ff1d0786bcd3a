#pragma once

#include <optional>

#include "http/peer.hpp"
#include "net/stream.hpp"
#include "proxy/pipeline/context.hpp"

namespace outgate {

// Serves HTTP/1 requests, one at a time, until the connection ends. If a CONNECT is accepted it gives that
// target, and the rest of the stream is the tunnel.
Task<std::optional<Destination>> serve_http1(Context& context, Stream& stream, ConnectionInfo& info);

}  // namespace outgate
