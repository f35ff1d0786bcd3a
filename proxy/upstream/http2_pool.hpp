#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

#include "http/peer.hpp"
#include "net/job.hpp"
#include "proxy/upstream/upstream_connection.hpp"

namespace outgate {

class Http2Upstream;

// One session's HTTP/2 connections to origins. Each carries many requests at once.
class Http2Pool : NonMovable {
 public:
  // A stream on a connection that has room and whose link is acceptable, if there is one.
  std::unique_ptr<Origin> open(const std::string& key,
                               const std::function<bool(const UpstreamConnection&)>& acceptable);

  struct Adopted {
    std::unique_ptr<Origin> origin;
    bool speaks_otherwise = false;  // If there is none: the origin answered, but not in HTTP/2.
  };
  // Starts HTTP/2 on a new link, and gives its first stream once the origin has said how many it takes.
  Task<Adopted> adopt(ConnectionPtr connection, Duration stall);

  void close_idle();

 private:
  Task<> serve(std::shared_ptr<Http2Upstream> connection, Duration stall);

  std::unordered_multimap<std::string, std::shared_ptr<Http2Upstream>> links_;
  JobSet serving_;
};

}  // namespace outgate
