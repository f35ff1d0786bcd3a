// What a session refused, in words for people.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>

#include "audit/record.hpp"
#include "policy/policy.hpp"

namespace outgate {

struct Denial {
  uint64_t id = 0;
  std::string subject;  // What was tried. Printable.
  Refusal refusal;
  std::string rule;  // The narrowest short-form rule that would allow it, if one would.
};

// "POST api.test/v1/files", "the lookup of api.test", and so on. Printable.
std::string subject_of(const Crossing& crossing);
Denial explain(const Policy& policy, const Crossing& crossing);

// For the person who started Outgate: a line that tells of it, and any lines of advice.
std::string notice_of(const Denial& denial);

class Denials {
 public:
  void add(Denial denial, uint64_t count);

  // The latest, oldest first. Repeats of one denial are kept once.
  const std::deque<Denial>& recent() const { return recent_; }
  // Attempts that Outgate refused. Failures of an origin are listed, but not counted.
  uint64_t count() const { return count_; }

  std::function<void(const Denial&)> on_denial;

 private:
  static constexpr size_t kKept = 50;
  std::deque<Denial> recent_;
  uint64_t count_ = 0;
};

}  // namespace outgate
