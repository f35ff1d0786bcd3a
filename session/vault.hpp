#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/secret.hpp"
#include "policy/policy.hpp"

namespace outgate {

// What a source gave.
struct SecretValue {
  Secret secret;
  std::string variable;  // The one that it was found in, if any.
  // Only for a credential that signs.
  std::string key_id;
  Secret session_token;
  // Only for one that is renewed. Half of each longer-lived secret: enough to spoil an echo, and of no use to
  // whoever takes over the process that holds it.
  std::vector<Secret> fragments;
  std::string placeholder;  // If its client needs one of a certain form.

  void add_fragment(std::string_view whole);
  // Throws an Error if it is empty, or could not stand in a header.
  void check() const;
};

struct Secrets {
  std::map<std::string, SecretValue> credentials;
  std::map<std::string, Secret> verifiers;  // Their client secrets.
  std::map<std::string, Secret> lasting;    // From which tokens are got. A worker is never given these.
};

// Text that the sandbox must not see, and what it sees instead.
struct Substitution {
  Secret real;
  std::string shown;
};
using Substitutions = std::vector<Substitution>;

// A session's secrets and the placeholders that stand for them in the sandbox.
class Vault {
 public:
  struct Entry {
    std::string name;
    SecretValue value;
    std::string placeholder;  // For a credential that signs, it stands for the key's id,
    std::string signing_key;  // and this for the key.
    std::vector<SecretValue> earlier;
    bool is_renewed = false;
    bool is_retired = false;  // The policy has it no longer. Its secrets stay hidden.

    bool is_revoked() const { return value.secret.empty(); }
  };

  // A shorter secret turns up inside ordinary text by chance, so it is not searched for.
  static constexpr size_t kShortestRecognisable = 6;

  // Throws an Error if a placeholder would give a secret away.
  Vault(const Policy& policy, const Secrets& secrets);

  // Takes on a policy's credentials, and any secrets that come with it. Throws an Error before it changes
  // anything.
  void adopt(const Policy& policy, const Secrets& secrets);

  const std::vector<Entry>& entries() const { return entries_; }
  const Entry& entry(std::string_view name) const;
  const Secret& client_secret(const std::string& verifier) const { return client_secrets_.at(verifier); }

  // The placeholder stays the same, and the last few values stay hidden. False if that is its value already.
  bool replace(std::string_view name, const SecretValue& value);
  // A secret that has no placeholder, such as a proxy's password. It is only kept out of sight.
  void guard(const Secret& secret);
  // From now on the secrets are also looked for in Base64 and with percent escapes, since one has left like
  // that.
  void expect_other_encodings();
  // Every secret. Each change makes a new list.
  const std::shared_ptr<const Substitutions>& substitutions() const { return substitutions_; }

  // Whether the text gives away one of the secrets.
  bool is_revealed_by(std::string_view text) const;
  // Takes the secrets and well-known tokens out of text that is about to be recorded or shown.
  std::string mask(std::string_view text) const;

  // Tells foreign credentials apart within this session. It is keyed, so that the log cannot be used to test
  // guesses of a weak password.
  std::string fingerprint(std::string_view token) const;

 private:
  void list_substitutions();

  std::vector<Entry> entries_;
  std::map<std::string, Secret> client_secrets_;
  std::vector<Secret> guarded_;
  std::shared_ptr<const Substitutions> substitutions_;
  bool has_other_encodings_ = false;
  Secret fingerprint_key_;
};

// What stands for a login's refresh token, beside that placeholder for its access token.
std::string refresh_placeholder_for(std::string_view placeholder);

}  // namespace outgate
