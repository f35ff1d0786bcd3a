#include "policy/evaluate/evaluate.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/address_class.hpp"
#include "base/text.hpp"
#include "policy/evaluate/steps.hpp"
#include "policy/match/path_readings.hpp"
#include "policy/operations/git.hpp"

namespace outgate {
namespace {

using Entries = std::vector<RuleSet::Entry>;

Decision unlisted(std::string detail) {
  return {.refusal = {Reason::host_not_allowed, std::move(detail)}, .unlisted = true};
}

Decision unknown_host(const HostName& host) {
  if (host.is_local())
    return {{Reason::host_not_allowed, "loopback means the sandbox itself; connect to it directly",
             "to reach a server on the host's loopback, use --forward PORT"}};
  return unlisted(host.address() ? "no rule allows this address" : "no rule allows this host");
}

Entries allowing(const RuleSet& rules, const HostName& host, PathMatcher* path = nullptr) {
  return host.is_local() ? Entries() : rules.for_host(host, path);
}

// Only a rule with several hosts can come twice.
void add_rule(std::vector<const Rule*>& rules, const Rule* rule) {
  rule->hosts.size() == 1 ? rules.push_back(rule) : add_once(rules, rule);
}

// Whether a deny pattern covers the destination whichever scheme the connection turns out to speak.
bool denies_port(const HostPattern& host, const Destination& destination) {
  return host.matches_port(destination.scheme, destination.port) &&
         (destination.scheme != Scheme::opaque || !host.scheme());
}

template <typename Denies>
std::vector<Cidr> denied_ranges(const Policy& policy, const Destination& destination, Denies denies) {
  std::vector<Cidr> ranges;
  for (const RuleSet::Entry& entry : policy.deny.by_number()) {
    if (denies_port(*entry.host, destination) && denies(*entry.rule)) ranges.push_back(*entry.host->range());
  }
  return ranges;
}

auto denies_request(const Request& request, PathMatcher& path) {
  return [&](const Rule& rule) {
    return rule.conditions.empty() && rule.matches_method(request.method) &&
           path.match(rule) != PathMatcher::Match::never;
  };
}

// The allow rules for a destination, or the refusal if there are none. `denies` says which deny rules apply.
// `path` is null for a connection.
template <typename Denies>
Decision evaluate_destination(const Policy& policy, const RuleSet& allow, const Destination& destination,
                              PathMatcher* path, Denies denies) {
  for (const RuleSet::Entry& entry : policy.deny.for_host(destination.host, path)) {
    if (denies_port(*entry.host, destination) && denies(*entry.rule)) return denied_by(*entry.rule);
  }
  if (const auto forward = std::ranges::find(policy.forwards, destination.port, &Forward::port);
      forward != policy.forwards.end() && &allow == &policy.allow && destination.host.is_local()) {
    return {
        .rules = {&forward->rule},
        .route = {.denied = denied_ranges(policy, destination, denies), .also_to = Address::parse("::1")}};
  }
  Entries entries = allowing(allow, destination.host, path);
  if (entries.empty() && &allow == &policy.allow && allowing(policy.redirects, destination.host).empty())
    entries = allowing(policy.observing, destination.host);
  if (entries.empty()) return unknown_host(destination.host);

  Decision decision;
  for (const RuleSet::Entry& entry : entries) {
    if (entry.host->matches_port(destination.scheme, destination.port)) add_rule(decision.rules, entry.rule);
  }
  if (decision.rules.empty()) {
    const std::string_view what = destination.scheme == Scheme::http    ? "plain HTTP on "
                                  : destination.scheme == Scheme::https ? "HTTPS on "
                                                                        : "";
    return unlisted(fmt::format("no rule allows {}port {} of this host", what, destination.port));
  }
  decision.route.denied = denied_ranges(policy, destination, denies);
  return decision;
}

// Keeps the rules whose method, path and query match. If none does, says what came closest.
Refusal keep_matching(std::vector<const Rule*>& rules, const Request& request, PathMatcher& path) {
  enum Closest { no_method, no_path, unclear_path, no_query };
  Closest closest = no_method;
  std::erase_if(rules, [&](const Rule* rule) {
    if (rule->governs()) return rule->has_kind(&RuleKind::take_over);
    if (!rule->matches_method(request.method)) return true;
    const PathMatcher::Match match = path.match(*rule);
    if (match == PathMatcher::Match::always && rule->matches_query(request.query())) return false;
    closest = std::max(closest, match == PathMatcher::Match::always      ? no_query
                                : match == PathMatcher::Match::sometimes ? unclear_path
                                                                         : no_path);
    return true;
  });
  if (!rules.empty()) return {};
  if (closest == unclear_path) {
    return {Reason::ambiguous_path, "a server could read this path as one that no rule allows",
            contains_ignoring_case(request.path(), "%2f")
                ? "if the server reads %2F as part of a segment, add `encoded_slash: true` to the rule"
                : ""};
  }
  if (closest == no_query) {
    return {Reason::request_not_allowed, "no rule allows this query",
            "list the parameters under the rule's `query`"};
  }
  return {Reason::request_not_allowed, fmt::format("no rule allows {} {}", request.method,
                                                   closest == no_path ? "of this path" : "on this host")};
}

// The rules that match everything but the caller.
Decision match_request(const Policy& policy, const RuleSet& allow, const Destination& destination,
                       const Request& request, PathMatcher& path) {
  Decision decision = evaluate_destination(policy, allow, destination, &path, denies_request(request, path));
  if (decision.refusal) return decision;
  if (decision.tunnel() == Tunnel::tls && destination.scheme == Scheme::http) {
    return {{Reason::host_not_allowed, "its rule allows only TLS on this port"}, decision.rules};
  }
  if (Refusal refusal = find_override(request)) return {std::move(refusal)};

  decision.refusal = keep_matching(decision.rules, request, path);
  decision.unlisted =
      decision.refusal.reason == Reason::request_not_allowed && decision.refusal.remedy.empty();
  return decision;
}

// Keeps the rules that have no objection to what the request does, and gives those that must see its body
// first.
std::vector<const Rule*> keep_operations(Decision& decision, const Request& request, const Body* body) {
  std::vector<const Rule*> undecided, objecting;
  std::optional<Decision> objection;
  std::erase_if(decision.rules, [&](const Rule* rule) {
    if (rule->conditions.empty()) return false;
    Decision own = evaluate_conditions(rule->conditions, request, body);
    if (own.refusal) {
      if (!own.unlisted) objecting.push_back(rule);
      if (!objection || (objection->unlisted && (!own.unlisted || objection->receiver.empty())))
        objection = std::move(own);
      return true;
    }
    if (own.wants != Wants::nothing) undecided.push_back(rule);
    decision.is_read = decision.is_read || own.is_read;
    add_findings(decision, std::move(own));
    return false;
  });
  if (decision.rules.empty()) {
    add_findings(decision, {.operation = objection->operation, .receiver = objection->receiver});
    decision.refusal = std::move(objection->refusal);
    decision.unlisted = objection->unlisted;
    decision.rules = std::move(objecting);
  }
  return undecided;
}

// A body is read before a verifier is asked, and an inquiry is made after that, but only if the request could
// be allowed, and some rule needs it.
void settle_wants(Decision& decision, const std::vector<const Rule*>& undecided) {
  const auto is_undecided = [&](const Rule* rule) { return is_one_of(rule, undecided); };
  const auto has_budget = [&](const Rule* rule) { return is_undecided(rule) && rule->upload; };
  const bool can_do_without = decision.allowed() && !std::ranges::all_of(decision.rules, is_undecided) &&
                              std::ranges::none_of(decision.rules, has_budget);
  if (can_do_without) std::erase_if(decision.rules, is_undecided);
  if (can_do_without || (decision.refusal && (!decision.need || decision.wants == Wants::answer))) {
    decision.wants = Wants::nothing;
  } else {
    decision.refusal = {Reason::not_judged, "its body has not been read"};
    decision.need.reset();
  }
}

Decision keep_handed_out(Decision decision, const Principals& who) {
  std::erase_if(decision.rules,
                [&](const Rule* rule) { return !is_one_of(rule->location, who.sent_here_by); });
  if (decision.rules.empty())
    decision.refusal = {Reason::request_not_allowed,
                        "on this host only the exact URL of a redirect is allowed"};
  return decision;
}

Refusal keep_upgrading(std::vector<const Rule*>& rules, const Request& request) {
  if (request.method != "GET") return {Reason::malformed_request, "a WebSocket handshake must be a GET"};
  const std::string& location = rules.front()->location;
  std::erase_if(rules, [](const Rule* rule) { return !rule->websocket && rule->tunnel == Tunnel::none; });
  if (!rules.empty()) return {};
  return {Reason::request_not_allowed, "no rule allows a WebSocket here",
          fmt::format("to allow it, give the rule {} `websocket: true` in a policy file", location)};
}

void fill_route(Decision& decision, const Destination& destination) {
  if (decision.is_observed()) return;
  for (const Rule* rule : decision.rules) {
    decision.route.to = rule->to;
    decision.route.permitted.insert(decision.route.permitted.end(), rule->addresses.begin(),
                                    rule->addresses.end());
    for (const HostPattern& host : rule->hosts) {
      if (!host.range() && !rule->to && host.matches(destination)) {
        const size_t fixed =
            host.fixed_part().size() + (host.is_exact() || host.fixed_part().empty() ? 0 : 1);
        decision.route.is_named = decision.route.is_named || host.is_exact();
        decision.route.wildcard_bytes =
            std::max(decision.route.wildcard_bytes, destination.host.text().size() - fixed);
      }
      // 10.0.0.0/8 asks for private addresses; 0.0.0.0/0 only happens to include them.
      if (host.range() && host.matches(destination) && is_non_public_range(*host.range())) {
        decision.route.permitted.push_back(*host.range());
      }
    }
  }
}

// Leaves the decision to the rules that guard the endpoint, and gives the plain rules that were set aside.
std::vector<const Rule*> keep_guards(Decision& decision, std::vector<const Rule*>& undecided,
                                     const Guards& guards, const Request& request, PathMatcher& path,
                                     const Body* body) {
  const auto is_guard = [&](const Rule* rule) {
    return is_one_of(rule->parent != nullptr ? rule->parent : rule, guards.rules);
  };
  for (const Rule* guard : guards.rules) {
    const auto is_of_kind = [&](const Rule* rule) {
      return (rule->parent != nullptr ? rule->parent : rule)->has_kinds_of(*guard);
    };
    if (std::ranges::any_of(decision.rules,
                            [&](const Rule* rule) { return is_guard(rule) && is_of_kind(rule); }))
      continue;
    Decision own;
    std::ranges::copy_if(guards.rules, std::back_inserter(own.rules), is_of_kind);
    own.refusal = keep_matching(own.rules, request, path);
    if (!own.refusal) keep_operations(own, request, body);
    if (!own.refusal && request.upgrade == kWebSocket) own.refusal = keep_upgrading(own.rules, request);
    if (own.refusal) {
      own.refusal.is_routine = false;
      decision = {.refusal = std::move(own.refusal), .rules = {guard}};
      add_findings(decision, {.operation = own.operation, .receiver = own.receiver});
      return {};
    }
    decision.guards = std::move(own.rules);
    if (own.wants != Wants::nothing) undecided = decision.rules;
    add_findings(decision, std::move(own));
  }
  std::vector<const Rule*> plain;
  if (guards.only_refuse || guards.rules.empty()) return plain;
  std::ranges::copy_if(decision.rules, std::back_inserter(plain),
                       [&](const Rule* rule) { return rule->conditions.empty() && !is_guard(rule); });
  std::erase_if(decision.rules, std::not_fn(is_guard));
  return plain;
}

// The destination's rules of a kind that rebuilds requests.
std::vector<const Rule*> rebuilding_rules(const Policy& policy, const Destination& destination) {
  std::vector<const Rule*> rules;
  if (!policy.has_guards) return rules;
  for (const RuleSet* set : {&policy.allow, &policy.redirects}) {
    for (const auto& [rule, host] : allowing(*set, destination.host)) {
      if (rule->has_kind(&RuleKind::take_over) && host->matches_port(destination.scheme, destination.port))
        add_once(rules, rule->parent != nullptr ? rule->parent : rule);
    }
  }
  return rules;
}

std::optional<Decision> take_over(const Decision& others, const Policy& policy,
                                  const Destination& destination, const Request& request,
                                  const Principals& who) {
  for (std::vector<const Rule*> rules = rebuilding_rules(policy, destination); !rules.empty();) {
    const Rule& first = *rules.front();
    const auto rest = std::stable_partition(rules.begin(), rules.end(),
                                            [&](const Rule* rule) { return rule->has_kinds_of(first); });
    if (auto decision = first.conditions.front()->kind.take_over({rules.begin(), rest}, others, destination,
                                                                 request, who))
      return decision;
    rules.erase(rules.begin(), rest);
  }
  return std::nullopt;
}

bool depends_on_method(const Policy& policy, const Destination& destination, const Decision& decision,
                       PathMatcher& path) {
  const auto denies_some = [&](const RuleSet::Entry& entry) {
    return !entry.rule->methods.empty() && denies_port(*entry.host, destination) &&
           path.match(*entry.rule) != PathMatcher::Match::never;
  };
  return std::ranges::any_of(policy.deny.for_host(destination.host, &path), denies_some) ||
         (decision.guards.empty() && !rebuilding_rules(policy, destination).empty()) ||
         std::ranges::none_of(decision.rules,
                              [](const Rule* rule) { return rule->governs() || rule->methods.empty(); });
}

// Whether some refusals there are routine, so that only a request can tell.
bool expects_refusals(const Policy& policy, const HostName& host) {
  const auto is_there = [&](const StandIn& one) { return cut(one.host, ":").before == host.text(); };
  return std::ranges::any_of(policy.stand_ins, is_there) ||
         std::ranges::any_of(policy.deny.for_host(host),
                             [](const RuleSet::Entry& entry) { return entry.rule->is_quiet; });
}

// It stays refused, so nothing of it leaves.
void excuse(Decision& decision, const Policy& policy, const Destination& destination,
            const Request& request) {
  if (destination.scheme != Scheme::https || request.framing.has_body) return;
  for (const StandIn& stand_in : policy.stand_ins) {
    if (stand_in.host != destination.authority() || stand_in.path != request.path()) continue;
    decision.refusal.is_routine = true;
    if (!stand_in.json.empty()) decision.refusal.stand_in = stand_in.json.c_str();
  }
}

// Whatever else was wrong with the request, nobody is told how to let a stranger's credential through.
void note_stranger(Decision& decision) {
  if (!decision.package) decision.refusal.is_routine = false;
  if (!is_one_of(decision.refusal.reason,
                 std::array{Reason::host_not_allowed, Reason::request_not_allowed, Reason::ambiguous_path,
                            Reason::operation_not_allowed, Reason::receiver_not_allowed}))
    return;
  decision.unlisted = false;
  decision.refusal.remedy = "it also carries a credential that is not one of this session's";
}

}  // namespace

Decision denied_by(const Rule& rule) {
  return {{Reason::denied_by_rule, "a deny rule matches it", "the rule is " + rule.location, rule.is_quiet},
          {&rule}};
}

Decision match_name(const Policy& policy, const HostName& host) {
  for (const RuleSet::Entry& entry : policy.deny.for_host(host)) {
    if (entry.rule->is_whole_host() && !entry.host->port() && !entry.host->scheme())
      return denied_by(*entry.rule);
  }
  Decision decision;
  for (const RuleSet* rules : {&policy.allow, &policy.redirects}) {
    for (const RuleSet::Entry& entry : allowing(*rules, host)) {
      add_rule(decision.rules, entry.rule);
      decision.route.is_named = decision.route.is_named || entry.host->is_exact();
    }
  }
  if (decision.rules.empty() && !allowing(policy.observing, host).empty())
    decision.rules = {&policy.observing.rules().front()};
  if (!decision.rules.empty()) return decision;
  decision = unknown_host(host);
  decision.route.is_named = expects_refusals(policy, host);
  decision.refusal.is_routine = decision.route.is_named || is_one_of(host.text(), policy.routine_hosts);
  decision.gets_address =
      decision.route.is_named || (policy.explains_unlisted && !decision.refusal.is_routine);
  return decision;
}

Decision match_connection(const Policy& policy, const Destination& destination) {
  const auto denies = [](const Rule& rule) { return rule.is_whole_host(); };
  Decision decision = evaluate_destination(policy, policy.allow, destination, nullptr, denies);
  if (decision.tunnel() != Tunnel::none) fill_route(decision, destination);
  if (!decision.unlisted) return decision;
  Decision redirected = evaluate_destination(policy, policy.redirects, destination, nullptr, denies);
  decision.refusal.is_routine =
      destination.port == default_port(Scheme::https) && expects_refusals(policy, destination.host);
  return redirected.allowed() ? redirected : decision;
}

Decision evaluate_lookup(const Policy& policy, std::span<const Cidr> addresses,
                         const Destination& destination, const Request& request) {
  PathMatcher path(request.path());
  Decision listed =
      evaluate_destination(policy, policy.allow, destination, &path, denies_request(request, path));
  if (listed.refusal.reason == Reason::denied_by_rule) return listed;
  // Rules for the same host say how it is reached.
  fill_route(listed, destination);
  Decision decision{.route = std::move(listed.route)};
  decision.route.wildcard_bytes = 0;  // The policy chose this name.
  decision.route.permitted.insert(decision.route.permitted.end(), addresses.begin(), addresses.end());
  decision.route.denied = denied_ranges(policy, destination, denies_request(request, path));
  return decision;
}

Decision match_whole_request(const Policy& policy, const Destination& destination, const Request& request,
                             const Principals& who, const Body* body) {
  PathMatcher path(request.path());
  Decision decision = match_request(policy, policy.allow, destination, request, path);
  std::vector<const Rule*> undecided =
      decision.refusal ? std::vector<const Rule*>() : keep_operations(decision, request, body);
  if (decision.unlisted && !policy.redirects.rules().empty()) {
    Decision redirected = match_request(policy, policy.redirects, destination, request, path);
    if (redirected.allowed()) decision = keep_handed_out(std::move(redirected), who);
  }
  if (!decision.refusal && std::ranges::none_of(decision.rules, &Rule::governs)) {
    if (auto taken = take_over(decision, policy, destination, request, who)) return std::move(*taken);
  }
  std::vector<const Rule*> set_aside;
  if (!decision.refusal && policy.has_guards)
    set_aside =
        keep_guards(decision, undecided, find_guards(policy, destination, request), request, path, body);
  if (!decision.refusal && request.upgrade == kWebSocket)
    decision.refusal = keep_upgrading(decision.rules, request);
  if (!decision.refusal) keep_admitting(decision, policy, destination, request, who);
  if (decision.wants != Wants::nothing) settle_wants(decision, undecided);
  if (!decision.refusal) keep_credential(decision, policy, destination, request, who);
  if (!decision.refusal) {
    if (!decision.is_observed() &&
        std::ranges::all_of(decision.rules, [](const Rule* rule) { return !rule->conditions.empty(); }))
      decision.guards = decision.rules;
    decision.depends_on_method = request.method == "POST" && request.framing.has_body &&
                                 depends_on_method(policy, destination, decision, path);
    // They still say how the host is reached, and their budgets are charged.
    decision.rules.insert(decision.rules.end(), set_aside.begin(), set_aside.end());
    fill_route(decision, destination);
  } else if (!decision.need && decision.wants == Wants::nothing) {
    if (decision.refusal.reason != Reason::denied_by_rule)
      decision = take_over(decision, policy, destination, request, who).value_or(decision);
    if (decision.refusal && std::ranges::any_of(who.all, &Principal::is_stranger)) {
      note_stranger(decision);
    } else if (decision.refusal && decision.refusal.reason != Reason::denied_by_rule) {
      excuse(decision, policy, destination, request);
    }
    if (decision.unlisted && starts_push(request)) decision.operation = "git push";  // For the hint.
  }
  return decision;
}

Decision evaluate_rebuilt(const Policy& policy, const Rule& rule, const Destination& destination,
                          const Request& request, std::string_view credentials) {
  if (rule.asks && policy.asked)
    return evaluate_rebuilt(*policy.asked, rule, destination, request, credentials);
  const bool is_registry =
      std::ranges::any_of(rule.hosts, [&](const HostPattern& host) { return host.matches(destination); });
  PathMatcher path(request.path());
  Decision decision = evaluate_destination(policy, is_registry ? policy.allow : policy.redirects, destination,
                                           &path, denies_request(request, path));
  if (decision.refusal.reason == Reason::denied_by_rule) return decision;
  std::erase_if(decision.rules, [&](const Rule* other) { return other != &rule && other->parent != &rule; });
  if (decision.rules.empty()) {
    return {{Reason::host_not_allowed,
             "the registry sends this request to a host that its rule does not name",
             fmt::format("to allow that, add `redirects_to: [{}]` to the rule {}", destination.authority(),
                         rule.location)}};
  }
  fill_route(decision, destination);
  decision.rules = {&rule};
  const CredentialSpec* chosen = policy.credential(rule.credential.empty() ? credentials : rule.credential);
  const bool fits = chosen != nullptr && !chosen->signs() && policy.may_send(*chosen, destination);
  decision.adds = fits ? chosen : policy.only_credential_of(destination);
  return decision;
}

}  // namespace outgate
