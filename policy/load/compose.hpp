// Follows includes, and unites what the files say.
#pragma once

#include "policy/load/inputs.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {

struct Composition {
  // Each name stands once. A profile's credentials are apart, since they yield to the user's own.
  std::vector<Node> providers, services, credentials, profile_credentials, verifiers, approvals;
  std::vector<Node> allow, ask, deny, forward;
  std::vector<Node> limits;  // The strictest of each.
  std::optional<Node> unlisted;
  std::vector<Node> scan;                // The strictest, if there is any.
  std::vector<Node> files, environment;  // One map for each file that has the key.
  std::string source;                    // Every text, for the hash.
};

// Throws an Error that names the file and line.
Composition compose(PolicyInputs& inputs, const HostFacts& host);

// The value of `secrets` under `scan`. Throws an Error.
SecretScan parse_secret_scan(std::string_view text);

// Sets the limit that the entry names, and gives a number that is lower if the limit is stricter.
uint64_t read_limit(const Node& entry, Limits& limits);

}  // namespace outgate
