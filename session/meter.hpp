#pragma once

#include "audit/record.hpp"

namespace outgate {

// Is shown what every session records.
class Meter {
 public:
  virtual ~Meter() = default;

  virtual void count(const Crossing& crossing) = 0;
  virtual void count(const Outcome& outcome) = 0;
  virtual void count_sessions(int change) = 0;
  virtual void count_lost(uint64_t records) = 0;
};

}  // namespace outgate
