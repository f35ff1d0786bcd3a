// The readers of a policy's larger parts, one file each.
#pragma once

#include "policy/catalog/values.hpp"
#include "policy/policy.hpp"

namespace outgate {

Rule read_rule(const Node& node, Effect effect, const Definitions& known);
// `[METHOD[,METHOD…] ][SCHEME://]HOST[:PORT][/PATH]`, or `KIND:TEXT`. Throws an Error that names the cause.
Rule parse_short_rule(std::string_view text, Effect effect, std::string location, const Definitions& known);
std::span<const RuleKind* const> rule_kinds();
CredentialSpec read_credential(const Node& node, const Definitions& known, bool has_sources);
// Nothing unless `from` names a login or a way to mint tokens.
std::optional<RenewalSpec> read_renewal(const Node& from, const CredentialSpec& credential);
VerifierSpec read_verifier(const Node& node, bool has_sources);
// Each adds what one file has under `files` or `environment`.
void read_files(const Node& node, SandboxSpec& spec);
void read_environment(const Node& node, SandboxSpec& spec);
void add_file_rule(FileRule rule, SandboxSpec& spec);

// The value of `unlisted`. Throws an Error.
Unlisted parse_unlisted(std::string_view text);
void read_approval(const Node& entry, bool has_sources, ApprovalSpec& spec);
// Moves the ask rules to policies of their own.
void set_asking_apart(PolicyDraft& draft);
// Keeps the hosts that a built-in list has gained from clashing with rules that were written for them before.
void yield_later_hosts(PolicyDraft& draft);

// What more than one of them reads.
SecretSource read_secret_source(const Node& node);
void reject_source(const Node* node);
// `none` lifts the limit. A key that is missing leaves `budget` as it is.
void read_budget(const Node* node, uint64_t (*parse)(std::string_view), Budget& budget);
std::vector<Cidr> read_ranges(const Node& node);

}  // namespace outgate
