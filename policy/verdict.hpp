// The decisions. These functions do no I/O, so `outgate check` gives the same answers as the proxy.
#pragma once

#include <optional>
#include <vector>

#include "base/http.hpp"
#include "base/reason.hpp"
#include "policy/policy.hpp"
#include "policy/route.hpp"

namespace outgate {

// The credentials that a request carries. With none, it is anonymous.
struct Caller {
  std::vector<const CredentialSpec*> own;  // The session's, by placeholder or real value.
  bool foreign = false;
  bool in_doubtful_slot = false;  // One of its own stands where a server may take it for data.

  bool is_anonymous() const { return own.empty() && !foreign; }
};

struct Verdict {
  Refusal refusal;
  // The rules that allow it; or the deny rule, or the allow rules that matched all but the caller.
  std::vector<const Rule*> rules;
  Route route;
  bool unlisted = false;  // Refused only for want of a rule that names the host, method and path.

  bool allowed() const { return !refusal; }
  bool admits_anyone() const;
  // Rules that overlap agree on this.
  Tunnel tunnel() const { return allowed() && !rules.empty() ? rules.front()->tunnel : Tunnel::none; }
};

// Whether the stub may answer for this name: whether anything at all could be allowed there.
Verdict judge_name(const Policy& policy, const HostName& host);

// Whether a connection may be opened: as a tunnel, or for inspection, where its requests are judged one by
// one.
Verdict judge_connection(const Policy& policy, const Destination& destination);

Verdict judge_request(const Policy& policy, const Destination& destination, const Request& request,
                      const Caller& caller);

}  // namespace outgate
