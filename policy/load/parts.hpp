// The readers of a policy's larger parts, one file each.
#pragma once

#include "policy/policy.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {

Rule read_rule(const Node& node, Effect effect);
// `[METHOD[,METHOD…] ][SCHEME://]HOST[:PORT][/PATH]`, or `KIND:TEXT`. Throws an Error that names the cause.
Rule parse_short_rule(std::string_view text, Effect effect, std::string location);
std::span<const RuleKind* const> rule_kinds();
CredentialSpec read_credential(const Node& node, bool has_sources);
VerifierSpec read_verifier(const Node& node, bool has_sources);

// The value of `unlisted`. Throws an Error.
bool parse_explains(std::string_view text);
// Keeps the hosts that a built-in list has gained from clashing with rules that were written for them before.
void yield_later_hosts(PolicyDraft& draft);

// What more than one of them reads.
SecretSource read_secret_source(const Node& node);
void reject_source(const Node* node);
// `none` lifts the limit. A key that is missing leaves `budget` as it is.
void read_budget(const Node* node, uint64_t (*parse)(std::string_view), Budget& budget);
std::vector<Cidr> read_ranges(const Node& node);
void check_account_name(const Node& node);
HostPattern parse_bound_host(std::string_view text);
std::string parse_pointer(std::string_view text);

}  // namespace outgate
