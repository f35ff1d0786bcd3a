#include "policy/evaluate/steps.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "policy/match/path_readings.hpp"

namespace outgate {

namespace {

constexpr size_t kShortestDnsQuery = 23;  // 17 bytes, in Base64.

// RFC 8484, and the JSON form that the public resolvers have.
bool is_dns_over_https(const Request& request) {
  for (const Field& field : request.fields) {
    const bool names_type =
        reads_as_field(field.name, "Content-Type") || reads_as_field(field.name, "Accept");
    if (names_type && (contains_ignoring_case(field.value, "dns-message") ||
                       contains_ignoring_case(field.value, "/dns-json") ||
                       contains_ignoring_case(field.value, "/dns+json"))) {
      return true;
    }
  }
  const std::string path = lower(percent_decode(request.path()));
  if (contains(path, "/dns-query")) return true;
  return std::ranges::any_of(split_query(request.query(), "&;"), [&](const Parameter& parameter) {
    const std::string name = lower(form_decode(parameter.name));
    return (name == "dns" && parameter.value.size() >= kShortestDnsQuery) ||
           (name == "name" && trim(tidy_path(path), "/") == "resolve");
  });
}

}  // namespace

Refusal find_override(const Request& request) {
  if (is_dns_over_https(request))
    return {Reason::request_not_allowed, "it is DNS over HTTPS, which would carry any name out"};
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
    // Google's APIs take a method and headers from the query.
    const std::string name = plain_parameter_name(form_decode(parameter.name));
    if (name == "_method" || name == "_httpmethod" || name == "$httpmethod" || name == "$httpheaders" ||
        reads_as_field(name, "X-HTTP-Method-Override")) {
      return {Reason::request_not_allowed,
              fmt::format("the parameter {} overrides the method or headers", name)};
    }
  }
  return {};
}

}  // namespace outgate
