// The questions that verifiers ask, and how their answers are read. No I/O.
#pragma once

#include <optional>
#include <string>

#include "base/http.hpp"
#include "base/secret.hpp"
#include "policy/policy.hpp"
#include "policy/principal.hpp"

namespace outgate {

// A token as a verifier is shown it.
struct Token {
  Secret text;         // Empty if there is nothing that could be verified.
  std::string header;  // The header that it came in, unless that is Authorization.
  Secret basic;        // The Basic pair that it came in, in Base64, if it did.
};

// A request of Outgate's own.
struct LookupRequest {
  const VerifierSpec* verifier = nullptr;
  Destination destination;
  Request request;
  std::string body;
  Secret token;            // The one that it asks about, if any.
  size_t head_bytes = 0;   // That the sandbox chose.
  std::string credential;  // The session's own that it carries, if any.
  bool is_to_decider = false;

  void post(std::string_view type, std::string content);
};

struct LookupReply {
  int status = 0;  // Zero if there was none.
  Fields fields;
  std::string body;
};

// What an answer shows, and for how long that may be believed.
struct Conclusion {
  Proof::State state = Proof::State::unavailable;
  std::string account;
  Duration lifetime = std::chrono::seconds(5);

  static constexpr Duration kMaxLifetime = std::chrono::minutes(5);
  static Conclusion disproved() { return {Proof::State::disproved, "", std::chrono::minutes(1)}; }
  // Disproved if the account is not a name.
  static Conclusion proved(std::string account, Duration lifetime);
};

LookupRequest plain_lookup(const VerifierSpec& verifier, const Url& url);

// Where a token on its way to `destination` is asked about. A self-hosted edition of a provider is asked
// itself.
Url verifier_url(const VerifierSpec& verifier, const Policy& policy, const Destination& destination);

LookupRequest whoami_lookup(const VerifierSpec& verifier, const Url& url, const Token& token);
Conclusion read_whoami(const VerifierSpec& verifier, const LookupReply& answer);

// RFC 7662.
LookupRequest introspection_lookup(const VerifierSpec& verifier, const Secret& client_secret,
                                   const Token& token);
Conclusion read_introspection(const VerifierSpec& verifier, const LookupReply& answer, WallTime now);

}  // namespace outgate
