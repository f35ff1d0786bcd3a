#pragma once

#include <memory>
#include <vector>

#include "dns/resolver.hpp"
#include "net/tls.hpp"
#include "proxy/gate.hpp"
#include "proxy/link.hpp"

namespace outgate {

// How to reach the world outside. Sessions can share these.
struct UpstreamSettings {
  ResolverSettings resolver;
  std::vector<Cidr> permitted;  // --allow-address
  std::shared_ptr<TrustStore> roots;
};

struct Dialled {
  LinkPtr link;
  Refusal failure;  // Set if there is no link.
};

// The only code that opens a connection to the outside.
class Dialer : Pinned {
 public:
  explicit Dialer(const UpstreamSettings& settings)
      : settings_(settings), resolver_(settings.resolver), tls_(settings.roots) {}

  // Resolves the name once, and connects only to addresses of that answer that pass the guard. For https
  // it also verifies the origin's certificate.
  Task<Dialled> dial(const Permit& permit);

  bool admits(const Permit& permit, const Address& address) const {
    return permit.route().admits(address, settings_.permitted);
  }

 private:
  Task<Dialled> connect(const Permit& permit);

  const UpstreamSettings& settings_;
  Resolver resolver_;
  TlsClient tls_;
};

}  // namespace outgate
