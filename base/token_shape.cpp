#include "base/token_shape.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace outgate {
namespace {

constexpr auto kPrefixes = std::to_array<std::string_view>(
    {"sk-",   "sk_live_", "ghp_",  "gho_",  "ghu_",   "ghs_",   "ghr_", "github_pat_", "glpat-",
     "hf_",   "xoxb-",    "xoxp-", "xapp-", "npm_",   "pypi-",  "AKIA", "ASIA",        "AIza",
     "ya29.", "AKCp",     "eyJ",   "gldt-", "glcbt-", "glptt-", "glrt-"});
constexpr size_t kShortestToken = 20;
constexpr size_t kShortestRun = 16;

bool is_token_character(char c) { return is_alphanumeric(c) || c == '-' || c == '_' || c == '.'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }

bool has_known_prefix(std::string_view text) {
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

// Words are short, and are broken up by punctuation. Random text has a long run with digits or capitals.
bool has_random_run(std::string_view text) {
  return text.size() >= kShortestRun && std::ranges::any_of(split(text, "-_.@ "), [](std::string_view run) {
           return run.size() >= kShortestRun &&
                  (std::ranges::any_of(run, is_digit) || std::ranges::count_if(run, is_upper) > 4);
         });
}

bool is_uuid(std::string_view text) {
  return text.size() == 36 && text.find_first_not_of("0123456789abcdefABCDEF-") == std::string_view::npos;
}

}  // namespace

bool is_token_shaped(std::string_view text) {
  return (text.size() >= 12 && has_known_prefix(text)) || has_random_run(text) || is_uuid(text);
}

bool is_known_token(std::string_view text) {
  return text.size() >= kShortestToken && !text.starts_with("eyJ") && has_known_prefix(text) &&
         mask_known_tokens(text) == kMasked;
}

std::string mask_known_tokens(std::string_view text) {
  std::string out;
  size_t copied = 0;
  for (size_t at = 0; at + kShortestToken <= text.size(); ++at) {
    const bool starts_word = at == 0 || !is_alphanumeric(text[at - 1]) || (at >= 3 && text[at - 3] == '%');
    if (!starts_word || !has_known_prefix(text.substr(at))) continue;
    const std::string_view rest = text.substr(at);
    const std::string_view word(rest.begin(), std::ranges::find_if_not(rest, is_token_character));
    // A package such as hf_transfer-0.1.9.tar.gz has the prefix, but no random part.
    if (word.size() >= kShortestToken &&
        (has_random_run(word) || std::ranges::count_if(word, is_upper) > 4)) {
      out.append(text.substr(copied, at - copied)).append(kMasked);
      copied = at + word.size();
    }
    at += word.size();
  }
  return out.append(text.substr(copied));
}

}  // namespace outgate
