// The pipeline's side of tokens that are renewed. The secrets that earn them stay in another process.
#pragma once

#include "proxy/pipeline/context.hpp"

namespace outgate {

class Renewals {
 public:
  struct Renewed {
    Refusal refusal;
    Duration life{};
    std::string scope;
  };

  virtual ~Renewals() = default;
  // Gets a new token for the credential if one is due. There is a refusal only if it has no valid one.
  virtual Task<Refusal> make_fresh(std::string credential) = 0;
  // For a login's own client. `client_secret` is what that sent; it is used only if its hash is known.
  virtual Task<Renewed> renew(std::string credential, std::string client_secret) = 0;
};

struct TokenCall {
  std::string method;
  Url url;
  // Makes the request over that connection, which has no TLS yet, and fills in the outcome.
  std::function<Task<Refusal>(Fd socket, Outcome& outcome)> make;
};

// Records a request for a token, and dials for it. Gives the refusal or failure, if there is one.
Task<Refusal> lend_connection(Context& context, const CredentialSpec& credential, const TokenCall& call);

}  // namespace outgate
