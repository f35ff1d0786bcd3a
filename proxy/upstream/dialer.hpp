#pragma once

#include <memory>
#include <vector>

#include "dns/resolver.hpp"
#include "net/tls.hpp"
#include "proxy/gate/gate.hpp"
#include "proxy/upstream/upstream_connection.hpp"

namespace outgate {

// How to reach the world outside. Sessions can share these.
struct UpstreamSettings {
  ResolverSettings resolver;
  std::vector<Cidr> permitted;  // --allow-address
  std::shared_ptr<TrustStore> roots;
  CompanyProxies proxies;
};

struct Dialled {
  ConnectionPtr connection;
  Refusal failure;  // Set if there is no link.
};

// Why the guard turned that address down.
Refusal guard_refusal(const Route& route, const Address& address);

// The only code that opens a connection to the outside.
class Dialer : NonMovable {
 public:
  // What the link is for. With `http2`, TLS offers both versions. With `lent`, another process adds the TLS.
  enum class Use { http1, http2, raw, lent };

  explicit Dialer(const UpstreamSettings& settings)
      : settings_(settings), resolver_(settings.resolver), tls_(settings.roots) {}

  // Resolves the name once, and connects only to addresses of that answer that pass the guard. For https
  // it also verifies the origin's certificate. Through a company proxy, the name is that proxy's to resolve.
  // `waited` has been spent on another's dial already, and counts towards the limit.
  Task<Dialled> dial(const Permit& permit, Use use, Duration waited = {});

  bool admits(const Permit& permit, const Address& address) const {
    return admits(permit.policy(), permit.destination(), permit.route(), address);
  }
  bool admits(const Policy& policy, const Destination& destination, const Route& route,
              const Address& address) const {
    return route.admits(address, settings_.permitted) &&
           (!policy.approvals.decider || route.is_to_decider ||
            !policy.approvals.is_deciders(Endpoint{address, route.to ? route.to->port : destination.port}));
  }

  // Whether the address that was dialled for it, if one was, still passes.
  bool may_have_reached(const Permit& permit) const {
    const std::optional<Address>& address = permit.outcome().address;
    return !address || admits(permit, *address) ||
           (!permit.route().to && settings_.proxies.choose(permit.destination()) != nullptr);
  }
  // Whether a reply from there may come from a company proxy that has just been sent its password.
  bool shows_password_for(const Destination& destination) const {
    const CompanyProxy* proxy =
        destination.scheme == Scheme::http ? settings_.proxies.choose(destination) : nullptr;
    return proxy != nullptr && !proxy->authorization.empty();
  }

 private:
  Task<Dialled> connect(const Permit& permit, Use use);
  // Each passes the addresses through the permit's guard, unless that is null.
  Task<Dialled> connect_by_name(const HostName& host, uint16_t port, const Permit* permit);
  Task<Dialled> connect_to_rest(const Resolution& first, uint16_t port, const Permit* permit);
  Task<Dialled> connect_to(Resolution resolution, uint16_t port, const Permit* permit);
  Task<Dialled> connect_directly(const Permit& permit);
  Task<Dialled> connect_through(const CompanyProxy& proxy, const Permit& permit, Use use);

  const UpstreamSettings& settings_;
  Resolver resolver_;
  TlsClient tls_;
};

}  // namespace outgate
