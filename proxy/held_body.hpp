#pragma once

#include <string>

#include "proxy/context.hpp"
#include "proxy/peer.hpp"

namespace outgate {

// A request's whole body, for the few requests that cannot be judged or signed without it. It counts against
// the session's budget for as long as it is held.
class HeldBody : Pinned {
 public:
  explicit HeldBody(Context& context) : context_(context) {}
  ~HeldBody() { context_.held_bytes -= charged_; }

  Task<Refusal> read(Client& client, Request& request);

  bool is_held() const { return held_; }
  std::string& bytes() { return bytes_; }

 private:
  Refusal add(std::string_view more);

  Context& context_;
  std::string bytes_;
  size_t charged_ = 0;
  bool held_ = false;
};

}  // namespace outgate
