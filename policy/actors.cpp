#include "policy/actors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/text.hpp"

namespace outgate {
namespace {

// Not even `anyone` lets a configured secret go to another host, or in the clear.
Refusal find_misplaced(const Destination& destination, const Caller& caller) {
  if (caller.in_doubtful_slot) {
    return {Reason::credential_misplaced,
            "a credential follows a `;` in the query; separate parameters with `&`"};
  }
  for (const CredentialSpec* credential : caller.own) {
    if (!credential->is_bound_to(destination)) {
      return {Reason::credential_misplaced,
              fmt::format("the credential `{}` is not for this host", credential->name),
              fmt::format("if the host should get the secret, add it to `hosts` at {}", credential->place)};
    }
    if (destination.scheme != Scheme::https) {
      return {Reason::credential_misplaced,
              fmt::format("the credential `{}` is sent only over HTTPS", credential->name)};
    }
  }
  return {};
}

bool is_read(const Request& request) {
  return !request.framing.has_body &&
         (request.method == "GET" || request.method == "HEAD" || request.method == "OPTIONS");
}

// Where the session has a credential of its own, a write without it may hide a stranger's key in its body.
bool anonymous_by_default(const Policy& policy, const Destination& destination, const Request& request) {
  return is_read(request) || std::ranges::none_of(policy.credentials, [&](const CredentialSpec& credential) {
           return credential.is_bound_to(destination);
         });
}

}  // namespace

Refusal keep_admitting(std::vector<const Rule*>& rules, const Policy& policy, const Destination& destination,
                       const Request& request, const Caller& caller) {
  if (Refusal refusal = find_misplaced(destination, caller)) return refusal;

  const auto admits = [&](const Rule* rule) {
    if (rule->as && rule->as->anyone) return true;
    if (caller.foreign) return false;
    if (caller.is_anonymous())
      return rule->as ? rule->as->anonymous : anonymous_by_default(policy, destination, request);
    return !rule->as || std::ranges::all_of(caller.own, [&](const CredentialSpec* credential) {
      return is_one_of(credential->name, rule->as->credentials);
    });
  };
  if (std::ranges::any_of(rules, admits)) {
    std::erase_if(rules, std::not_fn(admits));
    return {};
  }

  const std::string& place = rules.front()->place;
  if (caller.foreign) {
    return {Reason::foreign_credential, "the credential is not one of this session's",
            "if it is yours, add it under `credentials` and give the sandbox its placeholder"};
  }
  if (caller.is_anonymous()) {
    return {Reason::credential_required, "this request needs one of the session's credentials",
            fmt::format("to allow it without one, list `anonymous` under `as` in the rule {}", place)};
  }
  return {Reason::account_not_allowed, "no rule allows this request under this credential",
          fmt::format("to allow it, list `{}` under `as` in the rule {}", caller.own.front()->name, place)};
}

}  // namespace outgate
