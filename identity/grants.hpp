// The requests that get tokens, and how their answers are read. No I/O.
#pragma once

#include "base/error.hpp"
#include "identity/login_file.hpp"
#include "identity/lookups.hpp"

namespace outgate {

struct TokenRequest {
  Url url;
  std::string method = "POST";
  Secret authorization;
  std::string type;
  Secret body;
};

// The server will not take the secret. Trying again is of no use until the user has done something.
class Rejected : public Error {
 public:
  using Error::Error;
};

// Each of these throws an Error that names the cause, and holds no text of the server's.
// `secret` is the client's, or the private key.
void check_lasting_secret(const RenewalSpec& spec, const Secret& secret);
TokenRequest refresh_request(const RenewalSpec& spec, const LoginFile& file, const Secret& secret);
TokenRequest installation_request(const RenewalSpec& spec, const Secret& secret);
TokenRequest mint_request(const RenewalSpec& spec, const Secret& secret, std::string_view installation);

std::string read_installation(const LookupReply& reply);
Tokens read_tokens(const LookupReply& reply);

}  // namespace outgate
