#include "policy/packages/parts.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxVersionLength = 128;

}  // namespace

bool is_part(std::string_view text, std::string_view punctuation, size_t longest) {
  return text.size() <= longest && is_made_of(text, punctuation) &&
         (is_alphanumeric(text.front()) || text.front() == '_');
}

bool is_version(std::string_view text, std::string_view punctuation) {
  return is_part(text, punctuation, kMaxVersionLength) && is_digit(text.front());
}

bool is_hex(std::string_view text, size_t length) {
  return text.size() == length && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string python_version(std::string_view text) {
  const std::string version = lower(text);
  const size_t end = std::min(version.find_first_not_of("0123456789."), version.size());
  std::string_view release = trim(std::string_view(version).substr(0, end), ".");
  while (release.ends_with(".0")) release.remove_suffix(2);
  return std::string(release) + version.substr(end);
}

// The version is the first piece that starts with a digit and has a dot; or else the last that starts with
// one.
Halves cut_at_version(std::string_view text) {
  Halves halves{text, {}, false};
  for (size_t at = text.find('-'); at != std::string_view::npos; at = text.find('-', at + 1)) {
    const std::string_view chunk = cut(text.substr(at + 1), "-").before;
    if (chunk.empty() || !is_digit(chunk.front())) continue;
    halves = {text.substr(0, at), text.substr(at + 1), true};
    if (contains(chunk, ".")) break;
  }
  return halves;
}

}  // namespace outgate
