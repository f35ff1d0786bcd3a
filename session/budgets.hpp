#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "base/reason.hpp"
#include "policy/policy.hpp"

namespace outgate {

// What a session has used of its limits on what may leave. A session has one thread, and a charge is made
// before its bytes are handed on, so no limit is passed however many crossings are under way.
class Budgets {
 public:
  using Rules = std::span<const Rule* const>;

  // Whether that many more bytes fit the session's `upload` and that of each of the rules.
  Refusal check_upload(const Limits& limits, Rules rules, uint64_t bytes) const;
  void charge_upload(Rules rules, uint64_t bytes);
  // For bytes that were charged and then never left.
  void refund_upload(Rules rules, uint64_t bytes);

  // Charges a name that is about to be resolved, of which a wildcard left `chosen` bytes to the sandbox. A
  // name is charged once.
  Refusal charge_name(const Limits& limits, const HostName& name, size_t chosen);

  uint64_t uploaded() const { return uploaded_; }

  uint64_t memory = 0;  // See MemoryCharge.
  uint64_t held = 0;    // The part of that which is kept whole to be judged.

 private:
  uint64_t uploaded_ = 0;
  std::unordered_map<std::string, uint64_t> uploaded_by_rule_;
  std::unordered_set<std::string> names_;
  uint64_t name_bytes_ = 0;
};

}  // namespace outgate
