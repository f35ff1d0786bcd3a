#pragma once

#include "identity/issuer_keys.hpp"
#include "session/session.hpp"

namespace outgate {

// Puts a rule's questions to a service, for one session, and keeps the answers for a while.
class Inquiries : NonMovable {
 public:
  Inquiries(const Session& session, Fetch fetch) : session_(session), fetch_(std::move(fetch)) {}

  struct Asker {
    const Rule& rule;
    const Destination& destination;
    std::string credential;  // Its name, if `token` is one of the session's.
    Secret token;
  };
  // Empty if the service did not say. Nothing if the session has asked too much of late.
  Task<std::optional<std::string>> ask(const Inquiry& inquiry, const Asker& asker);

 private:
  struct Answer {
    std::string text;
    Instant expires;
  };
  static constexpr size_t kMaxInLifetime = 500;

  const Session& session_;
  Fetch fetch_;
  LruCache<Answer> answers_{2 * kMaxInLifetime};
  Instant counted_since_;
  size_t count_ = 0;
};

}  // namespace outgate
