#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "policy/match/glob.hpp"

namespace outgate {

struct Tail {
  std::vector<std::string> files;
  std::vector<std::string> sessions;
  std::optional<std::string> decision;
  std::vector<std::string> kinds;
  std::vector<Glob> hosts;
  size_t earlier_lines = 0;
  bool follows = true;
  bool has_colour = false;
};

// Prints on stdout until every log has ended, which a file that it follows never does.
void tail(const Tail& order);

}  // namespace outgate
