#pragma once

#include <map>

#include "base/address.hpp"
#include "policy/condition.hpp"
#include "policy/match/host_pattern.hpp"

namespace outgate {

class Definitions;

enum class Effect { allow, deny };

// The most that may be used of something; nothing if there is no limit.
using Budget = std::optional<uint64_t>;

struct AccountPattern {
  std::string verifier;
  Glob account;

  bool operator==(const AccountPattern&) const = default;
};

// Where a reply hands out a token.
struct Issue {
  Glob path;
  std::string pointer;
  std::vector<HostPattern> hosts;  // Where the token may be used. Empty: where it came from.
};

// Who may act: a rule's `as`.
struct PrincipalPattern {
  bool anonymous = false;
  bool anyone = false;
  std::vector<std::string> credentials;
  std::vector<AccountPattern> accounts;

  bool operator==(const PrincipalPattern&) const = default;
};

struct Rule {
  Effect effect = Effect::allow;
  std::string location;  // `FILE:LINE`, or the flag that gave it. Messages and records name a rule by this.

  const Definitions* known = nullptr;  // What it may name. The policy keeps that.
  size_t digest = 0;  // Of its text, so that a later policy can tell whether it has the same rule.
  std::vector<HostPattern> hosts;
  std::vector<std::string> methods;  // Empty: the default.
  std::vector<Glob> paths;           // Empty: any. In a deny rule, lower case with no trailing slash.
  std::optional<std::map<std::string, Glob>> query;
  bool encoded_slash = false;
  bool unsafe_wildcard = false;
  std::optional<PrincipalPattern> as;
  std::string credential;  // That Outgate adds; may be empty.
  std::vector<HostPattern> redirects_to;
  std::vector<Issue> issues;
  bool websocket = false;
  bool is_quiet = false;  // What this deny rule refuses is routine.
  Tunnel tunnel = Tunnel::none;

  Budget upload;
  std::string budget_key;  // The same in a later policy, if the rule is for the same requests.
  std::vector<Cidr> addresses;
  std::optional<Endpoint> to;

  Conditions conditions;
  // What was written as one rule may be several, where its hosts are read in different ways. These get the
  // rule's other keys, and then stand after it in the policy.
  std::vector<Rule> parts;
  bool is_part = false;
  const Rule* parent = nullptr;  // If this is the rule for another's redirects.
  bool is_observer = false;      // It is that of --observe, or of `unlisted: ask`.
  bool asks = false;             // It stands under `ask`.

  // Each throws an Error that names the cause.
  void add_host(std::string_view text);
  void add_method(std::string_view text);
  void add_path(std::string_view text);
  void check_hosts() const;

  bool matches_method(std::string_view method) const;

  bool matches_query(std::string_view text) const;
  // The rule for the URLs at `redirects_to` that this one's replies hand out.
  Rule for_redirects() const;
  // An ask rule as it is matched against what others allow: as widely as a deny rule would be.
  Rule for_holding() const;
  // False only if none of its paths can be one of those, in any letter case. None stands for all.
  bool may_share_path(const std::vector<Glob>& others) const;

  // Whether the kind of one of its conditions passes the test, which may be a member of RuleKind.
  template <typename Test>
  bool has_kind(Test test) const {
    return std::ranges::any_of(conditions, [&](const auto& one) { return !!std::invoke(test, one->kind); });
  }
  // Whether it has a condition of every kind that the other has.
  bool has_kinds_of(const Rule& other) const {
    return !other.has_kind(
        [&](const RuleKind& kind) { return !has_kind([&](const RuleKind& own) { return &own == &kind; }); });
  }
  // For code that belongs to one kind.
  template <typename Type>
  const Type* find() const {
    return conditions.empty() ? nullptr : dynamic_cast<const Type*>(conditions.front().get());
  }
  // Whether it is meant to be all that is possible on its hosts. Its `methods` and `paths` only say what it
  // overlaps.
  bool governs() const {
    return has_kind([](const RuleKind& kind) { return !kind.own_keys.empty(); });
  }
  bool implies_credential() const { return !as && has_kind(&RuleKind::implies_credential); }
  bool is_whole_host() const { return methods.empty() && paths.empty() && conditions.empty(); }
};

// For built-in lists, which are separated by spaces.
void add_secure_hosts(std::string_view list, std::vector<HostPattern>& hosts);

}  // namespace outgate
