#pragma once

#include <string>

#include "base/file.hpp"
#include "base/handle.hpp"
#include "base/reason.hpp"
#include "net/task.hpp"
#include "session/session.hpp"

namespace outgate {

// Bytes that must be kept whole before they can be judged. They count against their session's budget for as
// long as they are held.
class HeldBytes : NonMovable {
 public:
  static constexpr size_t kMaxInSession = 512 * kMiB;

  // `what` starts the refusal, as in "its body".
  HeldBytes(Session& session, size_t largest, std::string_view what)
      : in_session_(session.budgets().held), largest_(largest), what_(what) {}
  ~HeldBytes() { in_session_ -= charged_; }

  Refusal check_size(uint64_t size) const;
  // The same, and it makes room for that many.
  Refusal expect(uint64_t size);
  Refusal add(std::string_view more);
  void clear();
  // Adds what `encoded` holds in that content coding: gzip, deflate or zstd.
  Task<Refusal> add_decoded(std::string coding, std::string_view encoded);

  std::string& bytes() { return bytes_; }

 private:
  size_t& in_session_;
  size_t largest_;
  std::string_view what_;
  std::string bytes_;
  size_t charged_ = 0;
};

}  // namespace outgate
