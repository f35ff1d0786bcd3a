#pragma once

#include <functional>

#include "identity/jwt.hpp"
#include "identity/lookups.hpp"
#include "net/job.hpp"

namespace outgate {

// Asks a question, on the record. It ends within a time limit.
using Fetch = std::function<Task<LookupReply>(LookupRequest)>;

// One `jwt` verifier, and the keys that it has. Nothing of a token is ever sent.
class IssuerKeys : NonMovable {
 public:
  IssuerKeys(const VerifierSpec& verifier, const Fetch& fetch);

  Task<Conclusion> verify(Secret token);

 private:
  bool is_fresh() const;
  Task<> refresh();
  Task<std::optional<Url>> discover();

  const VerifierSpec& verifier_;
  const Fetch& fetch_;
  KeySet keys_;
  std::optional<Instant> fetched_;
  Instant paid_until_;  // Each fetch moves this on; it may run only so far ahead of the clock.
  bool last_failed_ = false;
  Event refreshed_;
  std::optional<Job> refreshing_;
};

}  // namespace outgate
