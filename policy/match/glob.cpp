#include "policy/match/glob.hpp"

#include <algorithm>
#include <vector>

namespace outgate {

Glob::Glob(std::string pattern, char separator)
    : pattern_(std::move(pattern)),
      literal_(std::min(pattern_.find('*'), pattern_.size())),
      separator_(separator) {}

bool Glob::matches(std::string_view text) const {
  if (!text.starts_with(prefix())) return false;
  text.remove_prefix(literal_);
  const std::string_view pattern = pattern_;
  if (is_literal()) return text.empty();
  if (pattern.substr(literal_) == "**") return true;

  // reached[n]: the pattern so far can match the first n characters.
  std::vector<char> reached(text.size() + 1, 0);
  reached[0] = 1;
  for (size_t at = literal_; at < pattern.size(); ++at) {
    if (pattern[at] != '*') {
      for (size_t n = text.size(); n > 0; --n) {
        reached[n] = static_cast<char>(reached[n - 1] != 0 && text[n - 1] == pattern[at]);
      }
      reached[0] = 0;
    } else if (at > 0 && pattern.substr(at - 1, 4) == "/**/") {
      // Any number of whole segments, which includes none.
      bool open = false;
      for (size_t n = 1; n <= text.size(); ++n) {
        open = open || reached[n - 1] != 0;
        if (open && text[n - 1] == '/') reached[n] = 1;
      }
      at += 2;
    } else {
      const bool spans = separator_ == kNoSeparator || pattern.substr(at, 2) == "**";
      for (size_t n = 1; n <= text.size(); ++n) {
        if (reached[n - 1] != 0 && (spans || text[n - 1] != separator_)) reached[n] = 1;
      }
    }
  }
  return reached.back() != 0;
}

std::string_view Glob::suffix() const { return std::string_view(pattern_).substr(pattern_.rfind('*') + 1); }

bool Glob::may_overlap(const Glob& other) const {
  if (is_literal()) return other.matches(pattern_);
  if (other.is_literal()) return matches(other.pattern_);
  return (prefix().starts_with(other.prefix()) || other.prefix().starts_with(prefix())) &&
         (suffix().ends_with(other.suffix()) || other.suffix().ends_with(suffix()));
}

bool Glob::covers(const Glob& other) const {
  if (pattern_ == other.pattern_) return true;
  if (other.is_literal()) return matches(other.pattern_);
  return pattern_.substr(literal_) == "**" && other.prefix().starts_with(prefix());
}

}  // namespace outgate
