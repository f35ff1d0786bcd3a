// The steps of evaluate_request() that have files of their own.
#pragma once

#include "base/http.hpp"
#include "base/reason.hpp"
#include "policy/evaluate/evaluate.hpp"
#include "policy/policy.hpp"

namespace outgate {

// As evaluate_name(), evaluate_connection() and evaluate_request(), but by the allow and deny rules alone.
Decision match_name(const Policy& policy, const HostName& host);
Decision match_connection(const Policy& policy, const Destination& destination);
Decision match_whole_request(const Policy& policy, const Destination& destination, const Request& request,
                             const Principals& who, const Body* body);

Decision denied_by(const Rule& rule);
// What ask rules and `unlisted: ask` make of that verdict.
Decision with_asking(Decision decision, const Policy& policy, const Destination& destination,
                     const Request& request, const Principals& who, const Body* body);

// Refuses a request that asks the server to treat it as another: a method or path override, a read that
// carries a body, or a DNS query. No rule can allow these, since rules would be judging the wrong request.
Refusal find_override(const Request& request);

// A rule that reads an endpoint's operations guards that endpoint: no broader rule can open what it refuses.
struct Guards {
  std::vector<const Rule*> rules;
  // They have the host by a wildcard, and another rule names it exactly. So they can refuse, but not allow.
  bool only_refuse = false;
};

// The rules that must have no objection to the request: one of each kind among them. Empty if there is no
// rule of another kind that could allow it instead.
Guards find_guards(const Policy& policy, const Destination& destination, const Request& request);

// The narrowest allow rules that read this endpoint's operations, whatever other rules there are.
std::vector<const Rule*> find_claiming(const Policy& policy, const Destination& destination,
                                       const Request& request);

// Who may act: the last step of a verdict.
// Keeps the verdict's rules whose `as` admits every credential of the caller. If none does, it leaves them,
// and sets the refusal; and also what is needed, if a verifier could still change that.
void keep_admitting(Decision& decision, const Policy& policy, const Destination& destination,
                    const Request& request, const Principals& who);
// Where a rule ties the host's credential to a receiver, a plain rule that does not name the credential reads
// without it, and cannot write.
void keep_credential(Decision& decision, const Policy& policy, const Destination& destination,
                     const Request& request, const Principals& who);
// The condition of such a rule, if the host has one.
const Condition* find_keeper(const Policy& policy, const HostName& host);

}  // namespace outgate
