#pragma once

#include <string>

#include "policy/evaluate/evaluate.hpp"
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

// What a policy would say of a recorded attempt. A record has no query, header or body, so it cannot always
// tell.
struct Rejudged {
  Refusal refusal;
  std::string_view depends_on;  // Empty if it can tell.

  bool is_refused() const { return refusal && depends_on.empty(); }
};

// Nothing if no rule has a say in it: a packet, a request of Outgate's own, or one that could not be read.
std::optional<Rejudged> rejudge(const Policy& policy, const Attempt& attempt);

}  // namespace outgate
