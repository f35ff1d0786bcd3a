#pragma once

#include <map>
#include <memory>

#include "http/peer.hpp"
#include "proxy/upstream/dialer.hpp"
#include "proxy/upstream/http1_pool.hpp"
#include "proxy/upstream/http2_pool.hpp"

namespace outgate {

// Finds a request its way to the origin: over a connection that this session already has, or a new one.
//
// Over TLS the origin chooses the version, whichever the client spoke. In the clear there is no choosing, so
// HTTP/2 is tried only if the client spoke it. An upgrade needs HTTP/1.
class Upstreams : NonMovable {
 public:
  struct Opened {
    std::unique_ptr<Origin> origin;
    Refusal failure;  // Set if there is no origin.
  };

  explicit Upstreams(Dialer& dialer) : dialer_(dialer) {}

  // `last` is how the attempt before ended, if there was one. `idle` is the session's limit.
  Task<Opened> open(const Permit& permit, const Request& request, std::optional<Origin::Head> last,
                    Duration idle);

  void close_idle() {
    http1_.close_all();
    http2_.close_idle();
  }

 private:
  class Dialling;
  static constexpr size_t kRememberedOrigins = 1024;
  void remember_http1(const std::string& key);
  Task<Opened> dial(const Permit& permit, const Request& request, std::string key, bool offer_http2,
                    Duration idle, Duration waited);

  Dialer& dialer_;
  Http1Pool http1_;
  Http2Pool http2_;
  LruCache<Instant> http1_until_{
      kRememberedOrigins};  // Origins that have shown that they speak nothing else.
  // Connections that may turn out to be HTTP/2. Other requests wait for them instead of dialling too.
  std::map<std::string, Event> dialling_;
};

}  // namespace outgate
