#include "policy/evaluate/evaluate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/address_class.hpp"
#include "base/text.hpp"
#include "policy/evaluate/principals.hpp"
#include "policy/evaluate/overrides.hpp"
#include "policy/evaluate/guards.hpp"
#include "policy/match/path_readings.hpp"

namespace outgate {
namespace {

using Entries = std::vector<RuleSet::Entry>;

// Compares a request's path with rules. The readings are worked out once, and only if a rule has paths.
class PathJudge {
 public:
  enum class Match { never, sometimes, always };

  explicit PathJudge(std::string_view path) : path_(path) {}

  Match match(const Rule& rule) {
    if (rule.paths.empty()) return Match::always;
    std::optional<Readings>& readings = rule.encoded_slash ? keeping_slashes_ : all_;
    if (!readings) readings = path_readings(path_, rule.encoded_slash);
    if (!*readings) return Match::sometimes;
    const auto count = static_cast<size_t>(std::ranges::count_if(
        **readings, [&](const std::string& reading) { return rule.matches_path(reading); }));
    return count == 0 ? Match::never : count == (*readings)->size() ? Match::always : Match::sometimes;
  }

 private:
  using Readings = std::optional<std::vector<std::string>>;
  std::string_view path_;
  std::optional<Readings> all_;
  std::optional<Readings> keeping_slashes_;
};

Verdict unlisted(std::string detail) {
  return {.refusal = {Reason::host_not_allowed, std::move(detail)}, .unlisted = true};
}

Verdict denied_by(const Rule& rule) {
  return {{Reason::denied_by_rule, "a deny rule matches it", "the rule is " + rule.place}, {&rule}};
}

Verdict unknown_host(const HostName& host) {
  if (host.is_local())
    return {{Reason::host_not_allowed, "loopback means the sandbox itself; connect to it directly"}};
  return unlisted(host.address() ? "no rule allows this address" : "no rule allows this host");
}

Entries allowing(const RuleSet& rules, const HostName& host) {
  return host.is_local() ? Entries() : rules.for_host(host);
}

void add_once(std::vector<const Rule*>& rules, const Rule* rule) {
  if (!is_one_of(rule, rules)) rules.push_back(rule);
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

auto denies_request(const Request& request, PathJudge& path) {
  return [&](const Rule& rule) {
    return rule.matches_method(request.method) && path.match(rule) != PathJudge::Match::never;
  };
}

// The allow rules for a destination, or the refusal if there are none. `denies` says which deny rules apply.
template <typename Denies>
Verdict judge_destination(const Policy& policy, const RuleSet& allow, const Destination& destination,
                          Denies denies) {
  for (const RuleSet::Entry& entry : policy.deny.for_host(destination.host)) {
    if (denies_port(*entry.host, destination) && denies(*entry.rule)) return denied_by(*entry.rule);
  }
  Entries entries = allowing(allow, destination.host);
  if (entries.empty() && &allow == &policy.allow && allowing(policy.redirects, destination.host).empty())
    entries = allowing(policy.observing, destination.host);
  if (entries.empty()) return unknown_host(destination.host);

  Verdict verdict;
  for (const RuleSet::Entry& entry : entries) {
    if (entry.host->matches_port(destination.scheme, destination.port)) add_once(verdict.rules, entry.rule);
  }
  if (verdict.rules.empty()) {
    const std::string_view what = destination.scheme == Scheme::http    ? "plain HTTP on "
                                  : destination.scheme == Scheme::https ? "HTTPS on "
                                                                        : "";
    return unlisted(fmt::format("no rule allows {}port {} of this host", what, destination.port));
  }
  verdict.route.denied = denied_ranges(policy, destination, denies);
  return verdict;
}

// Keeps the rules whose method, path and query match. If none does, says what came closest.
Refusal keep_matching(std::vector<const Rule*>& rules, const Request& request, PathJudge& path) {
  enum Closest { no_method, no_path, unclear_path, no_query };
  Closest closest = no_method;
  std::erase_if(rules, [&](const Rule* rule) {
    if (rule->governs()) return rule->packages != nullptr;
    if (!rule->matches_method(request.method)) return true;
    const PathJudge::Match match = path.match(*rule);
    if (match == PathJudge::Match::always && rule->matches_query(request.query())) return false;
    closest = std::max(closest, match == PathJudge::Match::always      ? no_query
                                : match == PathJudge::Match::sometimes ? unclear_path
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
Verdict match_request(const Policy& policy, const RuleSet& allow, const Destination& destination,
                      const Request& request, PathJudge& path) {
  Verdict verdict = judge_destination(policy, allow, destination, denies_request(request, path));
  if (verdict.refusal) return verdict;
  if (verdict.tunnel() == Tunnel::tls && destination.scheme == Scheme::http) {
    return {{Reason::host_not_allowed, "its rule allows only TLS on this port"}, verdict.rules};
  }
  if (Refusal refusal = find_disguise(request)) return {std::move(refusal)};

  verdict.refusal = keep_matching(verdict.rules, request, path);
  verdict.unlisted = verdict.refusal.reason == Reason::request_not_allowed && verdict.refusal.remedy.empty();
  return verdict;
}

// Keeps the rules that have no objection to what the request does, and gives those that must see its body
// first.
std::vector<const Rule*> keep_operations(Verdict& verdict, const Request& request, const Body* body) {
  std::vector<const Rule*> undecided, objecting;
  std::optional<Ruling> objection;
  std::erase_if(verdict.rules, [&](const Rule* rule) {
    if (!rule->operation) return false;
    Ruling ruling = rule->operation->judge(request, body);
    if (!ruling.name.empty()) verdict.operation = ruling.name.substr(0, kLongestOperationName);
    if (ruling.refusal) {
      if (!ruling.is_unknown) objecting.push_back(rule);
      if (!objection || objection->is_unknown) objection = std::move(ruling);
      return true;
    }
    if (ruling.wants != Wants::nothing) undecided.push_back(rule);
    verdict.wants = std::max(verdict.wants, ruling.wants);
    verdict.is_read = verdict.is_read || ruling.is_read;
    return false;
  });
  if (verdict.rules.empty()) {
    verdict.refusal = std::move(objection->refusal);
    verdict.unlisted = objection->is_unknown;
    verdict.rules = std::move(objecting);
  }
  return undecided;
}

// A body is read before a verifier is asked, but only if the request could be allowed, and some rule needs
// it.
void settle_wants(Verdict& verdict, const std::vector<const Rule*>& undecided) {
  const auto is_undecided = [&](const Rule* rule) { return is_one_of(rule, undecided); };
  const auto has_budget = [&](const Rule* rule) { return is_undecided(rule) && rule->upload; };
  const bool can_do_without = verdict.allowed() && !std::ranges::all_of(verdict.rules, is_undecided) &&
                              std::ranges::none_of(verdict.rules, has_budget);
  if (can_do_without) std::erase_if(verdict.rules, is_undecided);
  if (can_do_without || (verdict.refusal && !verdict.need)) {
    verdict.wants = Wants::nothing;
  } else {
    verdict.refusal = {Reason::not_judged, "its body has not been read"};
    verdict.need.reset();
  }
}

Verdict keep_handed_out(Verdict verdict, const Caller& caller) {
  std::erase_if(verdict.rules,
                [&](const Rule* rule) { return !is_one_of(rule->place, caller.sent_here_by); });
  if (verdict.rules.empty())
    verdict.refusal = {Reason::request_not_allowed,
                       "on this host only the exact URL of a redirect is allowed"};
  return verdict;
}

Refusal keep_upgrading(std::vector<const Rule*>& rules, const Request& request) {
  if (request.method != "GET") return {Reason::malformed_request, "a WebSocket handshake must be a GET"};
  const std::string& place = rules.front()->place;
  std::erase_if(rules, [](const Rule* rule) { return !rule->websocket && rule->tunnel == Tunnel::none; });
  if (!rules.empty()) return {};
  return {Reason::request_not_allowed, "no rule allows a WebSocket here",
          fmt::format("to allow it, give the rule {} `websocket: true` in a policy file", place)};
}

void fill_route(Verdict& verdict, const Destination& destination) {
  if (verdict.is_observed()) return;
  for (const Rule* rule : verdict.rules) {
    verdict.route.to = rule->to;
    verdict.route.permitted.insert(verdict.route.permitted.end(), rule->addresses.begin(),
                                   rule->addresses.end());
    for (const HostPattern& host : rule->hosts) {
      if (!host.range() && !rule->to && host.matches(destination)) {
        const size_t fixed =
            host.fixed_part().size() + (host.is_exact() || host.fixed_part().empty() ? 0 : 1);
        verdict.route.wildcard_bytes =
            std::max(verdict.route.wildcard_bytes, destination.host.text().size() - fixed);
      }
      // 10.0.0.0/8 asks for private addresses; 0.0.0.0/0 only happens to include them.
      if (host.range() && host.matches(destination) && is_non_public_range(*host.range())) {
        verdict.route.permitted.push_back(*host.range());
      }
    }
  }
}

// Leaves the decision to the rules that guard the endpoint, and gives the plain rules that were set aside.
std::vector<const Rule*> keep_guards(Verdict& verdict, std::vector<const Rule*>& undecided,
                                     const Guards& guards, const Request& request, PathJudge& path,
                                     const Body* body) {
  const auto is_guard = [&](const Rule* rule) {
    return is_one_of(rule->parent != nullptr ? rule->parent : rule, guards.rules);
  };
  for (const Rule* guard : guards.rules) {
    const auto is_of_kind = [&](const Rule* rule) {
      return (rule->parent != nullptr ? rule->parent : rule)->is(guard->operation->kind);
    };
    if (std::ranges::any_of(verdict.rules,
                            [&](const Rule* rule) { return is_guard(rule) && is_of_kind(rule); }))
      continue;
    Verdict own;
    std::ranges::copy_if(guards.rules, std::back_inserter(own.rules), is_of_kind);
    own.refusal = keep_matching(own.rules, request, path);
    if (!own.refusal) keep_operations(own, request, body);
    if (own.refusal) {
      own.refusal.is_routine = false;
      verdict = {.refusal = std::move(own.refusal), .rules = {guard}, .operation = std::move(own.operation)};
      return {};
    }
    verdict.guards = std::move(own.rules);
    verdict.wants = std::max(verdict.wants, own.wants);
    if (own.wants != Wants::nothing) undecided = verdict.rules;
  }
  std::vector<const Rule*> plain;
  if (guards.only_refuse || guards.rules.empty()) return plain;
  std::ranges::copy_if(verdict.rules, std::back_inserter(plain),
                       [&](const Rule* rule) { return !rule->operation && !is_guard(rule); });
  std::erase_if(verdict.rules, std::not_fn(is_guard));
  return plain;
}

std::vector<const Rule*> package_rules(const Policy& policy, const Destination& destination) {
  std::vector<const Rule*> rules;
  for (const RuleSet* set : {&policy.allow, &policy.redirects}) {
    for (const RuleSet::Entry& entry : allowing(*set, destination.host)) {
      if (entry.rule->packages && entry.host->matches_port(destination.scheme, destination.port))
        add_once(rules, entry.rule->parent != nullptr ? entry.rule->parent : entry.rule);
    }
  }
  return rules;
}

Verdict verdict_of(Downloads downloads, std::vector<const Rule*> rules) {
  if (!downloads.allowed.empty() || downloads.refused) rules.clear();
  if (downloads.refused) rules.push_back(downloads.refused->rule);
  for (const Download& download : downloads.allowed) add_once(rules, download.rule);
  return {.refusal = downloads.refusal, .rules = std::move(rules), .downloads = std::move(downloads)};
}

// Gives `packages` rules their turn at a request that no other rule allows.
void try_downloads(Verdict& verdict, const Policy& policy, const Destination& destination,
                   const Request& request, const Caller& caller) {
  std::vector<const Rule*> rules = package_rules(policy, destination);
  if (rules.empty()) return;
  Downloads downloads = match_downloads(rules, destination, request, caller);
  // If another rule matched the path, its refusal says more.
  if (!downloads.allowed.empty() || downloads.refused || verdict.rules.empty())
    verdict = verdict_of(std::move(downloads), std::move(rules));
}

bool depends_on_method(const Policy& policy, const Destination& destination, const Verdict& verdict,
                       PathJudge& path) {
  const auto denies_some = [&](const RuleSet::Entry& entry) {
    return !entry.rule->methods.empty() && denies_port(*entry.host, destination) &&
           path.match(*entry.rule) != PathJudge::Match::never;
  };
  return std::ranges::any_of(policy.deny.for_host(destination.host), denies_some) ||
         std::ranges::none_of(verdict.rules,
                              [](const Rule* rule) { return rule->operation || rule->methods.empty(); });
}

// Whatever else was wrong with the request, nobody is told how to let a stranger's credential through.
void note_stranger(Verdict& verdict) {
  if (!verdict.downloads.refusal) verdict.refusal.is_routine = false;
  if (!is_one_of(verdict.refusal.reason, std::array{Reason::host_not_allowed, Reason::request_not_allowed,
                                                    Reason::ambiguous_path, Reason::operation_not_allowed}))
    return;
  verdict.unlisted = false;
  verdict.refusal.remedy = "it also carries a credential that is not one of this session's";
}

}  // namespace

Verdict judge_name(const Policy& policy, const HostName& host) {
  for (const RuleSet::Entry& entry : policy.deny.for_host(host)) {
    if (entry.rule->is_whole_host() && !entry.host->port() && !entry.host->scheme())
      return denied_by(*entry.rule);
  }
  Verdict verdict;
  for (const RuleSet* rules : {&policy.allow, &policy.redirects}) {
    for (const RuleSet::Entry& entry : allowing(*rules, host)) add_once(verdict.rules, entry.rule);
  }
  if (verdict.rules.empty() && !allowing(policy.observing, host).empty())
    verdict.rules = {&policy.observing.rules().front()};
  if (!verdict.rules.empty()) return verdict;
  verdict = unknown_host(host);
  verdict.refusal.is_routine = is_one_of(host.text(), policy.routine_hosts);
  return verdict;
}

Verdict judge_connection(const Policy& policy, const Destination& destination) {
  const auto denies = [](const Rule& rule) { return rule.is_whole_host(); };
  Verdict verdict = judge_destination(policy, policy.allow, destination, denies);
  if (verdict.tunnel() != Tunnel::none) fill_route(verdict, destination);
  if (!verdict.unlisted) return verdict;
  Verdict redirected = judge_destination(policy, policy.redirects, destination, denies);
  return redirected.allowed() ? redirected : verdict;
}

Verdict judge_lookup(const Policy& policy, const VerifierSpec& verifier, const Destination& destination,
                     const Request& request) {
  PathJudge path(request.path());
  Verdict listed = judge_destination(policy, policy.allow, destination, denies_request(request, path));
  if (listed.refusal.reason == Reason::denied_by_rule) return listed;
  // Rules for the same host say how it is reached.
  fill_route(listed, destination);
  Verdict verdict{.route = std::move(listed.route)};
  verdict.route.wildcard_bytes = 0;  // The policy chose this name.
  verdict.route.permitted.insert(verdict.route.permitted.end(), verifier.addresses.begin(),
                                 verifier.addresses.end());
  verdict.route.denied = denied_ranges(policy, destination, denies_request(request, path));
  return verdict;
}

Verdict judge_request(const Policy& policy, const Destination& destination, const Request& request,
                      const Caller& caller, const Body* body) {
  PathJudge path(request.path());
  Verdict verdict = match_request(policy, policy.allow, destination, request, path);
  std::vector<const Rule*> undecided =
      verdict.refusal ? std::vector<const Rule*>() : keep_operations(verdict, request, body);
  if (verdict.unlisted && !policy.redirects.rules().empty()) {
    Verdict redirected = match_request(policy, policy.redirects, destination, request, path);
    if (redirected.allowed()) verdict = keep_handed_out(std::move(redirected), caller);
  }
  std::vector<const Rule*> set_aside;
  if (!verdict.refusal && policy.has_guards && std::ranges::none_of(verdict.rules, &Rule::governs)) {
    if (std::vector<const Rule*> rules = package_rules(policy, destination); !rules.empty()) {
      if (std::optional<Downloads> downloads =
              guard_downloads(rules, verdict.rules, destination, request, caller))
        return verdict_of(std::move(*downloads), std::move(rules));
    }
  }
  if (!verdict.refusal && policy.has_guards)
    set_aside =
        keep_guards(verdict, undecided, find_guards(policy, destination, request), request, path, body);
  if (!verdict.refusal && request.upgrade == kWebSocket)
    verdict.refusal = keep_upgrading(verdict.rules, request);
  if (!verdict.refusal) keep_admitting(verdict, policy, destination, request, caller);
  if (verdict.wants != Wants::nothing) settle_wants(verdict, undecided);
  if (!verdict.refusal) {
    if (!verdict.is_observed() &&
        std::ranges::all_of(verdict.rules, [](const Rule* rule) { return rule->operation != nullptr; }))
      verdict.guards = verdict.rules;
    verdict.depends_on_method = request.method == "POST" && request.framing.has_body &&
                                depends_on_method(policy, destination, verdict, path);
    // They still say how the host is reached, and their budgets are charged.
    verdict.rules.insert(verdict.rules.end(), set_aside.begin(), set_aside.end());
    fill_route(verdict, destination);
  } else if (!verdict.need && verdict.wants == Wants::nothing) {
    if (verdict.refusal.reason != Reason::denied_by_rule)
      try_downloads(verdict, policy, destination, request, caller);
    if (verdict.refusal && std::ranges::any_of(caller.actors, &Actor::is_stranger)) note_stranger(verdict);
  }
  return verdict;
}

Verdict judge_rebuilt(const Policy& policy, const Rule& rule, const Destination& destination,
                      const Request& request, std::string_view presented) {
  const bool is_registry =
      std::ranges::any_of(rule.hosts, [&](const HostPattern& host) { return host.matches(destination); });
  PathJudge path(request.path());
  Verdict verdict = judge_destination(policy, is_registry ? policy.allow : policy.redirects, destination,
                                      denies_request(request, path));
  if (verdict.refusal.reason == Reason::denied_by_rule) return verdict;
  std::erase_if(verdict.rules, [&](const Rule* other) { return other != &rule && other->parent != &rule; });
  if (verdict.rules.empty()) {
    return {{Reason::host_not_allowed,
             "the registry sends this request to a host that its rule does not name",
             fmt::format("to allow that, add `redirects_to: [{}]` to the rule {}", destination.authority(),
                         rule.place)}};
  }
  fill_route(verdict, destination);
  verdict.rules = {&rule};
  const CredentialSpec* chosen = policy.credential(rule.credential.empty() ? presented : rule.credential);
  const bool fits = chosen != nullptr && !chosen->signs() && chosen->is_bound_to(destination) &&
                    destination.scheme == Scheme::https;
  verdict.adds = fits ? chosen : policy.only_credential_of(destination);
  return verdict;
}

}  // namespace outgate
