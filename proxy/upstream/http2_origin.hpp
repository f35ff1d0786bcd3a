#pragma once

#include <memory>

#include "http/http2_connection.hpp"
#include "proxy/upstream/upstream_connection.hpp"

namespace outgate {

// A base, so that the link is made before the connection that uses it, and is destroyed after.
struct ConnectionOwner {
  ConnectionPtr owned;
};

// An HTTP/2 connection to an origin.
class Http2Upstream final : ConnectionOwner, public Http2Connection {
 public:
  explicit Http2Upstream(ConnectionPtr connection)
      : ConnectionOwner{std::move(connection)}, Http2Connection(owned->stream, Role::client) {}

  UpstreamConnection& connection() const { return *owned; }
  // Whether another request can start on it now.
  bool has_room() const;
  bool is_idle() const { return channel_count() == 0; }
};

std::unique_ptr<Origin> open_http2_origin(std::shared_ptr<Http2Upstream> connection);

}  // namespace outgate
