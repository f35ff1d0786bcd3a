#include "identity/forms.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr size_t kLongestPartHead = 8192;
constexpr size_t kMostFormFields = 10'000;

// `name=a`, `name="a"` and `name*=UTF-8''a`, but not `filename=a`.
void add_names(std::string_view head, std::string_view value, std::vector<FormField>& fields) {
  for (const std::string_view parameter : split_words(head, ";\n")) {
    const Halves halves = cut(parameter, "=");
    if (!equals_ignoring_case(trim(cut(halves.before, "*").before), "name")) continue;
    std::string_view name = trim(halves.after, " \t\"");
    name.remove_prefix(name.rfind('\'') + 1);
    fields.push_back({lower(percent_decode(replace_all(name, "\\", ""))), value});
  }
}

}  // namespace

BodyKind body_kind(std::string_view content_type) {
  if (contains_ignoring_case(content_type, "multipart/")) return BodyKind::multipart;
  if (content_type.empty() || contains_ignoring_case(content_type, "x-www-form-urlencoded"))
    return BodyKind::urlencoded;
  return contains_ignoring_case(content_type, "json") ? BodyKind::json : BodyKind::other;
}

std::vector<FormField> multipart_fields(std::string_view body) {
  constexpr std::string_view kHeader = "content-disposition";
  std::vector<FormField> fields;
  size_t searched = 0;
  for (size_t line = body.find('\n'); line != std::string_view::npos; line = body.find('\n', line + 1)) {
    const std::string_view rest = body.substr(line + 1);
    if (line < searched || !equals_ignoring_case(rest.substr(0, kHeader.size()), kHeader)) continue;
    const std::string_view window = rest.substr(0, kLongestPartHead);
    const size_t end = std::min({window.find("\n\r\n"), window.find("\n\n")});
    // A part that cannot be read could be any field. An empty name says so.
    if (end == std::string_view::npos || fields.size() >= kMostFormFields) {
      fields.push_back({"", rest.substr(0, 1)});
      break;
    }
    const std::string_view content = rest.substr(rest.find('\n', end + 1) + 1);
    const std::string_view text = trim(content.substr(0, kLongestPartHead));
    add_names(rest.substr(0, end), text.substr(0, text.find_first_of("\r\n")), fields);
    searched = line + 1 + end;
  }
  return fields;
}

}  // namespace outgate
