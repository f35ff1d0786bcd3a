#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "http/peer.hpp"
#include "net/job.hpp"
#include "proxy/upstream/upstream_connection.hpp"

namespace outgate {

// One session's idle HTTP/1 connections to origins.
class Http1Pool : NonMovable {
 public:
  Http1Pool() : janitor_(close_unusable()) {}

  // The most recently used link that is still sound and acceptable, if there is one.
  // `be_sure` spends a system call on finding a close that the loop has not yet seen.
  ConnectionPtr take(const std::string& key, const std::function<bool(const UpstreamConnection&)>& acceptable,
                     bool be_sure);
  void give(ConnectionPtr connection);
  void close_all() {
    idle_.clear();
    count_ = 0;
  }

 private:
  Task<> close_unusable();

  std::unordered_map<std::string, std::vector<ConnectionPtr>> idle_;
  size_t count_ = 0;
  Event sweep_;
  Deadline next_sweep_{sweep_};
  bool sweep_is_due_ = false;
  Job janitor_;
};

// One request over an HTTP/1 link. The link goes to the pool if the exchange ends cleanly, and is closed if
// not.
std::unique_ptr<Origin> open_http1_origin(ConnectionPtr connection, Http1Pool& pool);

}  // namespace outgate
