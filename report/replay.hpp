#pragma once

#include <string>

#include "policy/policy.hpp"
#include "report/scan.hpp"

namespace outgate {

struct Replayed {
  std::string text;
  uint64_t changes = 0;
  Scanned logs;
};

// Lists the attempts whose verdict the policy would change, and those of which it cannot tell.
Replayed replay(const Policy& policy, Scan order);

}  // namespace outgate
