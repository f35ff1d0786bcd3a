#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "base/lru_cache.hpp"
#include "identity/issuer_keys.hpp"
#include "session/session.hpp"

namespace outgate {

// Finds out whose a token is, for one session. Findings are kept, failures too, and requests that present one
// token at the same time share one lookup. A lookup runs on its own, so one that is slow holds up only those
// requests.
class Verifiers : NonMovable {
 public:
  Verifiers(const Session& session, Fetch fetch) : session_(session), fetch_(std::move(fetch)) {}

  // `own` is the session's credential that the token belongs to, if any; `destination` is where its request
  // goes.
  Task<Proof> prove(const VerifierSpec& verifier, const Token& token, const CredentialSpec* own,
                    const Destination& destination);

  // Before the policy changes. Lookups under way end without a conclusion.
  void let_go_of_policy();

 private:
  struct Lookup {
    std::optional<Conclusion> conclusion;
    Instant expires;
    Event done;
  };
  using LookupPtr = std::shared_ptr<Lookup>;
  static constexpr size_t kKeptJwts = 256;

  LookupPtr* find_entry(const VerifierSpec& verifier, const std::string& key);
  Task<Conclusion> ask(const VerifierSpec& verifier, Token token, std::optional<Url> url);
  Task<> settle(LookupPtr lookup, Task<Conclusion> work);

  const Session& session_;
  Fetch fetch_;
  std::unordered_map<std::string, LookupPtr> sent_;  // Bounded by `limits.token_lookups`.
  LruCache<LookupPtr> checked_here_{kKeptJwts};
  std::map<const VerifierSpec*, IssuerKeys> issuers_;
  std::vector<std::weak_ptr<Lookup>> under_way_;
  JobSet lookups_;
};

}  // namespace outgate
