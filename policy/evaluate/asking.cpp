// What ask rules and `unlisted: ask` add to a verdict: they hold some of what is allowed, and open some of
// what is not.
#include "policy/evaluate/steps.hpp"

namespace outgate {
namespace {

// Refusals that another rule could lift.
constexpr std::array kOpenable = {Reason::host_not_allowed,      Reason::request_not_allowed,
                                  Reason::operation_not_allowed, Reason::package_not_allowed,
                                  Reason::account_not_allowed,   Reason::credential_required,
                                  Reason::foreign_credential,    Reason::receiver_not_allowed};

bool is_undecided(const Decision& decision) { return decision.need || decision.wants != Wants::nothing; }
bool is_unlisted(const Policy& policy, const Decision& decision) {
  return policy.asked_unlisted && decision.unlisted && !decision.refusal.is_routine;
}

Decision kept_from_decider(const Policy& policy) {
  return {{Reason::denied_by_rule, "the decider listens there",
           "it is named at " + policy.approvals.decider->location}};
}

// What a reply handed out is the end of a request that has been approved.
bool was_handed_out(const Decision& decision) {
  return decision.downloads.empty() ? decision.rules.front()->parent != nullptr
                                    : decision.downloads.front().was_handed_out;
}

// Leaves what only a rule of the same kind may open to rules of that kind.
bool respects_guards(const Policy& policy, const Destination& destination, const Request& request,
                     const Decision& refused, const Decision& opened) {
  std::vector<const Rule*> guards = find_claiming(policy, destination, request);
  if (refused.package) guards.insert(guards.end(), refused.rules.begin(), refused.rules.end());
  return std::ranges::all_of(guards, [&](const Rule* guard) {
    return std::ranges::any_of(opened.rules, [&](const Rule* rule) {
      return (rule->parent != nullptr ? rule->parent : rule)->has_kinds_of(*guard);
    });
  });
}

// The `packages` ask rule for what the request may fetch. With a query, in another spelling or with more
// after it, a registry may serve the same package.
const Rule* find_asked_package(const Policy& asked, const Destination& destination, const Request& request,
                               const Principals& who, const Decision& allowed) {
  constexpr size_t kMaxNameEnd = 1024;
  const Decision own = match_whole_request(asked, destination, request, who, nullptr);
  if (!own.downloads.empty()) return was_handed_out(own) ? nullptr : own.rules.front();
  if (!allowed.downloads.empty()) return nullptr;  // It leaves as its grammar read it.
  for (const std::string& path : path_readings(request.path(), false).value_or(std::vector<std::string>())) {
    for (size_t end = 1; end <= std::min(path.size(), kMaxNameEnd); ++end) {
      if (end < path.size() && path[end] != '/') continue;
      for (const std::string& start :
           {path.substr(0, end), lower(path.substr(0, end)), path.substr(0, end) + '/'}) {
        const Decision part =
            match_whole_request(asked, destination, {.method = "GET", .target = start}, {}, nullptr);
        if (!part.downloads.empty() && !part.downloads.front().package.name.empty())
          return part.rules.front();
      }
    }
  }
  return nullptr;
}

void hold_for_operation(Decision& decision, const Rule& rule, const Request& request, const Body* body) {
  if (body == nullptr) {
    if (Decision own = evaluate_conditions(rule.conditions, request, body); own.wants != Wants::nothing) {
      own.wants = std::min(own.wants, Wants::body);
      own.refusal = {Reason::not_judged, "its body has not been read"};
      own.rules = {&rule};
      decision = std::move(own);
      return;
    }
  }
  decision.asking.push_back(&rule);
  decision.keeps_body = decision.keeps_body || !rule.governs();
  const Body* readable = body != nullptr && body->is_released() ? nullptr : body;
  const LoosePath path(request.path());
  if (!std::ranges::all_of(rule.conditions,
                           [&](const auto& one) { return one->touches(request, path, readable); }))
    return;
  decision.asks = &rule;
  const std::optional<std::string> name = rule.conditions.front()->name_operation(request, readable);
  decision.is_unnamed = decision.is_unnamed || !name;
  if (name && !name->empty()) decision.operation = name->substr(0, kMaxOperationNameLength);
}

void hold_if_asked(Decision& decision, const Policy& policy, const Destination& destination,
                   const Request& request, const Principals& who, const Body* body) {
  PathMatcher path(request.path());
  for (const auto& [rule, host] : policy.holding.for_host(destination.host, &path)) {
    if (!host->matches_port(destination.scheme, destination.port) ||
        path.match(*rule) == PathMatcher::Match::never)
      continue;
    if (request.method == "POST" && request.framing.has_body && !rule->methods.empty())
      decision.depends_on_method = true;
    if (decision.refusal || !rule->matches_method(request.method)) continue;
    if (rule->conditions.empty() || (rule->has_kind(&RuleKind::take_over) && !path.readings(Effect::deny))) {
      decision.asks = rule->parent;
    } else if (!rule->has_kind(&RuleKind::take_over)) {
      hold_for_operation(decision, *rule->parent, request, body);
    } else if (const Rule* found = find_asked_package(*policy.asked, destination, request, who, decision)) {
      decision.asks = found;
    }
  }
}

// The allow rules for its host still say how that is reached.
Decision open(Decision opened, const Policy& policy, const Destination& destination, const Request& request,
              const Principals& who, const Body* body) {
  if (opened.allowed()) hold_if_asked(opened, policy, destination, request, who, body);
  if (opened.refusal) return opened;
  const Route known = evaluate_lookup(policy, {}, destination, request).route;
  if (!opened.route.to) opened.route.to = known.to;
  opened.route.permitted.insert(opened.route.permitted.end(), known.permitted.begin(), known.permitted.end());
  const Rule& rule = *opened.rules.front();
  // A preamble passes only to an endpoint that an allow rule has already.
  const auto leads_up = [&](const auto& condition) {
    return condition->is_preamble(request, body) && !find_claiming(policy, destination, request).empty();
  };
  if (!was_handed_out(opened) && std::ranges::none_of(rule.conditions, leads_up)) opened.asks = &rule;
  return opened;
}

}  // namespace

Decision with_asking(Decision decision, const Policy& policy, const Destination& destination,
                     const Request& request, const Principals& who, const Body* body) {
  if (policy.approvals.is_deciders(destination)) return kept_from_decider(policy);
  if (decision.allowed()) {
    hold_if_asked(decision, policy, destination, request, who, body);
    return decision;
  }
  if (is_undecided(decision) || !is_one_of(decision.refusal.reason, kOpenable)) return decision;
  if (policy.asked) {
    Decision opened = match_whole_request(*policy.asked, destination, request, who, body);
    if ((opened.allowed() || is_undecided(opened)) &&
        respects_guards(policy, destination, request, decision, opened))
      return open(std::move(opened), policy, destination, request, who, body);
    // An ask rule is about it, and its refusal says more.
    if (decision.unlisted && opened.refusal && !is_undecided(opened) && !opened.rules.empty()) return opened;
  }
  if (!is_unlisted(policy, decision) || !find_claiming(policy, destination, request).empty() ||
      (policy.asked && !find_claiming(*policy.asked, destination, request).empty()))
    return decision;
  return open(match_whole_request(*policy.asked_unlisted, destination, request, who, body), policy,
              destination, request, who, body);
}

Decision evaluate_name(const Policy& policy, const HostName& host) {
  Decision decision = match_name(policy, host);
  if (!decision.unlisted) return decision;
  if (Decision opened = policy.asked ? match_name(*policy.asked, host) : decision; opened.allowed())
    return opened;
  return is_unlisted(policy, decision) ? match_name(*policy.asked_unlisted, host) : decision;
}

Decision evaluate_connection(const Policy& policy, const Destination& destination) {
  if (policy.approvals.is_deciders(destination)) return kept_from_decider(policy);
  Decision decision = match_connection(policy, destination);
  if (decision.tunnel() != Tunnel::none) {
    // Nothing in it can be seen, so any ask rule for that port holds all of it.
    for (const auto& [rule, host] : policy.holding.for_host(destination.host)) {
      if (host->matches_port(destination.scheme, destination.port)) decision.asks = rule->parent;
    }
  }
  if (!decision.unlisted) return decision;
  if (Decision opened = policy.asked ? match_connection(*policy.asked, destination) : decision;
      opened.allowed()) {
    if (opened.tunnel() != Tunnel::none) opened.asks = opened.rules.front();
    return opened;
  }
  return is_unlisted(policy, decision) ? match_connection(*policy.asked_unlisted, destination) : decision;
}

// A tunnel would void any deny or ask rule for its host and port.
Decision evaluate_opaque(const Policy& policy, const Destination& destination) {
  Decision decision = evaluate_connection(policy, destination);
  if (decision.refusal || !decision.is_observed() || !decision.is_opened_by_asking()) return decision;
  const auto meets = [&](const RuleSet& rules) {
    return std::ranges::any_of(rules.for_host(destination.host), [&](const RuleSet::Entry& entry) {
      return entry.host->matches_port(destination.scheme, destination.port);
    });
  };
  if (meets(policy.deny) || meets(policy.holding) || destination.port == default_port(Scheme::http) ||
      destination.port == default_port(Scheme::https))
    return decision;
  decision.asks = &policy.asked_unlisted->observing.rules().back();
  decision.rules = {decision.asks};
  for (const RuleSet::Entry& entry : policy.deny.by_number()) {
    if (entry.host->matches_port(destination.scheme, destination.port))
      decision.route.denied.push_back(*entry.host->range());
  }
  return decision;
}

}  // namespace outgate
