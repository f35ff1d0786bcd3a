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

struct JsonMember {
  std::string_view key;   // Still quoted.
  std::string_view rest;  // The text from its value on.
};

// The members of a JSON text's outermost object, without building the document. What a lenient parser might
// read past (a comment, UTF-16) ends the list as an entry whose key is no string.
std::vector<JsonMember> json_members(std::string_view body);

// Servers disagree about broken multipart bodies, so this errs towards seeing a field: every `name=` after a
// Content-Disposition counts, and so does a Content-ID, whatever the boundary, and its value is the first
// line of what follows.
std::vector<FormField> multipart_fields(std::string_view body);

}  // namespace outgate
