#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace re2 {
class RE2;
}

namespace outgate {

// A pattern in which `*` matches any text without the separator, and `**` any text at all.
// Matching takes time proportional to the text's length.
class Glob {
 public:
  static constexpr char kNoSeparator = '\0';
  static constexpr char kListSeparators = ',';  // Also whatever else parts addresses, or a URL.

  Glob(std::string pattern, char separator);

  bool matches(std::string_view text) const;
  const std::string& text() const { return pattern_; }
  bool is_literal() const { return literal_ == pattern_.size(); }

  // What comes before the first star.
  std::string_view prefix() const { return std::string_view(pattern_).substr(0, literal_); }

  Glob folded() const;  // In lower case.

  bool operator==(const Glob& other) const {
    return pattern_ == other.pattern_ && separator_ == other.separator_;
  }

  // False only if no text can match both.
  bool may_overlap(const Glob& other) const;
  // True only if every text that matches `other` matches this.
  bool covers(const Glob& other) const;

 private:
  std::string_view suffix() const;

  std::string pattern_;
  size_t literal_;  // Length of the part before the first star.
  char separator_;
  mutable std::shared_ptr<const re2::RE2> rest_;  // For what follows that part. Most patterns never need it.
};

inline bool any_matches(const std::vector<Glob>& patterns, std::string_view text) {
  return std::ranges::any_of(patterns, [&](const Glob& pattern) { return pattern.matches(text); });
}

}  // namespace outgate
