#pragma once

#include <memory>

#include "http/http2_connection.hpp"
#include "proxy/upstream/upstream_connection.hpp"

namespace outgate {

// A base, so that the link is made before the connection that uses it, and is destroyed after.
struct LinkOwner {
  LinkPtr owned;
};

// An HTTP/2 connection to an origin.
class Http2Link final : LinkOwner, public Http2Connection {
 public:
  explicit Http2Link(LinkPtr link)
      : LinkOwner{std::move(link)}, Http2Connection(owned->stream, Role::client) {}

  Link& link() const { return *owned; }
  // Whether another request can start on it now.
  bool has_room() const;
  bool is_idle() const { return channel_count() == 0; }
};

std::unique_ptr<Origin> open_http2_origin(std::shared_ptr<Http2Link> link);

}  // namespace outgate
