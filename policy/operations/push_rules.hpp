#pragma once

#include "base/reason.hpp"
#include "policy/match/glob.hpp"

namespace outgate {

class Node;

// A rule's `push` and `delete`.
struct PushRules {
  std::vector<Glob> refs;
  std::vector<Glob> spared;  // Those that `push` leaves out again, with `!`.
  bool may_delete = false;

  // Throws an Error that names the line.
  static PushRules read(const Node& rule);

  Refusal check_any() const;
  Refusal check(std::string_view ref, bool deletes) const;
  // For an ask rule: whether a server could take it for one of these.
  bool may_name(std::string_view ref) const;
};

}  // namespace outgate
