// The fields of a form in a request's body.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace outgate {

enum class BodyKind { other, urlencoded, multipart, json };

// Many servers read a body that has no type, or is multipart with no boundary, as a form.
BodyKind body_kind(std::string_view content_type);

struct FormField {
  std::string name;        // Decoded, in lower case.
  std::string_view value;  // As it stands in the body.
};

// The keys of a JSON text's outermost object, still quoted, without building the document. What a lenient
// parser might read past (a comment, UTF-16) ends the list as an entry that is no string.
std::vector<std::string_view> json_keys(std::string_view body);

// Servers disagree about broken multipart bodies, so this errs towards seeing a field: every `name=` of a
// Content-Disposition line counts, whatever the boundary, and its value is the first line of what follows.
std::vector<FormField> multipart_fields(std::string_view body);

}  // namespace outgate
