#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.hpp"
#include "policy/condition.hpp"
#include "policy/match/glob.hpp"
#include "policy/match/host_pattern.hpp"
#include "policy/packages/package_rule.hpp"

namespace outgate {

class GitAccess;
struct Service;

enum class Effect { allow, deny };

// The most that may be used of something; nothing if there is no limit.
using Budget = std::optional<uint64_t>;

enum class Tunnel { none, tls, tcp };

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
  Tunnel tunnel = Tunnel::none;

  Budget upload;
  std::string budget_key;  // The same in a later policy, if the rule is for the same requests.
  std::vector<Cidr> addresses;
  std::optional<Endpoint> to;

  std::shared_ptr<PackageRule> packages;
  std::shared_ptr<const Operation> operation;
  const Rule* parent = nullptr;  // If this is the rule for another's redirects.

  void set_packages(const Ecosystem& ecosystem);
  void add_public_registries();
  // Each throws an Error that names the cause.
  void set_service(std::string_view name, bool server_fetch);
  std::shared_ptr<GitAccess> set_git(std::string_view text);
  void add_registry(std::string_view text);
  void add_host(std::string_view text);
  void add_method(std::string_view text);
  void add_path(std::string_view text);
  void check_hosts() const;

  bool matches_method(std::string_view method) const;
  // `reading` is one of path_readings().
  bool matches_path(std::string_view reading) const;
  bool matches_query(std::string_view text) const;
  // The rule for the URLs at `redirects_to` that this one's replies hand out.
  Rule for_redirects() const;
  bool is(Operation::Kind kind) const { return operation && operation->kind == kind; }
  const Service* service() const;
  // Whether it is meant to be all that is possible on its hosts. Its `methods` and `paths` only say what it
  // overlaps.
  bool governs() const { return packages || is(Operation::Kind::git) || is(Operation::Kind::service); }
  // Whether Outgate adds a host's one credential to its requests unasked.
  bool implies_credential() const { return !as && (packages || is(Operation::Kind::git)); }
  bool is_whole_host() const { return methods.empty() && paths.empty(); }
};

// `[METHOD[,METHOD…] ][SCHEME://]HOST[:PORT][/PATH]`, `packages:NAME`, `service:NAME` or `git:HOST/REPO`.
// Throws an Error that names the cause.
Rule parse_short_rule(std::string_view text, Effect effect, std::string location);

}  // namespace outgate
