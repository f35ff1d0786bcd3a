#pragma once

#include <memory>

#include "proxy/upstream/http1_pool.hpp"
#include "http/peer.hpp"

namespace outgate {

// One request over an HTTP/1 link. The link goes to the pool if the exchange ends cleanly, and is closed if
// not.
std::unique_ptr<Origin> open_http1_origin(LinkPtr link, LinkPool& pool);

}  // namespace outgate
