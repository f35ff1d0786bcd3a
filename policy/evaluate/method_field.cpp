#include "policy/evaluate/method_field.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

// Room for the name and a method with every letter escaped.
constexpr size_t kKept = 160;
constexpr std::string_view kUnclear = "?";

bool is_method_field(std::string_view name) { return plain_parameter_name(name) == "_method"; }

std::optional<std::string> read_form(std::string_view field, bool /*is_whole*/) {
  const Halves halves = cut(field, "=");
  if (!is_method_field(form_decode(halves.before))) return std::nullopt;
  return halves.found ? form_decode(halves.after) : std::string(field.size() < kKept ? "" : kUnclear);
}

// What follows a `;` or a `:`: the `name=` of a Content-Disposition, or a Content-ID.
std::optional<std::string> read_part(std::string_view field, bool is_whole) {
  const Halves line = cut(field, "\n"), named = cut(line.before, "=");
  const bool is_named = named.found && equals_ignoring_case(trim(named.before, " \t*"), "name");
  std::string_view name = trim(is_named ? named.after : line.before, " \t\r\"'");
  name = name.substr(0, name.find_first_of("\" \t,"));
  if (!is_method_field(percent_decode(replace_all(name.substr(name.rfind('\'') + 1), "\\", ""))))
    return std::nullopt;
  if (!line.after.starts_with("\r\n")) return std::string(is_whole ? kUnclear : "");
  return std::string(cut(line.after.substr(2), "\r").before);
}

std::optional<std::string> read_json(std::string_view field, bool is_whole) {
  if (!field.starts_with("\"_") && !field.starts_with("\"\\")) return std::nullopt;
  const Halves key = cut(field.substr(1), "\"");
  if (Json::parse(field.substr(0, key.before.size() + 2)).view() != "_method") return std::nullopt;
  const Halves value = cut(key.after, "\"");
  return std::string(value.found ? cut(value.after, "\"").before : is_whole ? kUnclear : "");
}

// A server skips any amount of this before a name.
void drop_padding(std::string& field) {
  size_t at = 0;
  while (at < field.size()) {
    const std::optional<char> escaped = leading_escape(std::string_view(field).substr(at));
    const char c = escaped.value_or(field[at]);
    if (!contains("[]+ \t\r\n", {&c, 1})) break;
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
      contains(type, "multipart"))
    readings_.push_back({"&;", read_form});
  if (contains(type, "multipart")) readings_.push_back({";:", read_part});
  if (contains(type, "json")) readings_.push_back({"{,", read_json});
}

bool MethodFieldScanner::passes(const Reading& reading, bool is_whole) const {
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
    const size_t end = find_any(bytes, reading.separators);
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
