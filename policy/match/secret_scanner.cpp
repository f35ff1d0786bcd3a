// Only the text behind a possible start of a secret is decoded, and shown to the regular expressions.
#include "policy/match/secret_scanner.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "policy/match/secret_shapes.hpp"

namespace outgate {
namespace {

constexpr size_t kLongestMatch = 1024;  // In any coding.
constexpr size_t kShortestMatch = 20;
// In base64 a secret begins a little before the characters that are its own alone.
constexpr size_t kLeadIn = 4;

bool is_base64(char c) { return is_alphanumeric(c) || c == '+' || c == '/' || c == '-' || c == '_'; }
bool is_hex_digit(char c) { return is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'f'); }
bool can_be_in_start(char c) { return is_base64(c) || contains("%.\\\r\n", {&c, 1}); }
bool ends_any_secret(char c) { return (c & 0x80) != 0 || contains({"{}<>[];\0", 8}, {&c, 1}); }

// A key's comment, and what a tool puts before its lines, can have other characters.
bool ends_key(char c) { return c == '{' || c == '}' || c == '\0'; }

std::string without_breaks(std::string_view text) {
  std::string joined = replace_all(replace_all(text, "\\n", ""), "\\r", "");
  std::erase_if(joined, [](char c) { return c == '\n' || c == '\r' || c == '\\'; });
  return joined;
}

// Adds each long run of such characters as `decode` reads it, from each place at which a unit could begin.
template <typename Decode>
void add_decoded(std::string_view text, bool (*is_part)(char), size_t unit, Decode decode,
                 std::string& readings) {
  while (!text.empty()) {
    const std::string_view run(text.begin(), std::ranges::find_if_not(text, is_part));
    for (size_t skipped = 0; skipped < unit && run.size() > kShortestMatch; ++skipped) {
      const std::string decoded = decode(run.substr(skipped));
      if (find_secret_start(decoded, 0) != std::string::npos) readings.append("\n").append(decoded);
    }
    text.remove_prefix(std::min(run.size() + 1, text.size()));
  }
}

std::string from_any_base64(std::string_view text) {
  return base64_decode(text.substr(0, text.size() - (text.size() % 4 == 1 ? 1 : 0))).value_or("");
}

}  // namespace

void SecretScanner::read_window(std::string_view window) {
  effort_ += window.size();
  std::string readings = percent_decode(window);
  const std::string joined = without_breaks(readings);
  add_decoded(joined, is_base64, 4, from_any_base64, readings);
  add_decoded(joined, is_hex_digit, 2, from_hex, readings);
  match_secrets(readings, [&](std::string_view kind, std::string_view secret) {
    if (!excuse_(secret)) add_once(kinds_, std::string(kind));
  });
}

void SecretScanner::feed(std::string_view text, bool ends) {
  // Only the start of a long piece is copied behind what is undecided, which then lies within the piece.
  constexpr size_t kJoined = 2 * kLongestMatch;
  if (text_.empty()) return search(text, ends);
  if (text.size() <= kJoined) return search(text_.append(text), ends);
  search(text_.append(text.substr(0, kJoined)), false);
  search(text.substr(kJoined - text_.size()), ends);
}

void SecretScanner::search(std::string_view all, bool ends) {
  // The last few bytes could be the beginning of a start.
  const std::string_view tail =
      all.substr(all.size() - std::min(all.size(), ends ? 0 : kLongestSecretStart + kLeadIn));
  size_t undecided =
      all.size() -
      static_cast<size_t>(std::find_if_not(tail.rbegin(), tail.rend(), can_be_in_start) - tail.rbegin());
  undecided =
      std::min(all.find_first_not_of("\r\n", undecided), all.size());  // So that a line of JSON leaves whole.
  for (size_t at = 0; (at = find_secret_start(all, at)) != std::string_view::npos;) {
    const size_t start = at - std::min(at, kLeadIn);
    // Twice the longest, so that a text that is full of starts is still read only a few times.
    const std::string_view ahead = all.substr(at, 2 * kLongestMatch);
    const auto size = static_cast<size_t>(
        std::ranges::find_if(ahead, ahead.starts_with("-----BEGIN") ? ends_key : ends_any_secret) -
        ahead.begin());
    const bool is_whole = size < ahead.size() || (ends && at + size == all.size());
    if (!is_whole && size < kLongestMatch) {
      undecided = std::min(undecided, start);
      break;
    }
    const bool was_clean = kinds_.empty();
    if (size >= kShortestMatch) read_window(all.substr(start, at + size - start));
    if (was_clean && !kinds_.empty()) cleared_ = std::max(cleared_, dropped_ + start);
    at += std::max<size_t>(1, is_whole ? size : size - kLongestMatch);
  }
  dropped_ += undecided;
  if (kinds_.empty()) cleared_ = dropped_;
  text_ = std::string(all.substr(undecided));
}

}  // namespace outgate
