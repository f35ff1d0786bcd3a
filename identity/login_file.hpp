// An OAuth login that a client keeps in a JSON file: reading it, the sandbox's copy, and writing new tokens.
#pragma once

#include <filesystem>

#include "base/json.hpp"
#include "policy/accounts.hpp"
#include "session/vault.hpp"

namespace outgate {

// What a token endpoint gives, or a file holds.
struct Tokens {
  Secret access, refresh, id;
  std::optional<WallTime> expires;
  std::string scope;

  SecretValue value() const;
};

class LoginFile {
 public:
  // Where the user's client keeps it.
  static std::filesystem::path path_of(const RenewalSpec& spec);
  // Whether there is a login there, or something that is meant to be one.
  static bool is_present(const RenewalSpec& spec);

  // Throws an Error that names the cause and the remedy.
  explicit LoginFile(const RenewalSpec& spec);

  static std::optional<LoginFile> read_if_whole(const RenewalSpec& spec);

  const Tokens& tokens() const { return tokens_; }
  // The file's own `client_id` or `client_secret`.
  std::string_view own(std::string_view key) const { return document_[key].view(); }
  // Empty if any placeholder will do for its access token.
  std::string placeholder() const;
  // The same file with no secret in it.
  std::string for_sandbox(const std::string& placeholder) const;
  // The same file with those tokens. It is for the host alone.
  Secret with(const Tokens& fresh) const;

 private:
  const LoginSpec* spec_;
  Json document_;
  Tokens tokens_;
};

// The `exp` of a token that is a JWT. The signature is not checked.
std::optional<WallTime> expiry_of(std::string_view token);

}  // namespace outgate
