#include "service/local_http.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "base/json_writer.hpp"
#include "net/job.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxConnections = 1024;
// Refused peers are counted apart, so that they cannot crowd others out.
constexpr size_t kMaxRefused = 16;
constexpr Duration kTimeout = 60s;

Task<bool> send(Stream& stream, Http1Wire& wire, const LocalReply& reply, bool is_head, bool is_last) {
  Fields fields = {{"Content-Type", std::string(reply.type)}};
  if (is_last) fields.push_back({"Connection", "close"});
  wire.put_line({fmt::format("HTTP/1.1 {} {}", reply.status, usual_phrase(reply.status))});
  wire.put_fields_and_framing(fields, {!is_head, reply.body.size()}, false);
  wire.put(reply.body);
  wire.put_end({});
  const std::optional<bool> sent = co_await with_timeout(kTimeout, stream.flush());
  co_return sent == true;
}

Task<> turn_away(Fd socket, std::string why) {
  Stream stream(std::move(socket));
  Http1Wire wire(stream);
  const LocalReply reply = LocalReply::error(403, "peer_not_allowed", why);
  co_await with_timeout(1s, read_local_head(stream, wire, Http1Parser::Expect::request));
  co_await send(stream, wire, reply, false, true);
  co_await stream.finish();
}

Task<> serve_connection(Fd socket, const LocalService& service) {
  Stream stream(std::move(socket));
  Http1Wire wire(stream);
  for (bool goes_on = true; goes_on;) {
    std::optional<bool> read =
        co_await with_timeout(kTimeout, read_local_head(stream, wire, Http1Parser::Expect::request));
    if (read != true && !wire.parser().has_begun()) co_return;
    Http1Parser::Head& head = wire.parser().head();
    LocalRequest request{{head.method, "", head.target, std::move(head.fields)}, "", stream.socket().fd()};
    bool fits = head.framing.length.value_or(0) <= service.largest_body;
    if (read == true && fits) {
      if (!field_value(request.head.fields, "Expect").empty()) stream.put("HTTP/1.1 100 Continue\r\n\r\n");
      stream.flush_now();
      const auto take = [&](std::string_view bytes) {
        return fits = request.body.append(bytes).size() <= service.largest_body;
      };
      read = co_await with_timeout(kTimeout, read_local_body(stream, wire, take));
    }
    goes_on = read == true && fits && head.keeps_alive();
    LocalReply reply =
        fits ? LocalReply::error(400, "malformed_request",
                                 "the request is not well-formed HTTP, or was never finished")
             : LocalReply::error(413, "limit_exceeded",
                                 fmt::format("a body has {} MiB at most", service.largest_body / kMiB));
    if (read == true && fits) reply = co_await service.answer(std::move(request));
    if (reply.is_handed_over) co_return;
    const bool sent = co_await send(stream, wire, reply, head.method == "HEAD", !goes_on);
    if (!sent) co_return;
  }
  co_await stream.finish();
}

}  // namespace

LocalReply LocalReply::error(int status, std::string_view reason, std::string_view message) {
  return {status, JsonObject().text("reason", reason).text("error", message).done() + '\n'};
}

Task<LocalReply> at_once(LocalReply reply) { co_return reply; }

LocalReply no_such_session(std::string_view name) {
  return LocalReply::error(404, "no_such_session",
                           fmt::format("there is no session `{}`; it may have ended", printable(name, 64)));
}

LocalReply no_such_approval(std::string_view id) {
  return LocalReply::error(
      404, "no_such_approval",
      fmt::format("no request `{}` is waiting; it may have been answered, or its time is up",
                  printable(id, 64)));
}

Task<bool> read_local_head(Stream& stream, Http1Wire& wire, Http1Parser::Expect expect) {
  wire.parser().start(expect);
  for (;;) {
    const Http1Parser::Progress progress = wire.parser().read_head(stream.input());
    if (progress != Http1Parser::Progress::incomplete) co_return progress == Http1Parser::Progress::complete;
    const bool more = co_await stream.fill_to(stream.input().size() + 1);
    if (!more) co_return false;
  }
}

Task<bool> read_local_body(Stream& stream, Http1Wire& wire, std::function<bool(std::string_view)> take) {
  for (;;) {
    const Chunk chunk = wire.take();
    if (chunk.failed() || !take(chunk.bytes)) co_return false;
    if (chunk.state == Chunk::State::last) co_return true;
    if (chunk.is_nothing_yet()) co_await stream.readable().wait();
  }
}

Task<> serve_local(Fd listening, LocalService service) {
  Listener listener(std::move(listening));
  JobSet connections, refused;
  for (;;) {
    while (connections.size() == kMaxConnections) co_await connections.shrunk().wait();
    Fd socket = co_await listener.accept();
    std::string why = service.objection ? service.objection(socket.get()) : "";
    if (why.empty()) {
      connections.spawn(serve_connection(std::move(socket), service));
    } else if (refused.size() < kMaxRefused) {
      refused.spawn(turn_away(std::move(socket), std::move(why)));
    }
  }
}

}  // namespace outgate
