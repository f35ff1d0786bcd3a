#include "proxy/dialer.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "net/race.hpp"

namespace outgate {
namespace {

constexpr Duration kDialTime = std::chrono::seconds(30);
constexpr size_t kMostEndpoints = 8;

// IPv6 first, then the families in turn (RFC 8305, section 4).
std::vector<Endpoint> interleave(std::vector<Address> addresses, uint16_t port) {
  std::vector<Endpoint> endpoints;
  for (bool want_v4 = false; !addresses.empty() && endpoints.size() < kMostEndpoints; want_v4 = !want_v4) {
    const auto next = std::ranges::find(addresses, want_v4, &Address::is_v4);
    if (next == addresses.end()) continue;
    endpoints.push_back({*next, port});
    addresses.erase(next);
  }
  return endpoints;
}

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

}  // namespace

Task<Dialled> Dialer::connect(const Permit& permit) {
  const Destination& destination = permit.destination();
  const Route& route = permit.route();
  Dialled dialled;
  Resolution resolution;
  if (route.to) {
    resolution.addresses.push_back(route.to->address);
  } else {
    resolution = co_await resolver_.resolve(destination.host);
  }
  dialled.failure = resolution.failure;
  if (dialled.failure) co_return std::move(dialled);

  const Address first = resolution.addresses.front();
  std::erase_if(resolution.addresses, [&](const Address& address) { return !admits(permit, address); });
  if (resolution.addresses.empty()) {
    dialled.failure = guard_refusal(route, first);
    co_return std::move(dialled);
  }

  const std::vector<Endpoint> endpoints =
      interleave(resolution.addresses, route.to ? route.to->port : destination.port);
  RaceResult race = co_await race_connections(endpoints);
  if (!race.connected.fd) {
    dialled.failure = {
        race.connected.error == ETIMEDOUT ? Reason::upstream_timeout : Reason::upstream_unreachable,
        fmt::format("cannot connect to the server ({})", describe_errno(race.connected.error)),
        "the last address tried was " + race.endpoint.text()};
    co_return std::move(dialled);
  }

  dialled.link = std::make_unique<Link>(std::move(race.connected.fd), race.endpoint.address);
  if (destination.scheme == Scheme::https)
    dialled.failure = co_await tls_.connect(dialled.link->stream, destination);
  if (dialled.failure) dialled.link.reset();
  co_return std::move(dialled);
}

Task<Dialled> Dialer::dial(const Permit& permit) {
  std::optional<Dialled> dialled = co_await within(kDialTime, connect(permit));
  if (!dialled)
    dialled.emplace().failure = {Reason::upstream_timeout, "the server did not answer within 30 seconds"};
  co_return std::move(*dialled);
}

}  // namespace outgate
