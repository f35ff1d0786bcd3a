#include "identity/forms.hpp"

#include <algorithm>
#include <utility>

#include "base/http.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxPartHeadLength = 8192;
constexpr size_t kMaxFormFields = 10'000;
constexpr std::string_view kContentId = "content-id:";

// `name=a`, `name="a"` and `name*=UTF-8''a`, but not `filename=a`.
void add_names(std::string_view head, std::string_view value, std::vector<FormField>& fields) {
  for (const std::string_view parameter : split_words(head, ";\n")) {
    // Rack names a part by this header if it has no other.
    if (const size_t id = lower(parameter).find(kContentId); id != std::string::npos)
      fields.push_back({plain_parameter_name(parameter.substr(id + kContentId.size())), value});
    const Halves halves = cut(parameter, "=");
    if (!equals_ignoring_case(trim(cut(halves.before, "*").before), "name")) continue;
    // A name in several parts (RFC 2231) could be any.
    const bool is_continued = !trim(cut(halves.before, "*").after).empty();
    fields.push_back(is_continued ? FormField{"", parameter}
                                  : FormField{plain_part_name(halves.after), value});
  }
}

}  // namespace

BodyKind body_kind(std::string_view content_type) {
  const std::string type = lower(trim(content_type.substr(0, content_type.find_first_of(";, \t"))));
  if (type.starts_with("multipart/"))
    return contains_ignoring_case(content_type, "boundary") ? BodyKind::multipart : BodyKind::urlencoded;
  if (type.empty() || contains(type, "x-www-form-urlencoded")) return BodyKind::urlencoded;
  return contains(type, "json") ? BodyKind::json : BodyKind::other;
}

std::vector<JsonMember> json_members(std::string_view body) {
  std::vector<JsonMember> keys;
  std::string_view last_string;
  ptrdiff_t depth = 0;
  for (size_t at = 0; at < body.size(); ++at) {
    const char c = body[at];
    if (c == '/' || c == '\'' || c == '\0' || keys.size() == kMaxFormFields) {
      keys.push_back({body.substr(at, 1)});
      break;
    }
    if (c == '{' || c == '[') ++depth;
    if (c == '}' || c == ']') --depth;
    if (c == ':' && depth == 1)
      keys.push_back(
          {last_string.empty() ? body.substr(at, 1) : std::exchange(last_string, {}), body.substr(at + 1)});
    if (c != '"') continue;
    const size_t start = at++;
    while (at < body.size() && body[at] != '"') at += body[at] == '\\' ? 2 : 1;
    last_string = body.substr(start, at + 1 - start);
  }
  return keys;
}

std::vector<FormField> multipart_fields(std::string_view body) {
  std::vector<FormField> fields;
  size_t searched = 0;
  // Rack finds these anywhere in a part's head, not only at the start of a line.
  for (size_t dash = body.find('-', 7); dash != std::string_view::npos; dash = body.find('-', dash + 1)) {
    const std::string_view rest = body.substr(dash - 7);
    const auto starts = [&](std::string_view name) {
      return equals_ignoring_case(rest.substr(0, name.size()), name);
    };
    if (dash < searched || !(starts("content-disposition") || starts(kContentId))) continue;
    const std::string_view window = rest.substr(0, kMaxPartHeadLength);
    const size_t end = std::min({window.find("\n\r\n"), window.find("\n\n")});
    // A part that cannot be read could be any field. An empty name says so.
    if (end == std::string_view::npos || fields.size() >= kMaxFormFields) {
      fields.push_back({"", rest.substr(0, 1)});
      break;
    }
    const std::string_view content = rest.substr(rest.find('\n', end + 1) + 1);
    const std::string_view text = trim(content.substr(0, kMaxPartHeadLength));
    add_names(rest.substr(0, end), text.substr(0, text.find_first_of("\r\n")), fields);
    searched = dash - 7 + end;
  }
  return fields;
}

}  // namespace outgate
