// Puts secrets into a request's head.
//
// The search for credentials (slots.hpp) is liberal, since it must see whatever any server might. This code
// is the opposite: it reads the request for itself, and takes a placeholder only where it is the whole value
// of something that the service reads as a credential. It takes nothing from that search, and `./dev lint`
// checks that it does not include it. Of a body it can only remove a field.
#pragma once

#include <string>
#include <vector>

#include "identity/credential_names.hpp"
#include "policy/principal.hpp"
#include "session/vault.hpp"

namespace outgate {

class SecretWriter {
 public:
  // `body` is the whole of it, or empty.
  SecretWriter(const Request& request, std::string_view body, const Destination& destination,
               const Policy& policy, const Vault& vault, Providers providers);

  // Whether write() deals with a placeholder that stands there.
  bool covers(RequestPart part, size_t field, size_t offset) const;
  // Whether one stands under a name that is only commonly a credential's, at a service that Outgate does not
  // know.
  bool has_guessed() const;

  // For the same request, once it has been allowed for `caller`. Gives the spellings in which secrets now
  // stand in it, where that is not as they are.
  Substitutions write(Request& request, std::string& body, const Principals& who) const;

 private:
  struct Edit {
    RequestPart part;
    size_t field;
    size_t offset;
    size_t length;
    std::vector<const Vault::Entry*> credentials;
    Secret text;                // What stands there afterwards.
    std::string_view moves_to;  // The header that gets the secret instead, if any.
    bool is_encoded = false;
    bool is_guess = false;
  };
  class Reader;

  std::vector<Edit> edits_;  // In the order in which they stand.
};

// Adds a credential in its own scheme. `prefers_basic` is for servers that take a token only as a password.
Substitutions add_credential(Request& request, const CredentialSpec& spec, const Vault& vault,
                             bool prefers_basic);

}  // namespace outgate
