#pragma once

#include <cstdint>

#include "base/clock.hpp"
#include "base/handle.hpp"

namespace outgate {

// On stderr, if that is a terminal, and once the work has taken a noticeable time.
class ProgressBar : NonMovable {
 public:
  ~ProgressBar();
  void show(uint64_t done, uint64_t total);

 private:
  Instant next_ = steady_now() + std::chrono::milliseconds(200);
  bool is_shown_ = false;
};

}  // namespace outgate
