// A loaded policy. It never changes; a session that gets a new policy gets a new object.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "policy/rule_set.hpp"

namespace outgate {

// Where a secret is read from. Loading a policy never reads it.
struct SecretSource {
  enum class Kind { env, file, command };
  Kind kind = Kind::env;
  std::vector<std::string> words;  // The variable, the path, or the command with its arguments.
};

struct CredentialSpec {
  std::string name;
  std::string place;
  std::vector<HostPattern> hosts;
  SecretSource from;
  std::string env;          // Where the sandbox finds the placeholder; may be empty.
  std::string header;       // A further slot on its own hosts; may be empty.
  std::string placeholder;  // Empty: a random one.

  // Whether its hosts include this host and port, under either scheme.
  bool is_bound_to(const Destination& destination) const;
};

struct Limits {
  uint64_t connections = 4096;
  Duration idle = std::chrono::minutes(15);
};

// A policy's parts as they were read, before the checks that concern more than one of them.
struct PolicyDraft {
  std::vector<CredentialSpec> credentials;
  std::vector<Rule> allow;
  std::vector<Rule> deny;
  Limits limits;
  std::string source;  // The text that it was read from, for the hash.

  // Adds the rule of an --allow or --deny flag.
  void add_flag(Effect effect, std::string_view text);
};

class Policy {
 public:
  // Throws an Error if rules contradict each other or can have no effect.
  explicit Policy(PolicyDraft draft);

  const CredentialSpec* credential(std::string_view name) const;

  const std::vector<CredentialSpec> credentials;
  const RuleSet allow;
  const RuleSet deny;
  const Limits limits;
  const std::string sha256;
};

using PolicyPtr = std::shared_ptr<const Policy>;

}  // namespace outgate
