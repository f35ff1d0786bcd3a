#pragma once

#include "base/body_filter.hpp"
#include "identity/request_credentials.hpp"

namespace outgate {

struct Injected {
  Refusal refusal;
  size_t head_bytes = 0;    // That the sandbox chose: the target, and each field's name and value.
  Substitutions encodings;  // What a reply must not repeat, besides the secrets as they are.
  std::unique_ptr<BodyFilter> body_filter;  // Set if each chunk of the body must be signed.
};

// Gives an allowed request its real credentials: swaps each placeholder, drops unknown cookies and signs it
// again; or, if the decision adds a credential, drops all the client's own.
Injected inject_credentials(Request& request, std::string& body, const Destination& destination,
                            const RequestCredentials& credentials, const Decision& decision,
                            const Vault& vault);

Refusal revoked_credential(const std::string& name);

}  // namespace outgate
