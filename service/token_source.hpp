#pragma once

#include "identity/grants.hpp"
#include "net/tls.hpp"
#include "service/channel.hpp"

namespace outgate {

// What a keeper does for a login or a minted token. It alone decides when the token endpoint is asked, so
// neither a sandbox nor a worker can make that happen often.
class TokenSource : NonMovable {
 public:
  TokenSource(const CredentialSpec& credential, Secret lasting, Channel& worker,
              std::shared_ptr<TrustStore> roots);

  // Until the worker has gone.
  Task<> serve();

 private:
  Task<Envelope> answer(bool is_asked_for);
  Task<> try_to_renew();
  Task<> renew_login();
  Task<> mint();
  Task<LookupReply> call(TokenRequest request);
  bool take_up_file();
  void take(Tokens tokens);
  std::optional<Duration> remaining() const;
  bool is_valid() const {
    return !tokens_.access.empty() && remaining().value_or(Duration::max()) > Duration::zero();
  }
  bool is_due() const;
  bool may_renew_early();

  const RenewalSpec& spec_;
  Secret lasting_;
  Channel& worker_;
  TlsClient tls_;
  Tokens tokens_;
  Duration life_{};  // Of the token, from when it was first seen.
  std::string file_digest_;
  std::string installation_;
  Envelope failure_;  // Of the last try, if it failed.
  Duration pause_{};
  Instant next_try_;
  Instant early_renewals_from_;
};

}  // namespace outgate
