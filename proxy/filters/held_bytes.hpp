#pragma once

#include <string>

#include "base/file.hpp"
#include "base/handle.hpp"
#include "base/reason.hpp"
#include "net/task.hpp"
#include "session/memory_charge.hpp"

namespace outgate {

// Bytes that must be kept whole before they can be judged. Together they may take half of their
// session's memory.
class HeldBytes : NonMovable {
 public:
  // `what` starts the refusal, as in "its body".
  HeldBytes(Session& session, size_t largest, std::string_view what)
      : session_(session), memory_(session), largest_(largest), what_(what) {}
  ~HeldBytes() { session_.budgets().held -= charged_; }

  Refusal check_size(uint64_t size) const;
  // The same, and it makes room for that many.
  Refusal expect(uint64_t size);
  Refusal add(std::string_view more);
  void clear();
  // Adds what `encoded` holds in that content coding: gzip, deflate or zstd.
  Task<Refusal> add_decoded(std::string coding, std::string_view encoded);

  std::string& bytes() { return bytes_; }

 private:
  Session& session_;
  MemoryCharge memory_;
  size_t largest_;
  std::string_view what_;
  std::string bytes_;
  size_t charged_ = 0;
};

}  // namespace outgate
