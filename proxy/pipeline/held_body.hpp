#pragma once

#include "http/peer.hpp"
#include "policy/condition.hpp"
#include "proxy/filters/held_bytes.hpp"

namespace outgate {

// A request's body, for the few requests that cannot be judged or signed without it.
class HeldBody : NonMovable {
 public:
  static constexpr size_t kMaxSize = 64 * kMiB;

  HeldBody(Session& session, Client& client, Request& request, Facts& facts)
      : session_(session),
        facts_(facts),
        client_(client),
        request_(request),
        bytes_(session, kMaxSize, "its body"),
        decoded_(session, kMaxSize, "its body") {}

  // Reads all of it, or as much as `reader` wants, if that has not been read already.
  Task<Refusal> read(const Condition* reader = nullptr);
  // Takes what has come of it, without waiting.
  Refusal read_at_hand() { return whole_ ? Refusal() : add(client_.take()); }
  bool is_whole() const { return whole_; }
  // As it came, and as it will leave.
  std::string& bytes() { return bytes_.bytes(); }
  Chunk chunk() { return {bytes(), whole_ ? Chunk::State::last : Chunk::State::more}; }

  // Reads it for a decision. After that, body() is not null.
  Task<Refusal> decode(const Condition* reader);
  const Body* body() const { return body_ ? &*body_ : nullptr; }
  // Parses it in another thread if that would keep the session's other streams waiting.
  Task<> parse_if_large();
  // Its parsed form is large, and is needed again only if the policy changes.
  void forget_parse();
  // Remembers that it has satisfied these rules. True if that is all that they will want to know of it.
  bool note_verdict(const std::vector<const Rule*>& rules);
  // Frees it. From now on body() has that verdict, and no bytes.
  void release();
  // Reads the rest and drops it, for a client that would not hear a reply before it has sent all.
  Task<> discard_rest();

 private:
  Refusal add(const Chunk& chunk);
  std::string& plain() { return decoded_.bytes().empty() ? bytes() : decoded_.bytes(); }

  Session& session_;
  Facts& facts_;
  Client& client_;
  Request& request_;
  HeldBytes bytes_;
  HeldBytes decoded_;
  std::optional<Body> body_;
  Conditions satisfied_;
  bool whole_ = false;
};

}  // namespace outgate
