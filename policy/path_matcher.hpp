#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policy/rule.hpp"

namespace outgate {

// Compares one request's path with rules. Its readings are worked out once, and only if a rule has paths.
class PathMatcher {
 public:
  enum class Match { never, sometimes, always };
  // Nothing if there are too many to judge.
  using Readings = std::optional<std::vector<std::string>>;

  explicit PathMatcher(std::string_view path) : path_(path) {}

  Match match(const Rule& rule);
  // As patterns of that effect are compared with them. A deny rule sees each in lower case, with a trailing
  // slash and without.
  const Readings& readings(Effect effect, bool encoded_slash = false);

 private:
  std::string_view path_;
  std::optional<Readings> all_;
  std::optional<Readings> keeping_slashes_;
  std::optional<Readings> folded_;
};

}  // namespace outgate
