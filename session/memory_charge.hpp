#pragma once

#include "session/session.hpp"

namespace outgate {

// A share of the session's `limits.memory`, for as long as this exists. Take it before the memory.
class MemoryCharge : NonMovable {
 public:
  explicit MemoryCharge(Session& session) : session_(session) {}
  ~MemoryCharge() { clear(); }

  Refusal add(uint64_t bytes) {
    uint64_t& used = session_.budgets().memory;
    if (used + bytes > session_.policy()->limits.memory) return refusal();
    used += bytes;
    charged_ += bytes;
    return {};
  }
  void clear() { session_.budgets().memory -= std::exchange(charged_, 0); }

 private:
  static Refusal refusal() {
    return {Reason::limit_exceeded,
            "it would take more memory than the session has left",
            "raise `limits.memory` in the policy",
            false,
            false,
            true};
  }

  Session& session_;
  uint64_t charged_ = 0;
};

}  // namespace outgate
