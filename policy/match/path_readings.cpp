#include "policy/match/path_readings.hpp"

#include <algorithm>
#include <array>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxReadings = 64;

template <char Wanted>
std::string decode_only(std::string_view path) {
  std::string out;
  while (!path.empty()) {
    const bool wanted = leading_escape(path) == Wanted;
    out += wanted ? Wanted : path.front();
    path.remove_prefix(wanted ? 3 : 1);
  }
  return out;
}

// What is left for a second server in a chain to decode.
std::string decode_double_escapes(std::string_view path) {
  std::string out;
  while (!path.empty()) {
    const std::optional<char> c = leading_escape(path);
    const bool decoded = c && (*c == '%' || is_alphanumeric(*c));
    out += decoded ? *c : path.front();
    path.remove_prefix(decoded ? 3 : 1);
  }
  return out;
}

std::string backslashes_to_slashes(std::string_view path) { return replace_all(path, "\\", "/"); }

std::string end_at_nul(std::string_view path) { return std::string(cut(path, "%00").before); }

std::string strip_parameters(std::string_view path) {
  std::string out;
  bool in_parameters = false;
  for (const char c : path) {
    if (c == ';' || c == '/') in_parameters = c == ';';
    if (!in_parameters) out += c;
  }
  return out;
}

std::string merge_slashes(std::string_view path) {
  std::string out;
  for (const char c : path) {
    if (c != '/' || !out.ends_with('/')) out += c;
  }
  return out;
}

// RFC 3986, 5.2.4.
std::string resolve_dots(std::string_view path) {
  if (!path.starts_with('/')) return std::string(path);
  const std::vector<std::string_view> segments = split(path.substr(1), "/");
  std::string out;
  for (const std::string_view segment : segments) {
    if (segment == "..") {
      out.erase(out.empty() ? 0 : out.rfind('/'));
    } else if (segment != ".") {
      out.append("/").append(segment);
    }
  }
  if (segments.back() == "." || segments.back() == "..") out += '/';
  return out;
}

using Step = std::string (*)(std::string_view);
constexpr auto kSteps = std::to_array<Step>({decode_only<'/'>, decode_only<'\\'>, decode_only<'.'>,
                                             decode_only<';'>, decode_double_escapes, backslashes_to_slashes,
                                             end_at_nul, strip_parameters, merge_slashes, resolve_dots});

bool has_one_reading(std::string_view path) {
  return find_any(path, "%;\\*") == std::string_view::npos && !contains(path, "//") && !contains(path, "/.");
}

}  // namespace

std::string tidy_path(std::string_view path) { return resolve_dots(merge_slashes(path)); }

std::string comparable_path(std::string_view path) {
  std::string out;
  while (!path.empty()) {
    const std::optional<char> escaped = leading_escape(path);
    const char c = escaped.value_or(path.front());
    if (c == '%' || c == '*' || (c == '/' && escaped)) {
      out += percent_encode({&c, 1});
    } else {
      out += c;
    }
    path.remove_prefix(escaped ? 3 : 1);
  }
  return out;
}

std::optional<std::vector<std::string>> path_readings(std::string_view path, bool encoded_slash) {
  std::vector<std::string> readings{std::string(path)};
  if (has_one_reading(path)) return readings;

  // Apply every step to every reading until nothing new turns up.
  for (size_t i = 0; i < readings.size(); ++i) {
    for (const Step step : std::span(kSteps).subspan(encoded_slash ? 1 : 0)) {
      std::string next = step(readings[i]);
      if (is_one_of(next, readings)) continue;
      if (readings.size() == kMaxReadings) return std::nullopt;
      readings.push_back(std::move(next));
    }
  }
  for (std::string& reading : readings) reading = comparable_path(reading);
  return readings;
}

bool all_readings_match(const std::vector<Glob>& patterns, std::string_view path, bool encoded_slash) {
  const auto readings = path_readings(path, encoded_slash);
  return readings &&
         std::ranges::all_of(*readings, [&](const std::string& one) { return any_matches(patterns, one); });
}

LoosePath::LoosePath(std::string_view path) {
  for (const std::string& reading : path_readings(path, false).value_or(std::vector<std::string>())) {
    const std::string& bare =
        readings_.emplace_back(lower(reading.substr(0, reading.find_last_not_of("/. \t\r\n") + 1)));
    const size_t dot = bare.find_last_of("./");
    if (dot != std::string::npos && bare[dot] == '.') readings_.push_back(bare.substr(0, dot));
  }
}

bool LoosePath::matches(const std::vector<Glob>& patterns) const {
  return std::ranges::any_of(patterns, [&](const Glob& pattern) {
    const Glob folded = pattern.text() == lower(pattern.text()) ? Glob("", '/') : pattern.folded();
    const Glob& own = folded.text().empty() ? pattern : folded;  // Which keeps what it has compiled.
    return any_of(
        [&](const std::string& reading) { return own.matches(reading) || own.matches(reading + '/'); });
  });
}

}  // namespace outgate
