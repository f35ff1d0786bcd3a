#include "policy/evaluate/method_field.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

// Room for the name and a method with every letter escaped.
constexpr size_t kKept = 160;
constexpr std::string_view kName = "_method";
constexpr std::string_view kUnclear = "?";

bool is_method_field(std::string_view name) { return plain_parameter_name(name) == kName; }

std::optional<std::string> read_form(std::string_view field, bool /*is_whole*/) {
  const Halves halves = cut(field, "=");
  if (!is_method_field(form_decode(halves.before))) return std::nullopt;
  return halves.found ? form_decode(halves.after) : std::string(field.size() < kKept ? "" : kUnclear);
}

// What follows a `;` or a `:`: the `name=` of a Content-Disposition, or a Content-ID.
std::optional<std::string> read_part(std::string_view field, bool is_whole) {
  const Halves head = cut(field, "\r\n\r\n");
  // PHP joins the lines of a head that have no colon.
  const auto is_named = [&](std::string_view line) {
    const Halves named = cut(line, "=");
    if (!named.found || !equals_ignoring_case(trim(named.before, " \t*"), "name"))
      return is_method_field(line);
    const std::string name = plain_part_name(named.after);
    return name == kName || (line.size() == kKept && kName.starts_with(name));
  };
  if (!is_named(cut(head.before, "\n").before) &&
      !is_named(replace_all(replace_all(head.before, "\r", ""), "\n", "")))
    return std::nullopt;
  return std::string(head.found ? cut(head.after, "\r").before : is_whole ? kUnclear : "");
}

std::optional<std::string> read_json(std::string_view field, bool is_whole) {
  if (!field.starts_with("\"_") && !field.starts_with("\"\\")) return std::nullopt;
  const Halves key = cut(field.substr(1), "\"");
  if (Json::parse(field.substr(0, key.before.size() + 2)).view() != kName) return std::nullopt;
  if (is_whole && field.size() < kKept && !contains(key.after, ":")) return std::nullopt;
  const Halves value = cut(key.after, "\"");
  return std::string(value.found ? cut(value.after, "\"").before : is_whole ? kUnclear : "");
}

// A stretch at a time, so that the search for a rare byte is not repeated for each of a common one.
size_t find_either(std::string_view text, std::string_view two) {
  constexpr size_t kStretch = 256;
  for (size_t at = 0; at < text.size(); at += kStretch) {
    const std::string_view part = text.substr(at, kStretch);
    const size_t first = part.find(two[0]), found = std::min(first, part.substr(0, first).find(two[1]));
    if (found != std::string_view::npos) return at + found;
  }
  return std::string_view::npos;
}

// A server skips any amount of this before a name.
bool is_padding(char c) {
  return c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == '[' || c == ']' || c == '+';
}

void drop_padding(std::string& field) {
  size_t at = 0;
  while (at < field.size()) {
    const std::optional<char> escaped = leading_escape(std::string_view(field).substr(at));
    if (!is_padding(escaped.value_or(field[at]))) break;
    at += escaped ? 3 : 1;
  }
  field.erase(0, at);
}

}  // namespace

MethodFieldScanner::MethodFieldScanner(const Request& request, Permits permits)
    : permits_(std::move(permits)) {
  const std::string type = lower(all_values(request.fields, "Content-Type"));
  // Rack reads a body with no type, or multipart with no boundary, as a form.
  if (field_value(request.fields, "Content-Type").empty() || contains(type, "x-www-form-urlencoded") ||
      (contains(type, "multipart") &&
       (contains(type, ",") || !is_token(trim(cut(type, "boundary=").after, "\"").substr(0, 1)))))
    readings_.push_back({"&;", "%_.", read_form});
  if (contains(type, "multipart")) readings_.push_back({";:", "%_.*nN", read_part});
  if (contains(type, "json")) readings_.push_back({"{,", "%\"", read_json});
}

size_t MethodFieldScanner::Reading::find_separator(std::string_view bytes) {
  if (read != read_json) return find_either(bytes, separators);
  for (size_t at = 0; at < bytes.size(); ++at) {
    if (in_string && !is_escaped) {
      const size_t plain = find_either(bytes.substr(at), "\\\"");
      if (plain == std::string_view::npos) break;
      at += plain;
    }
    const char c = bytes[at];
    if (std::exchange(is_escaped, in_string && !is_escaped && c == '\\')) continue;
    in_string = in_string != (c == '"');
    if (in_string) continue;
    depth += c == '{' || c == '[' ? 1 : c == '}' || c == ']' ? -1 : 0;
    if (depth == 1 && (c == '{' || c == ',')) return at;
  }
  return std::string_view::npos;
}

bool MethodFieldScanner::passes(const Reading& reading, bool is_whole) const {
  if (reading.field.size() < kName.size()) return true;
  const std::optional<std::string> value = reading.read(reading.field, is_whole);
  if (!value) return true;
  const std::string method = upper(*value);
  if (is_one_of(method, known_methods())) return permits_(method);
  return method.empty() ? reading.field.size() < kKept
                        : !is_whole && std::ranges::any_of(known_methods(), [&](std::string_view known) {
                            return known.starts_with(method);
                          });
}

bool MethodFieldScanner::scan(Reading& reading, std::string_view bytes) const {
  while (!bytes.empty()) {
    if (reading.field.empty() && !reading.is_past) {
      const auto* const first = std::ranges::find_if_not(bytes, is_padding);
      reading.is_past = first != bytes.end() && find_any({first, 1}, reading.starts) != 0;
    }
    const size_t end = reading.find_separator(bytes);
    for (std::string_view part = bytes.substr(0, end); !part.empty() && !reading.is_past;) {
      const std::string_view taken = part.substr(0, kKept - reading.field.size());
      part.remove_prefix(taken.size());
      drop_padding(reading.field += taken);
      reading.is_past = reading.field.size() == kKept;
      if (reading.is_past && !passes(reading, true)) return false;
    }
    if (!reading.is_past && !passes(reading, end != std::string_view::npos)) return false;
    if (end == std::string_view::npos) break;
    reading.field.clear();
    reading.is_past = false;
    bytes.remove_prefix(end + 1);
  }
  return true;
}

Refusal MethodFieldScanner::scan(std::string_view bytes) {
  if (std::ranges::all_of(readings_, [&](Reading& reading) { return scan(reading, bytes); })) return {};
  return {Reason::request_not_allowed,
          "the field _method of its body overrides the method with one that is not allowed"};
}

}  // namespace outgate
