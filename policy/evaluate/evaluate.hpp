// The decisions. These functions do no I/O, so `outgate check` gives the same answers as the proxy.
#pragma once

#include <optional>
#include <vector>

#include "base/http.hpp"
#include "base/reason.hpp"
#include "policy/packages/download.hpp"
#include "policy/policy.hpp"
#include "policy/principal.hpp"
#include "policy/route.hpp"

namespace outgate {

struct Decision {
  // A verifier that has yet to be asked about one of the caller's actors. Until then the request is refused.
  struct Need {
    size_t principal;
    const VerifierSpec* verifier;
  };

  Refusal refusal;
  // The rules that allow it; or the deny rule, or the allow rules that matched all but the caller.
  std::vector<const Rule*> rules;
  Route route;
  bool unlisted = false;  // Refused only for want of a rule that names the host, method and path.

  std::optional<Need> need;
  const CredentialSpec* adds = nullptr;  // Outgate sends this, and none of the client's own.

  Wants wants = Wants::nothing;  // Of the body. Until it has that, the request is refused.
  std::string operation;         // What a rule that reads operations took it for.
  bool is_read = false;          // By such a rule, whatever its method.
  Downloads
      downloads;  // How `packages` rules read it. If they allow it, it must be rebuilt before it leaves.

  // The rules that read its operation, if no other could allow it without them.
  std::vector<const Rule*> guards;
  bool admits_anyone = false;
  bool depends_on_method = false;  // A POST whose verdict could change if its body named another method.

  bool allowed() const { return !refusal; }
  bool is_observed() const { return !rules.empty() && rules.front()->is(Operation::Kind::observer); }
  // Rules that overlap agree on this.
  Tunnel tunnel() const { return allowed() && !rules.empty() ? rules.front()->tunnel : Tunnel::none; }
};

// Whether the stub may answer for this name: whether anything at all could be allowed there.
Decision evaluate_name(const Policy& policy, const HostName& host);

// Whether a connection may be opened: as a tunnel, or for inspection, where its requests are judged one by
// one.
Decision evaluate_connection(const Policy& policy, const Destination& destination);

// A verifier's own request needs no allow rule, but deny rules and the address guard hold for it.
Decision evaluate_lookup(const Policy& policy, const VerifierSpec& verifier, const Destination& destination,
                         const Request& request);

Decision evaluate_request(const Policy& policy, const Destination& destination, const Request& request,
                          const Principals& who, const Body* body = nullptr);

// A download as it will leave, after `rule` has allowed what the client asked for. `presented` is the
// session's credential that the client sent, if it sent one.
Decision evaluate_rebuilt(const Policy& policy, const Rule& rule, const Destination& destination,
                          const Request& request, std::string_view credentials);

}  // namespace outgate
