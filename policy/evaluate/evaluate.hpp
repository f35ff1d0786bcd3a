// The decisions. These functions do no I/O, so `outgate check` gives the same answers as the proxy.
#pragma once

#include "policy/policy.hpp"

namespace outgate {

// Whether the stub may answer for this name: whether anything at all could be allowed there.
Decision evaluate_name(const Policy& policy, const HostName& host);

// Whether a connection may be opened: as a tunnel, or for inspection, where its requests are judged one by
// one.
Decision evaluate_connection(const Policy& policy, const Destination& destination);

// The same for one that is known to speak neither HTTP nor TLS, which `unlisted: ask` can make a tunnel.
Decision evaluate_opaque(const Policy& policy, const Destination& destination);

// A request of Outgate's own needs no allow rule, but deny rules and the address guard hold for it.
Decision evaluate_lookup(const Policy& policy, std::span<const Cidr> addresses,
                         const Destination& destination, const Request& request);

Decision evaluate_request(const Policy& policy, const Destination& destination, const Request& request,
                          const Principals& who, const Body* body = nullptr);

// A download as it will leave, after `rule` has allowed what the client asked for. `presented` is the
// session's credential that the client sent, if it sent one.
Decision evaluate_rebuilt(const Policy& policy, const Rule& rule, const Destination& destination,
                          const Request& request, std::string_view credentials);

}  // namespace outgate
