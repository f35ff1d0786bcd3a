// The verdict on a request: that of the allow and ask rules, and then what can still refuse it.
#include <fmt/format.h>

#include "policy/evaluate/steps.hpp"

namespace outgate {
namespace {

// Those rules read a body only if the request could be allowed. They want all of it, whatever others want.
void deny_by_body(Decision& decision, const Policy& policy, const Destination& destination,
                  const Request& request, const Body* body) {
  PathMatcher path(request.path());
  for (const auto& [rule, host] : policy.deny.for_host(destination.host, &path)) {
    if (rule->conditions.empty() || !host->matches_port(destination.scheme, destination.port) ||
        !rule->matches_method(request.method) || path.match(*rule) == PathMatcher::Match::never)
      continue;
    if (body == nullptr && request.framing.has_body) {
      decision.refusal = {Reason::not_judged, "its body has not been read"};
      decision.wants = Wants::body;
      return;
    }
    decision.keeps_body = true;
    const Body* readable = body != nullptr && body->is_released() ? nullptr : body;
    const LoosePath loose(request.path());
    if (std::ranges::all_of(rule->conditions,
                            [&](const auto& one) { return one->touches(request, loose, readable); })) {
      Decision denied = denied_by(*rule);
      add_findings(denied, {.operation = decision.operation, .receiver = decision.receiver});
      decision = std::move(denied);
      return;
    }
  }
}

void check_implied(Decision& decision, const Policy& policy, const Destination& destination,
                   const Principals& who) {
  for (Implied& implied : std::exchange(decision.implied, {})) {
    const Destination there{destination.scheme,
                            HostName::parse(destination.host.text().substr(implied.host_start)).value(),
                            destination.port};
    Decision own = evaluate_request(policy, there, {.method = implied.method, .target = implied.target}, who);
    // A plain rule may read there too, but says nothing of moving what it reads.
    if (own.allowed() && !own.rules.front()->has_kinds_of(*decision.rules.front()))
      own.refusal = {Reason::receiver_not_allowed, "no rule of the same kind allows that"};
    if (decision.asks == nullptr) decision.asks = own.asks;
    if (own.asks != nullptr) {
      decision.is_unnamed = true;
      decision.operation = (decision.operation + ' ' + implied.target).substr(0, kMaxOperationNameLength);
    }
    if (own.allowed()) continue;
    decision.refusal = std::move(own.refusal);
    if (own.unlisted) decision.refusal.reason = Reason::receiver_not_allowed;
    decision.refusal.detail =
        fmt::format("it also {} an object, and {}", implied.method == "GET" ? "reads" : "deletes",
                    decision.refusal.detail);
    return;
  }
}

}  // namespace

Decision evaluate_request(const Policy& policy, const Destination& destination, const Request& request,
                          const Principals& who, const Body* body) {
  Decision decision = match_whole_request(policy, destination, request, who, body);
  if (policy.asks()) decision = with_asking(std::move(decision), policy, destination, request, who, body);
  if (policy.reads_to_deny && (decision.allowed() || decision.wants == Wants::start))
    deny_by_body(decision, policy, destination, request, body);
  if (decision.allowed() && !decision.implied.empty()) check_implied(decision, policy, destination, who);
  return decision;
}

}  // namespace outgate
