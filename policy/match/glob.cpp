#include "policy/match/glob.hpp"

#include <re2/re2.h>

#include "base/text.hpp"

namespace outgate {

Glob::Glob(std::string pattern, char separator)
    : pattern_(std::move(pattern)),
      literal_(std::min(pattern_.find('*'), pattern_.size())),
      separator_(separator) {}

bool Glob::matches(std::string_view text) const {
  if (!text.starts_with(prefix()) || !text.ends_with(suffix())) return false;
  text.remove_prefix(literal_);
  const std::string_view pattern = pattern_;
  if (is_literal()) return text.empty();
  if (pattern.substr(literal_) == "**") return true;

  if (!rest_) {
    std::string expression;
    for (size_t at = literal_; at < pattern.size(); ++at) {
      if (pattern[at] != '*') {
        expression += RE2::QuoteMeta({&pattern[at], 1});
      } else if (at > 0 && pattern.substr(at - 1, 4) == "/**/") {
        expression += "(?:.*/)?";  // Any number of whole segments, which includes none.
        at += 2;
      } else {
        const bool spans = separator_ == kNoSeparator || pattern.substr(at, 2) == "**";
        expression += spans                           ? ".*"
                      : separator_ == kListSeparators ? R"([^,;<>"()@:/\\?#\x00-\x20]*)"
                                                      : std::string("[^") + separator_ + "]*";
      }
    }
    RE2::Options options(RE2::Latin1);
    options.set_dot_nl(true);
    options.set_log_errors(false);
    options.set_max_mem(static_cast<int64_t>(256 * (expression.size() + 1024)));
    rest_ = std::make_shared<const RE2>(expression, options);
  }
  // Neither answer would be safe for both an allow rule and a deny rule.
  if (!rest_->ok()) throw std::runtime_error("a pattern is too long to be matched");
  return RE2::FullMatch({text.data(), text.size()}, *rest_);
}

Glob Glob::folded() const { return {lower(pattern_), separator_}; }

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
