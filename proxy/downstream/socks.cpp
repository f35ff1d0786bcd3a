#include "proxy/downstream/socks.hpp"

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "proxy/downstream/downstream.hpp"

namespace outgate {
namespace {

using namespace std::string_view_literals;

enum AddressType : uint8_t { kIpv4 = 1, kName = 3, kIpv6 = 4 };
enum Status : char { kSucceeded = 0, kNotAllowed = 2, kCommandNotSupported = 7 };

// Reads a message of one byte and then `parts` counted strings, and gives the last of them.
Task<std::optional<std::string>> read_counted(Stream& stream, int parts) {
  for (bool open = true; open;) {
    ByteReader reader(stream.input().view());
    reader.u8();
    std::string last;
    for (int part = 0; part < parts; ++part) last = reader.counted(1);
    if (reader.ok()) {
      stream.input().consume(stream.input().size() - reader.rest().size());
      co_return last;
    }
    open = co_await stream.fill_to(stream.input().size() + 1);
  }
  co_return std::nullopt;
}

// Inside a fence no password is needed, but a client that insists on sending one (RFC 1929) may.
Task<bool> agree_on_method(Stream& stream, const Secret& wanted) {
  const std::optional<std::string> methods = co_await read_counted(stream, 1);
  if (!methods) co_return false;
  const bool needs_none = wanted.empty() && contains(*methods, "\0"sv);
  const bool sends_password = !needs_none && contains(*methods, "\2");
  stream.put(needs_none ? "\5\0"sv : sends_password ? "\5\2"sv : "\5\xff"sv);
  const bool sent = co_await stream.flush();
  if (!sent || !sends_password) co_return sent&& needs_none;

  const std::optional<std::string> password = co_await read_counted(stream, 2);
  if (!password) co_return false;
  const bool is_right = wanted.empty() || wanted.equals(*password);
  stream.put(is_right ? "\1\0"sv : "\1\1"sv);
  const bool accepted = co_await stream.flush();
  co_return accepted&& is_right;
}

Task<SocksRequest> read_request(Stream& stream, const Secret& password) {
  SocksRequest request;
  bool open = co_await agree_on_method(stream, password);
  while (open) {
    request = parse_socks_request(stream.input().view());
    if (request.size > 0) break;
    open = co_await stream.fill_to(stream.input().size() + 1);
  }
  stream.input().consume(request.size);
  co_return request;
}

void put_status(Stream& stream, Status status) {
  stream.put(std::string{kSocksVersion, status, 0, kIpv4, 0, 0, 0, 0, 0, 0});
}

}  // namespace

SocksRequest parse_socks_request(std::string_view bytes) {
  ByteReader reader(bytes);
  const uint8_t version = reader.u8();
  const uint8_t command = reader.u8();
  reader.u8();
  const uint8_t type = reader.u8();
  if (!reader.ok()) return {};
  if (version != kSocksVersion || (type != kIpv4 && type != kName && type != kIpv6)) return {bytes.size()};
  const std::string_view where = type == kName ? reader.counted(1) : reader.bytes(type == kIpv4 ? 4 : 16);
  const uint16_t port = reader.u16();
  if (!reader.ok()) return {};

  SocksRequest request{bytes.size() - reader.rest().size(), command == 1};
  const std::optional<HostName> host =
      type == kName ? HostName::parse(where) : HostName(Address::from_bytes(where));
  if (host && (port != 0 || !request.is_connect)) request.target = Destination{Scheme::opaque, *host, port};
  return request;
}

Task<std::optional<Destination>> accept_socks(Context& context, Stream& stream, const Secret& password) {
  std::optional<SocksRequest> request =
      co_await with_timeout(std::min(kHandshakeTime, context.idle()), read_request(stream, password));
  Crossing crossing{.kind = CrossingKind::tunnel};
  if (!password.empty() && (!request || request->size == 0)) {
    crossing.refusal = password_refusal();
    crossing.routine = true;
  } else if (!request || !request->target) {
    crossing.refusal = {Reason::malformed_request, "it is not a well-formed SOCKS5 request"};
  } else if (!request->is_connect) {
    crossing.refusal = {Reason::protocol_not_allowed, "of SOCKS5's commands, only CONNECT is supported"};
  } else {
    evaluate_target(context, *request->target, crossing);
  }
  if (!crossing.refusal) {
    put_status(stream, kSucceeded);
    co_return request->target;
  }
  co_await context.gate.refuse(crossing);
  if (request && request->size > 0) {
    put_status(stream,
               crossing.refusal.reason == Reason::protocol_not_allowed ? kCommandNotSupported : kNotAllowed);
  }
  co_await stream.finish();
  co_return std::nullopt;
}

}  // namespace outgate
