#pragma once

#include <optional>

#include "http/peer.hpp"
#include "policy/condition.hpp"
#include "proxy/filters/held_bytes.hpp"
#include "proxy/pipeline/context.hpp"

namespace outgate {

// A request's body, for the few requests that cannot be judged or signed without it.
class HeldBody : NonMovable {
 public:
  static constexpr size_t kMaxSize = 64 * kMiB;

  explicit HeldBody(Context& context)
      : context_(context),
        bytes_(context.session, kMaxSize, "its body"),
        decoded_(context.session, kMaxSize, "its body") {}

  // Reads as much as is wanted, if it has not been read already.
  Task<Refusal> read(Client& client, Request& request, Wants wants);
  // Takes what has come of it, without waiting.
  Refusal read_at_hand(Client& client);
  bool is_whole() const { return whole_; }
  // As it came, and as it will leave.
  std::string& bytes() { return bytes_.bytes(); }
  Chunk chunk() { return {bytes(), whole_ ? Chunk::State::last : Chunk::State::more}; }

  // Reads it for a verdict. After that, body() is not null.
  Task<Refusal> decode(Client& client, Request& request, Wants wants);
  const Body* body() const { return body_ ? &*body_ : nullptr; }
  // Its parsed form is large, and is needed again only if the policy changes.
  void forget_parse();

 private:
  Refusal add(const Chunk& chunk);

  Context& context_;
  HeldBytes bytes_;
  HeldBytes decoded_;
  std::optional<Body> body_;
  bool whole_ = false;
};

// Reads the rest of a request's body and drops it, for a client that would not hear a reply before it has
// sent all.
Task<> discard_body(Context& context, Client& client);

}  // namespace outgate
