#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/secret.hpp"
#include "policy/policy.hpp"

namespace outgate {

using Secrets = std::map<std::string, Secret>;  // By the credential's name.

// A session's secrets and the placeholders that stand for them in the sandbox.
class Vault {
 public:
  struct Entry {
    std::string name;
    std::string placeholder;
    Secret secret;
  };

  // Throws an Error if a secret cannot be sent in a header, or a placeholder would give one away.
  Vault(const Policy& policy, const Secrets& secrets);

  const std::vector<Entry>& entries() const { return entries_; }

  // A secret that has no placeholder, such as a proxy's password. It is only kept out of sight.
  void guard(const Secret& secret);

  // Whether the text gives away one of the secrets.
  bool is_revealed_by(std::string_view text) const;
  // Takes the secrets and well-known tokens out of text that is about to be recorded or shown.
  std::string mask(std::string_view text) const;

  // Tells foreign credentials apart within this session. It is keyed, so that the log cannot be used to test
  // guesses of a weak password.
  std::string fingerprint(std::string_view token) const;

 private:
  std::vector<Entry> entries_;
  std::vector<Secret> guarded_;  // These, and every entry's.
  Secret fingerprint_key_;
};

}  // namespace outgate
