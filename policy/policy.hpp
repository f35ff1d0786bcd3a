// A loaded policy. It never changes; a session that gets a new policy gets a new object.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "policy/accounts.hpp"
#include "policy/catalog/definitions.hpp"
#include "policy/rule_set.hpp"
#include "policy/sandbox_spec.hpp"

namespace outgate {

struct Limits {
  uint64_t connections = 4096;
  uint64_t token_lookups = 20;
  uint64_t memory = uint64_t{1} << 30;
  Budget upload;
  Budget wildcard_names = 64;
  Budget wildcard_bytes = 2048;
  Budget package_misses = 100;
  Budget denials;
  Budget audit = uint64_t{10} << 30;
  Duration idle = std::chrono::minutes(15);
};

// The sandbox's `localhost:port` is a tunnel to the host's loopback.
struct Forward {
  uint16_t port;
  Rule rule;

  // From `PORT[:HOST_PORT]`. Throws an Error that names the cause.
  static Forward parse(std::string_view text, std::string location);
};

// What becomes of a crossing that no rule is about. Of two, the earlier wins.
enum class Unlisted { deny, ask, explain };

// What becomes of a secret in what leaves. Of two, the later wins.
enum class SecretScan { none, report, refuse };
inline std::string_view name_of(SecretScan scan) {
  return scan == SecretScan::none ? "" : scan == SecretScan::report ? "report" : "refuse";
}

struct ApprovalSpec {
  Duration timeout = std::chrono::minutes(5);
  std::vector<std::string> notify;
  std::optional<VerifierSpec> decider;  // It is asked as a verifier is.

  // Whether the decider may be what listens there.
  bool is_deciders(const Destination& destination) const;
  bool is_deciders(const Endpoint& endpoint) const;
};

class Policy;
using PolicyPtr = std::shared_ptr<const Policy>;

// A policy's parts as they were read, before the checks that concern more than one of them.
struct PolicyDraft {
  std::vector<CredentialSpec> credentials;
  std::vector<VerifierSpec> verifiers;
  std::vector<Rule> allow;  // With the ask rules, until make_policy() sets them apart.
  std::vector<Rule> deny;
  Limits limits;
  std::vector<Rule> observing;
  std::string source;    // The text that it was read from, for the hash.
  std::string settings;  // All of that but the rules, and what the host has added.
  std::vector<Forward> forwards;
  Unlisted unlisted = Unlisted::deny;
  SecretScan scan = SecretScan::none;
  std::shared_ptr<Definitions> known = std::make_shared<Definitions>();
  SandboxSpec sandbox;
  ApprovalSpec approvals;
  PolicyPtr asked;
  PolicyPtr asked_unlisted;
};

class Policy {
 public:
  explicit Policy(PolicyDraft draft);

  const CredentialSpec* credential(std::string_view name) const;
  const VerifierSpec* verifier(std::string_view name) const;
  bool binds_credential_to(const Destination& destination) const;
  // Whether the secret may go there: over TLS, or in the clear if it says so and would not leave this
  // machine.
  bool may_send(const CredentialSpec& credential, const Destination& destination) const;
  // Null unless exactly one that Outgate can add is bound to it.
  const CredentialSpec* only_credential_of(const Destination& destination) const;

  std::vector<uint16_t> forwarded_ports() const;
  // The allow rules, and then the ask rules.
  std::vector<std::reference_wrapper<const Rule>> opening_rules() const;
  // The first condition of an allow rule for that host that passes the test. Null if there is none.
  const Condition* find_condition(const HostName& host, bool (*test)(const Condition&)) const;
  bool asks() const { return asked || asked_unlisted; }

  // What can be put to someone. Each is null, or a policy with the same credentials and deny rules. The first
  // allows what the ask rules do, and the second any host.
  const PolicyPtr asked;
  const PolicyPtr asked_unlisted;
  const RuleSet holding;  // See Rule::for_holding().
  const ApprovalSpec approvals;
  const std::shared_ptr<const Definitions> known;
  const SandboxSpec sandbox;
  const std::vector<CredentialSpec> credentials;
  const std::vector<VerifierSpec> verifiers;  // With the providers' own, where a rule names one.
  const RuleSet allow;
  const RuleSet redirects;  // From the `redirects_to` of allow rules.
  const RuleSet deny;
  const RuleSet observing;  // Under --observe, the rule for hosts that no other names.
  const std::vector<std::string_view> routine_hosts;  // That the clients of its services try, and do without.
  const bool has_guards;                              // Whether any rule has conditions.
  const bool reads_to_deny;                           // Whether any deny rule has.
  const std::vector<StandIn> stand_ins;               // Also one for each login's token URL.
  const std::vector<Forward> forwards;
  const bool explains_unlisted;
  const SecretScan scan;
  const Limits limits;
  const std::string sha256;
  const std::string settings_sha256;
};

}  // namespace outgate
