#pragma once

#include "http/peer.hpp"
#include "net/stream.hpp"
#include "proxy/pipeline/context.hpp"

namespace outgate {

// Serves HTTP/2 requests, each on a task of its own, until the connection ends.
Task<> serve_http2(Context& context, Stream& transport, ConnectionInfo& info);

}  // namespace outgate
