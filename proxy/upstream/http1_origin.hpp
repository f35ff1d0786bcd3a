#pragma once

#include <memory>

#include "http/peer.hpp"
#include "proxy/upstream/http1_pool.hpp"

namespace outgate {

// One request over an HTTP/1 link. The link goes to the pool if the exchange ends cleanly, and is closed if
// not.
std::unique_ptr<Origin> open_http1_origin(ConnectionPtr connection, Http1Pool& pool);

}  // namespace outgate
