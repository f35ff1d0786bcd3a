#include "policy/disguises.hpp"

#include <fmt/core.h>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace outgate {

Refusal find_disguise(const Request& request) {
  if (request.framing.has_body && (request.method == "GET" || request.method == "HEAD")) {
    return {Reason::request_not_allowed, fmt::format("a {} request cannot have a body", request.method)};
  }
  for (const Field& field : request.fields) {
    for (const std::string_view name : {"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"}) {
      if (reads_as_field(field.name, name)) {
        return {Reason::request_not_allowed, fmt::format("the header {} overrides the method", name)};
      }
    }
    for (const std::string_view name : {"X-Original-URL", "X-Rewrite-URL"}) {
      if (reads_as_field(field.name, name)) {
        return {Reason::ambiguous_path, fmt::format("the header {} overrides the path", name)};
      }
    }
  }
  for (const Parameter& parameter : split_query(request.query(), "&;")) {
    // PHP reads a dot in a name as an underscore. Google's APIs take a method and headers from the query.
    const std::string name = lower(form_decode(parameter.name));
    if (name == "_method" || name == ".method" || name == "$httpmethod" || name == "$httpheaders" ||
        reads_as_field(name, "X-HTTP-Method-Override")) {
      return {Reason::request_not_allowed,
              fmt::format("the parameter {} overrides the method or headers", name)};
    }
  }
  return {};
}

}  // namespace outgate
