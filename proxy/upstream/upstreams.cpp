#include "proxy/upstream/upstreams.hpp"

#include "base/bytes.hpp"
#include "proxy/upstream/http1_pool.hpp"

namespace outgate {
namespace {

// After this many connections by others have had no room, a request dials its own.
constexpr int kMaxWaits = 8;
constexpr Duration kRememberFor = std::chrono::minutes(5);

std::string key_of(const Permit& permit) {
  const Destination& destination = permit.destination();
  std::string key(1, destination.scheme == Scheme::https ? 's' : 'p');
  append_u16(key, destination.port);
  key += destination.host.text();
  if (permit.route().to) key.append(" ").append(permit.route().to->text());
  return key;
}

}  // namespace

// Announces a dial for as long as it lasts, unless another is announced already.
class Upstreams::Dialling : NonMovable {
 public:
  Dialling(std::map<std::string, Event>& all, const std::string& key) : all_(all) {
    if (const auto [entry, is_new] = all.try_emplace(key); is_new) mine_ = entry;
  }
  ~Dialling() {
    if (!mine_) return;
    (*mine_)->second.notify();
    all_.erase(*mine_);
  }

 private:
  std::map<std::string, Event>& all_;
  std::optional<std::map<std::string, Event>::iterator> mine_;
};

void Upstreams::remember_http1(const std::string& key) {
  http1_until_.put(key, Loop::current().now() + kRememberFor);
}

Task<Upstreams::Opened> Upstreams::open(const Permit& permit, const Request& request,
                                        std::optional<Origin::Head> last, Duration idle) {
  std::string key = key_of(permit);
  if (last == Origin::Head::wants_http1) remember_http1(key);
  // Another rule may have opened the link, so its address passes this permit's guard too.
  const auto acceptable = [&](const UpstreamConnection& connection) {
    return connection.through_proxy || dialer_.admits(permit, connection.address);
  };
  const bool is_upgrade = !request.upgrade.empty();

  Opened opened;
  bool try_http2 = false;
  const Instant start = Loop::current().now();
  for (int waits = 0; !is_upgrade && (request.is_http2 || permit.destination().scheme == Scheme::https);
       ++waits) {
    const Instant* until = http1_until_.find(key);
    try_http2 = until == nullptr || Loop::current().now() > *until;
    if (!try_http2) break;
    opened.origin = http2_.open(key, acceptable);
    if (opened.origin) co_return std::move(opened);
    const auto other = dialling_.find(key);
    // If a dial took its whole time, the origin is down, and waiting for the next would only add to that.
    if (other == dialling_.end() || waits == kMaxWaits ||
        (waits > 0 && permit.age() > std::chrono::seconds(5)))
      break;
    co_await other->second.wait();
  }
  if (!try_http2 && !is_upgrade && !last) {
    if (ConnectionPtr connection = http1_.take(key, acceptable, !is_idempotent(request.method))) {
      opened.origin = open_http1_origin(std::move(connection), http1_);
      co_return std::move(opened);
    }
  }
  opened = co_await dial(permit, request, std::move(key), try_http2, idle, Loop::current().now() - start);
  co_return std::move(opened);
}

Task<Upstreams::Opened> Upstreams::dial(const Permit& permit, const Request& request, std::string key,
                                        bool offer_http2, Duration idle, Duration waited) {
  std::optional<Dialling> announced;
  if (offer_http2) announced.emplace(dialling_, key);
  const Dialer::Use use = offer_http2               ? Dialer::Use::http2
                          : request.upgrade.empty() ? Dialer::Use::http1
                                                    : Dialer::Use::raw;
  Dialled dialled = co_await dialer_.dial(permit, use, waited);

  Opened opened;
  const bool in_clear = permit.destination().scheme != Scheme::https;
  // In the clear HTTP/2 needs a tunnel, which a company proxy may refuse where it would forward HTTP/1.
  bool falls_back = offer_http2 && in_clear && dialled.failure.reason == Reason::upstream_proxy_failed;
  bool is_http1_origin = offer_http2;
  if (dialled.connection && offer_http2 && (in_clear || agreed_on_http2(dialled.connection->stream))) {
    dialled.connection->key = key;
    Http2Pool::Adopted adopted = co_await http2_.adopt(std::move(dialled.connection), idle);
    opened.origin = std::move(adopted.origin);
    if (opened.origin) co_return std::move(opened);
    dialled.failure = {Reason::upstream_reset, "the server did not answer in HTTP/2"};
    falls_back = in_clear;
    is_http1_origin = adopted.speaks_otherwise;
  }
  if (falls_back && !is_grpc(request.fields)) dialled = co_await dialer_.dial(permit, Dialer::Use::http1);
  opened.failure = std::move(dialled.failure);
  if (opened.failure) co_return std::move(opened);
  if (is_http1_origin) remember_http1(key);
  dialled.connection->key = std::move(key);
  opened.origin = open_http1_origin(std::move(dialled.connection), http1_);
  co_return std::move(opened);
}

}  // namespace outgate
