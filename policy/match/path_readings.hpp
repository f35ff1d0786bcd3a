// Servers disagree about what a path means: whether `%2f` and `\` separate segments, whether `;` starts
// parameters, whether `//` and dot segments collapse, and in what order. Outgate forwards the path unchanged,
// so it judges every reading that these choices can produce.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/match/glob.hpp"

namespace outgate {

// The spelling in which paths and patterns are compared: escapes are decoded, except that an encoded slash,
// a percent sign and a star are always written `%2F`, `%25` and `%2A`.
std::string comparable_path(std::string_view path);

// With slashes merged and dot segments resolved.
std::string tidy_path(std::string_view path);

// Every plausible reading in that spelling, the literal one first. With `encoded_slash`, `%2f` never
// separates segments. Nothing if there are too many to judge.
std::optional<std::vector<std::string>> path_readings(std::string_view path, bool encoded_slash);

bool all_readings_match(const std::vector<Glob>& patterns, std::string_view path, bool encoded_slash = false);

// Every path that a forgiving router could take this one for: each reading in lower case, without a trailing
// slash, and with and without a suffix such as `.json`. If there are too many readings, it could be any.
class LoosePath {
 public:
  explicit LoosePath(std::string_view path);

  template <typename Test>
  bool any_of(Test test) const {
    return readings_.empty() || std::ranges::any_of(readings_, test);
  }
  bool matches(const std::vector<Glob>& patterns) const;

 private:
  std::vector<std::string> readings_;
};

}  // namespace outgate
