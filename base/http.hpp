// HTTP heads in the one form that rules see, whatever version carried them. The codecs take out everything
// that belongs to a single connection (Host, framing, hop-by-hop fields) and write it afresh on the far side.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include "base/host_name.hpp"
#include "base/text.hpp"

namespace outgate {

struct Field {
  std::string name;
  std::string value;
  bool operator==(const Field&) const = default;
};
using Fields = std::vector<Field>;

// The value of the first field of that name; empty if there is none.
std::string_view field_value(const Fields& fields, std::string_view name);
// The values of every field of that name, as one list.
std::string all_values(const Fields& fields, std::string_view name);
void remove_field(Fields& fields, std::string_view name);

// Whether some server would take `name` for `canonical`. CGI and its heirs read `_` as `-`.
inline bool reads_as_field(std::string_view name, std::string_view canonical) {
  const auto fold = [](char c) { return c == '_' ? '-' : to_lower(c); };
  return std::ranges::equal(name, canonical, {}, fold, fold);
}

// Whether a comma-separated value has this member.
bool lists_token(std::string_view value, std::string_view token);
bool is_token(std::string_view text);

// How a message's body is delimited.
struct Framing {
  bool has_body = false;
  // The declared length. A body without one is streamed. It can stand without a body: as zero, or in a
  // reply to HEAD.
  std::optional<uint64_t> length;
};

inline constexpr std::string_view kWebSocket = "websocket";

struct Request {
  std::string method;
  std::string authority;
  std::string target;  // Path and query, byte for byte as the client sent them.
  Fields fields;
  Framing framing;
  std::string upgrade;  // kWebSocket if the client asks to switch to that. Other offers are dropped.

  bool is_http2 = false;

  std::string_view path() const;
  std::string_view query() const;
};

struct Response {
  int status = 0;
  std::string phrase;
  Fields fields;
  Framing framing;
  std::string upgrade;
};

// One `name=value` of a query. Both are still encoded, and point into the query.
struct Parameter {
  std::string_view name;
  std::string_view value;
};
// Some servers also split a query at `;`, so callers look at both readings.
std::vector<Parameter> split_query(std::string_view query, std::string_view separators);

// A decoded name as the most forgiving server reads it, in lower case. Rack drops brackets around it, and PHP
// drops spaces before it, ends it at a NUL, and reads a dot or a space as `_`.
std::string plain_parameter_name(std::string_view name);

// The same for what follows `name=` in the head of a part. It ends where Rack's does, at punctuation.
std::string plain_part_name(std::string_view text);

constexpr bool status_has_body(int status) { return status >= 200 && status != 204 && status != 304; }

// Where the reply to a request for `from` sends its client, if it is a redirect.
std::optional<Url> redirect_of(const Url& from, const Response& response);

// Whether a Content-Encoding leaves the bytes as they are.
bool is_identity_coding(std::string_view name);

bool is_grpc(const Fields& fields);

// The reason phrase of a common status; empty for others.
std::string_view usual_phrase(int status);

// The methods that Outgate carries.
std::span<const std::string_view> known_methods();
// Whether the method only reads (RFC 9110, 9.2.1).
inline bool is_safe(std::string_view method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS";
}
// Whether sending a request twice does no more than sending it once (RFC 9110, 9.2.2).
bool is_idempotent(std::string_view method);

}  // namespace outgate
