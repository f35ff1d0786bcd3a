// The parts of a policy that say whose a token is: the session's own credentials, and verifiers of other
// tokens.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "policy/catalog/provider.hpp"
#include "policy/match/host_pattern.hpp"

namespace outgate {

// Where a secret is read from. Loading a policy never reads it.
struct SecretSource {
  enum class Kind { env, file, command };
  Kind kind = Kind::env;
  std::vector<std::string> words;  // Variables, of which the first that is set counts; a path; or a command.
  std::string pointer;             // If set, the source gives JSON, and this is where the secret is in it.
  std::string named_in;            // The policy file, from which a relative path starts.
};

// An OAuth login that a client keeps in a JSON file.
struct LoginSpec {
  std::vector<std::string> files;  // The first counts whose variables are set.
  // JSON Pointers. Only `refresh` must be set.
  std::string access, refresh, id, expires, expires_ms, renewed, granted;
  std::vector<std::string> kept;             // The top keys that the sandbox gets; empty for all.
  std::vector<std::string> secret_siblings;  // In its folder.
  // What its client locks while it renews, in the same folder.
  std::string lock_folder, lock_file;
  std::string client_secret_sha256;  // If its client has a fixed one, which it sends.
  std::string variable;              // For a sandbox whose files are its runtime's.
  std::string how_to_log_in;
};

// How Outgate gets short-lived tokens from a longer-lived secret.
struct RenewalSpec {
  enum class Kind { login, oauth2, github_app, google_service_account };
  Kind kind = Kind::login;
  std::string named_in;
  Url url;  // Of the token endpoint, or of GitHub's API.
  bool url_is_given = true;
  std::vector<Cidr> addresses;
  std::optional<SecretSource> secret;  // The client's secret, or the private key.
  std::string client_id;               // Or the app's.
  std::string scope, audience, subject;
  bool sends_json = false;
  bool sends_secret_in_body = false;

  LoginSpec login;

  std::string installation_id;
  std::vector<std::string> repositories;  // `OWNER/NAME`
  std::string permissions;                // As JSON.
};

struct CredentialSpec {
  std::string name;
  std::string location;
  const Provider* provider = nullptr;
  std::vector<HostPattern> hosts;
  bool hosts_are_given = false;  // Else they are its provider's.
  bool hosts_are_known = false;  // Their wildcards are those of a built-in service.
  SecretSource from;
  std::optional<Duration> refresh;
  std::optional<RenewalSpec> renewal;  // Then `from` is empty.
  std::string passed_over;             // The variables that would have been taken first, had one been set.
  std::string env;          // Where the sandbox finds the placeholder. If empty, where the secret was.
  std::string placeholder;  // Empty: a random one.

  // The query parameter that its service reads it from on every path, if the policy says; empty for none.
  std::optional<std::string> parameter;

  // How Outgate adds it: in this header, which is also a slot on its hosts; or as this user's password; or
  // else as a bearer token.
  std::string header;
  std::optional<std::string> username;
  bool scheme_is_given = false;

  // With its provider's hosts and variables.
  static CredentialSpec of_provider(std::string name, std::string location, const Provider& provider);

  // Whether one of its hosts is not its provider's own.
  bool is_self_hosted() const;
  bool signs() const { return provider != nullptr && provider->signs; }
  const LoginSpec* login() const {
    return renewal && renewal->kind == RenewalSpec::Kind::login ? &renewal->login : nullptr;
  }
  // Whether its hosts include this host and port, under either scheme.
  bool is_bound_to(const Destination& destination) const;
};

struct VerifierSpec {
  enum class Kind { jwt, introspection, whoami };
  std::string name;
  std::string location;
  Kind kind = Kind::whoami;
  const Provider* provider = nullptr;  // If it is that provider's own.
  std::optional<Url> url;              // What is asked. For `jwt`, the key set, if it is not discovered.
  std::string account;                 // A JSON Pointer.
  std::vector<Cidr> addresses;

  std::string issuer;
  std::string audience;
  std::string key_set;  // As JSON, if it is given in the policy.
  std::string client_id;
  std::optional<SecretSource> client_secret;

  std::string digest;  // The same in a later policy, unless its settings differ.
};

}  // namespace outgate
