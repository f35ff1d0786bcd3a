#pragma once

#include <memory>

#include "proxy/dialer.hpp"
#include "proxy/link_pool.hpp"
#include "proxy/peer.hpp"

namespace outgate {

// Finds a request its way to the origin: over a connection that this session already has, or a new one.
class Upstreams : Pinned {
 public:
  struct Opened {
    std::unique_ptr<Origin> origin;
    Refusal failure;  // Set if there is no origin.
  };

  explicit Upstreams(const UpstreamSettings& settings) : dialer_(settings) {}

  // `is_retry` asks for a connection that cannot be stale.
  Task<Opened> open(const Permit& permit, const Request& request, bool is_retry);

 private:
  Dialer dialer_;
  LinkPool pool_;
};

}  // namespace outgate
