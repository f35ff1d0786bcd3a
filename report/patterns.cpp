#include "report/suggestion.hpp"

#include <map>

#include "base/text.hpp"
#include "policy/evaluate/hints.hpp"

namespace outgate {
namespace {

constexpr size_t kFew = 8;

bool looks_like_id(std::string_view segment) {
  if (contains(segment, "%5Bmasked%5D")) return true;
  const auto digits = static_cast<size_t>(std::ranges::count_if(segment, is_digit));
  if (digits == 0) return false;
  if (digits == segment.size()) return true;
  const bool is_hex = segment.find_first_not_of("0123456789abcdefABCDEF-") == std::string_view::npos;
  if (is_hex) return segment.size() >= 7;
  // Such as `msg_01XFDUDYJgAACzvnptvVoYEL`.
  const std::string_view last = segment.substr(segment.find_last_of("-_") + 1);
  return last.size() >= 14 && is_made_of(last, "") && std::ranges::count_if(last, is_digit) >= 2;
}

}  // namespace

bool has_encoded_slash(std::string_view path) { return contains_ignoring_case(path, "%2f"); }

std::string general_ref(std::string_view ref) {
  constexpr std::string_view kBranches = "refs/heads/";
  if (!ref.starts_with(kBranches)) return std::string(ref);
  if (const size_t slash = ref.rfind('/'); slash > kBranches.size())
    return std::string(ref.substr(0, slash + 1)) + '*';
  const size_t dash = ref.substr(0, ref.find_first_of("0123456789")).find_last_of("-_");
  return dash != std::string_view::npos && std::ranges::any_of(ref, is_digit)
             ? std::string(ref.substr(0, dash + 1)) + '*'
             : std::string(ref);
}

std::string general_pattern(std::string_view path) {
  const std::string exact = narrowest_pattern(path, has_encoded_slash(path));
  if (exact.ends_with("**")) return "";
  std::vector<std::string> segments;
  // The first segment often names an owner, so it stays.
  for (const std::string_view segment : split(exact, "/"))
    segments.emplace_back(segments.size() > 1 && looks_like_id(segment) ? "*" : segment);
  return join(segments, "/");
}

std::set<std::string> fewer_patterns(std::set<std::string> patterns) {
  for (size_t depth = 8; depth > 0 && patterns.size() > kFew; --depth) {
    std::map<std::string, std::vector<std::string>> folders;
    for (const std::string& pattern : patterns) {
      const std::vector<std::string_view> parts = split(pattern, "/");
      if (parts.size() > depth + 1)
        folders[pattern.substr(0, static_cast<size_t>(parts[depth + 1].data() - pattern.data()))].push_back(
            pattern);
    }
    for (const auto& [folder, inside] : folders) {
      if (inside.size() < 2) continue;
      for (const std::string& pattern : inside) patterns.erase(pattern);
      patterns.insert(folder + "**");
    }
  }
  return patterns;
}

}  // namespace outgate
