#include "proxy/upstream/dialer.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "net/socket.hpp"

namespace outgate {
namespace {

constexpr Duration kDialTime = std::chrono::seconds(30);
constexpr size_t kMaxEndpoints = 8;

// IPv6 first, then the families in turn (RFC 8305, section 4).
std::vector<Endpoint> interleave(std::vector<Address> addresses, uint16_t port) {
  std::vector<Endpoint> endpoints;
  for (bool want_v4 = false; !addresses.empty() && endpoints.size() < kMaxEndpoints; want_v4 = !want_v4) {
    const auto next = std::ranges::find(addresses, want_v4, &Address::is_v4);
    if (next == addresses.end()) continue;
    endpoints.push_back({*next, port});
    addresses.erase(next);
  }
  return endpoints;
}

}  // namespace

// The address stays out of the detail: whoever runs the name's zone could send the sandbox messages in it.
Refusal guard_refusal(const Route& route, const Address& address) {
  if (route.is_denied(address)) {
    return {Reason::address_not_allowed, "a deny rule covers the host's address",
            "the address is " + address.text()};
  }
  return {
      Reason::address_not_allowed,
      "the host's address is not public, and neither `addresses` in its rule nor --allow-address permits it",
      "the address is " + address.text()};
}

Task<Dialled> Dialer::connect_to(Resolution resolution, uint16_t port, const Permit* permit) {
  Dialled dialled;
  dialled.failure = resolution.failure;
  if (!dialled.failure && permit != nullptr) {
    const Address first = resolution.addresses.front();
    std::erase_if(resolution.addresses, [&](const Address& address) { return !admits(*permit, address); });
    if (resolution.addresses.empty()) dialled.failure = guard_refusal(permit->route(), first);
  }
  if (dialled.failure) co_return std::move(dialled);

  const std::vector<Endpoint> endpoints = interleave(resolution.addresses, port);
  RaceResult race = co_await race_connections(endpoints);
  if (race.connected.fd) {
    dialled.connection =
        std::make_unique<UpstreamConnection>(std::move(race.connected.fd), race.endpoint.address);
  } else {
    dialled.failure = {
        race.connected.error == ETIMEDOUT ? Reason::upstream_timeout : Reason::upstream_unreachable,
        fmt::format("the connection failed ({})", describe_errno(race.connected.error)),
        "the last address tried was " + race.endpoint.text()};
  }
  co_return std::move(dialled);
}

// It has neither a connection nor a failure if no address came.
Task<Dialled> Dialer::connect_to_rest(const Resolution& first, uint16_t port, const Permit* permit) {
  Resolution rest = co_await resolver_.resolve_rest(first);
  Dialled dialled;
  if (!rest.addresses.empty()) dialled = co_await connect_to(std::move(rest), port, permit);
  co_return std::move(dialled);
}

// Addresses that come late join the race (RFC 8305, section 6).
Task<Dialled> Dialer::connect_by_name(const HostName& host, uint16_t port, const Permit* permit) {
  const Resolution first = co_await resolver_.resolve(host, permit == nullptr || permit->route().is_named);
  std::optional<Dialled> early, late;
  Event wake;
  const Job trying(store_result(connect_to(first, port, permit), early), &wake);
  std::optional<Job> waiting;
  if (first.unfinished) waiting.emplace(store_result(connect_to_rest(first, port, permit), late), &wake);
  const auto has_won = [](const std::optional<Dialled>& one) { return one && one->connection; };
  while (!has_won(early) && !has_won(late) && !(trying.done() && (!waiting || waiting->done())))
    co_await wake.wait();
  if (has_won(late) || (!has_won(early) && late && is_failure(late->failure.reason))) early.swap(late);
  if (!early) early.emplace().failure = internal_error();
  co_return std::move(*early);
}

Task<Dialled> Dialer::connect_directly(const Permit& permit) {
  const Route& route = permit.route();
  if (!route.to) return connect_by_name(permit.destination().host, permit.destination().port, &permit);
  Resolution fixed{{route.to->address}};
  if (route.also_to) fixed.addresses.push_back(*route.also_to);
  return connect_to(std::move(fixed), route.to->port, &permit);
}

Task<Dialled> Dialer::connect_through(const CompanyProxy& proxy, const Permit& permit, Use use) {
  const Destination& destination = permit.destination();
  Dialled dialled;
  if (const std::optional<Address>& address = destination.host.address();
      address && !admits(permit, *address)) {
    dialled.failure = guard_refusal(permit.route(), *address);
    co_return std::move(dialled);
  }
  dialled = co_await connect_by_name(proxy.server.host, proxy.server.port, nullptr);
  if (dialled.failure) {
    dialled.failure.reason = Reason::upstream_proxy_failed;
    dialled.failure.detail.insert(0, "the company proxy cannot be reached: ");
    co_return std::move(dialled);
  }
  dialled.connection->through_proxy = true;
  // Most proxies refuse a tunnel to port 80, so a plain request is handed to the proxy itself.
  if (destination.scheme == Scheme::http && use == Use::http1) {
    dialled.connection->forwarder = &proxy;
  } else {
    dialled.failure = co_await request_tunnel(dialled.connection->stream, proxy, destination);
  }
  co_return std::move(dialled);
}

Task<Dialled> Dialer::connect(const Permit& permit, Use use) {
  const Destination& destination = permit.destination();
  const CompanyProxy* proxy = permit.route().to ? nullptr : settings_.proxies.choose(destination);
  Task<Dialled> connecting =
      proxy != nullptr ? connect_through(*proxy, permit, use) : connect_directly(permit);
  Dialled dialled = co_await connecting;
  if (!dialled.failure && destination.scheme == Scheme::https && use != Use::lent) {
    dialled.failure = co_await tls_.connect(dialled.connection->stream, destination, use == Use::http2);
  }
  if (dialled.failure) dialled.connection.reset();
  co_return std::move(dialled);
}

Task<Dialled> Dialer::dial(const Permit& permit, Use use, Duration waited) {
  std::optional<Dialled> dialled;
  if (waited < kDialTime) dialled = co_await with_timeout(kDialTime - waited, connect(permit, use));
  if (!dialled)
    dialled.emplace().failure = {Reason::upstream_timeout, "the server did not answer within 30 seconds"};
  co_return std::move(*dialled);
}

}  // namespace outgate
