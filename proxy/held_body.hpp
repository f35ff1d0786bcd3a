#pragma once

#include <string>

#include "proxy/context.hpp"
#include "proxy/held_bytes.hpp"
#include "proxy/peer.hpp"

namespace outgate {

// A request's whole body, for the few requests that cannot be judged or signed without it. It counts against
// the session's budget for as long as it is held.
class HeldBody : Pinned {
 public:
  static constexpr size_t kLargest = 32 * kMiB;

  explicit HeldBody(Context& context) : context_(context), bytes_(context.held_bytes, kLargest, "its body") {}

  Task<Refusal> read(Client& client, Request& request);
  bool is_held() const { return held_; }
  std::string& bytes() { return bytes_.bytes(); }

 private:
  Context& context_;
  HeldBytes bytes_;
  bool held_ = false;
};

}  // namespace outgate
