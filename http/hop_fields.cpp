#include "http/hop_fields.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace outgate {
namespace {

// Spelt with underscores, the first three would reach a CGI program as the real thing. The last two are
// Outgate's own voice.
constexpr auto kDropped = std::to_array<std::string_view>(
    {"Host", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade", "Keep-Alive", "Proxy-Connection",
     "Proxy-Authorization", "Proxy-Authenticate", "HTTP2-Settings", "Outgate-Reason", "Outgate-Id"});

constexpr uint64_t kMaxBodyLength = uint64_t{1} << 62;

// For each first letter, a bit for each length of those names. It rules most fields out at a glance.
constexpr auto kShapes = [] {
  std::array<uint32_t, 32> shapes{};
  for (const std::string_view name : kDropped) shapes[name.front() & 31] |= 1U << name.size();
  return shapes;
}();

bool may_be_dropped(std::string_view name) {
  return !name.empty() && name.size() < 32 && (kShapes[name.front() & 31] >> name.size() & 1) != 0;
}

void note(const Field& field, HopFields& hop, std::string& connection) {
  if (equals_ignoring_case(field.name, "Host")) {
    if (hop.host) hop.fault = "it has two Host headers";
    hop.host = field.value;
  } else if (equals_ignoring_case(field.name, "Content-Length")) {
    const std::optional<uint64_t> length = parse_unsigned(field.value);
    if (hop.length || !length || *length > kMaxBodyLength)
      hop.fault = "its Content-Length is repeated or not a number";
    hop.length = length;
  } else if (equals_ignoring_case(field.name, "Transfer-Encoding")) {
    if (hop.chunked || !equals_ignoring_case(field.value, "chunked"))
      hop.fault = "its transfer coding is not just `chunked`";
    hop.chunked = true;
  } else if (equals_ignoring_case(field.name, "Connection")) {
    connection.append(connection.empty() ? "" : ",").append(field.value);
  } else if (equals_ignoring_case(field.name, "Upgrade")) {
    hop.upgrade = lower(field.value);
  } else if (equals_ignoring_case(field.name, "Proxy-Authorization")) {
    hop.proxy_authorization = field.value;
  }
}

}  // namespace

HopFields take_hop_fields(Fields& fields) {
  HopFields hop;
  std::string connection;
  for (const Field& field : fields) {
    if (may_be_dropped(field.name)) note(field, hop, connection);
  }
  if (hop.chunked && hop.length) hop.fault = "it has both Content-Length and Transfer-Encoding";
  hop.keep_alive = lists_token(connection, "keep-alive");
  if (connection == "keep-alive") connection.clear();  // The usual value names no other field.
  hop.close = lists_token(connection, "close");
  if (!lists_token(connection, "upgrade")) hop.upgrade.clear();

  std::erase_if(fields, [&](const Field& field) {
    // `TE: trailers` is true of Outgate too, and gRPC servers insist on it.
    if (reads_as_field(field.name, "TE")) return field.value != "trailers";
    const auto is_it = [&](std::string_view name) { return reads_as_field(field.name, name); };
    return (may_be_dropped(field.name) && std::ranges::any_of(kDropped, is_it)) ||
           (!connection.empty() && lists_token(connection, field.name));
  });
  return hop;
}

}  // namespace outgate
