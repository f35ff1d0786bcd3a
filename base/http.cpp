#include "base/http.hpp"

#include <algorithm>
#include <array>
#include <ostream>
// After <ostream>, which it uses without including it.
#include <boost/beast/http/status.hpp>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace outgate {

std::string_view field_value(const Fields& fields, std::string_view name) {
  for (const Field& field : fields) {
    if (equals_ignoring_case(field.name, name)) return field.value;
  }
  return {};
}

std::string all_values(const Fields& fields, std::string_view name) {
  std::string list;
  for (const Field& field : fields) {
    if (reads_as_field(field.name, name)) list.append(list.empty() ? "" : ", ").append(field.value);
  }
  return list;
}

void remove_field(Fields& fields, std::string_view name) {
  std::erase_if(fields, [&](const Field& field) { return equals_ignoring_case(field.name, name); });
}

bool lists_token(std::string_view value, std::string_view token) {
  while (!value.empty()) {
    const Halves halves = cut(value, ",");
    if (equals_ignoring_case(trim(halves.before), token)) return true;
    value = halves.after;
  }
  return false;
}

bool is_token(std::string_view text) { return is_made_of(text, "!#$%&'*+-.^_`|~"); }

std::string_view Request::path() const { return cut(target, "?").before; }

std::string_view Request::query() const { return cut(target, "?").after; }

std::vector<Parameter> split_query(std::string_view query, std::string_view separators) {
  std::vector<Parameter> parameters;
  if (query.empty()) return parameters;
  for (const std::string_view part : split_words(query, separators)) {
    const Halves halves = cut(part, "=");
    parameters.push_back({halves.before, halves.after});
  }
  return parameters;
}

std::string plain_parameter_name(std::string_view name) {
  name = trim(name, "[] \t\r\n");
  std::string plain = lower(name.substr(0, name.find_first_of({"[]\0", 3})));
  std::ranges::replace_if(
      plain, [](char c) { return c == '.' || c == ' '; }, '_');
  return plain;
}

std::string plain_part_name(std::string_view text) {
  if (const Halves charset = cut(text, "''"); charset.found && is_token(charset.before)) text = charset.after;
  const std::string name = percent_decode(replace_all(text, "\\", ""));
  const std::string_view start = trim(name, "\"'[] \t");
  return plain_parameter_name(start.substr(0, start.find_first_of("\"'()<>,;:/?= \t\r\n")));
}

bool is_grpc(const Fields& fields) {
  return field_value(fields, "Content-Type").starts_with("application/grpc");
}

std::string_view usual_phrase(int status) {
  const auto known = boost::beast::http::int_to_status(static_cast<unsigned>(status));
  return known == boost::beast::http::status::unknown ? "" : std::string_view(obsolete_reason(known));
}

std::span<const std::string_view> known_methods() {
  static constexpr auto methods = std::to_array<std::string_view>({"GET",
                                                                   "HEAD",
                                                                   "POST",
                                                                   "PUT",
                                                                   "DELETE",
                                                                   "PATCH",
                                                                   "OPTIONS",
                                                                   "TRACE",
                                                                   "PROPFIND",
                                                                   "PROPPATCH",
                                                                   "MKCOL",
                                                                   "COPY",
                                                                   "MOVE",
                                                                   "LOCK",
                                                                   "UNLOCK",
                                                                   "REPORT",
                                                                   "SEARCH",
                                                                   "MERGE",
                                                                   "PURGE",
                                                                   "LINK",
                                                                   "UNLINK",
                                                                   "MKACTIVITY",
                                                                   "CHECKOUT",
                                                                   "MKCALENDAR",
                                                                   "ACL",
                                                                   "BIND",
                                                                   "REBIND",
                                                                   "UNBIND",
                                                                   "NOTIFY",
                                                                   "SUBSCRIBE",
                                                                   "UNSUBSCRIBE",
                                                                   "QUERY",
                                                                   "LIST",
                                                                   "SCAN",
                                                                   "RECOVER",
                                                                   "BAN",
                                                                   "CHECKIN",
                                                                   "UNCHECKOUT",
                                                                   "LABEL",
                                                                   "UPDATE",
                                                                   "ORDERPATCH",
                                                                   "MKWORKSPACE",
                                                                   "MKREDIRECTREF",
                                                                   "UPDATEREDIRECTREF",
                                                                   "VERSION-CONTROL",
                                                                   "BASELINE-CONTROL"});
  return methods;
}

bool is_idempotent(std::string_view method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "PUT" || method == "DELETE";
}

std::optional<Url> redirect_of(const Url& from, const Response& response) {
  return from.resolve(response.status / 100 == 3 ? field_value(response.fields, "Location") : "");
}

bool is_identity_coding(std::string_view name) {
  return name.empty() || equals_ignoring_case(name, "identity");
}

}  // namespace outgate
