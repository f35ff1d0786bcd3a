// ASCII text helpers. None of them depends on the locale.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace outgate {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_alphanumeric(char c) { return is_digit(c) || is_letter(c); }
constexpr bool is_visible(char c) { return c > ' ' && c < 0x7f; }
constexpr bool is_control(char c) { return (c >= 0 && c < ' ') || c == 0x7f; }
constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c; }

std::string lower(std::string_view text);
std::string upper(std::string_view text);

inline bool equals_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, to_lower, to_lower);
}
bool contains_ignoring_case(std::string_view text, std::string_view part);
inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

template <typename Range, typename Value>
bool is_one_of(const Value& value, const Range& range) {
  return std::ranges::find(range, value) != std::ranges::end(range);
}

template <typename T>
void add_once(std::vector<T>& list, const T& value) {
  if (!is_one_of(value, list)) list.push_back(value);
}

// `words` and `endings` are separated by spaces. take_ending() gives the one that it took off, if any.
bool is_word_of(std::string_view text, std::string_view words);
std::string_view take_ending(std::string_view& text, std::string_view endings);

// As find_first_of(), which makes a call for each character of the text.
inline size_t find_any(std::string_view text, std::string_view characters) {
  for (size_t at = 0; at < text.size(); ++at) {
    for (const char c : characters) {
      if (text[at] == c) return at;
    }
  }
  return std::string_view::npos;
}

// Whether it is not empty, and has only letters, digits and that punctuation.
bool is_made_of(std::string_view text, std::string_view punctuation);

std::string_view trim(std::string_view text, std::string_view characters = " \t\r\n");

inline std::string_view without_bom(std::string_view text) {
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

// Splits at any of `separators`, and keeps empty parts.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
// Splits at any of `separators`, trims each part, and drops empty ones.
std::vector<std::string_view> split_words(std::string_view text, std::string_view separators);

// The text on each side of the first `separator`. Without one, everything is `before`.
struct Halves {
  std::string_view before;
  std::string_view after;
  bool found;
};
[[gnu::always_inline]] constexpr Halves cut(std::string_view text, std::string_view separator) {
  const size_t at = separator.size() == 1 ? text.find(separator.front()) : text.find(separator);
  if (at == std::string_view::npos) return {text, text.substr(text.size()), false};
  return {text.substr(0, at), text.substr(at + separator.size()), true};
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
std::string join(std::span<const std::string> parts, std::string_view separator);

// The list that exec takes, which ends in a null pointer.
std::vector<char*> pointers_to(std::vector<std::string>& words);

// Decimal digits and nothing else.
std::optional<uint64_t> parse_unsigned(std::string_view text);

// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string_view> closest_word(std::string_view word,
                                             std::span<const std::string_view> candidates);

// "did you mean `x`?", or else the whole list.
std::string suggest_among(std::string_view word, std::span<const std::string_view> candidates);

// "1 rule", "2 rules".
std::string count_of(uint64_t count, std::string_view noun);

}  // namespace outgate
