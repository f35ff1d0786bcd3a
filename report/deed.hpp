// What a crossing did, or would have done, as a person would say it.
#pragma once

#include "report/scan.hpp"

namespace outgate {

// Those before `read` change something outside. `routine` is a step towards another deed, such as a
// handshake.
enum class Deed {
  push,
  pull_request,
  issue,
  tool_call,
  change,
  upload,
  connection,
  read,
  model,
  package,
  routine
};
inline constexpr size_t kListedDeeds = static_cast<size_t>(Deed::model);

std::string_view name_of(Deed deed);
Deed deed_of(const Attempt& attempt);
// `push agent/fix`, `open a pull request`, `call the tool search`, or else the request. It is printable
// ASCII.
std::string describe(Deed deed, const Crossing& crossing);
// The record's receiver; or else its repository, or its host.
std::string receiver_of(const Crossing& crossing);

// Empty unless it was refused when part of its body had left.
std::string cut_off_text(const Attempt& attempt);

}  // namespace outgate
