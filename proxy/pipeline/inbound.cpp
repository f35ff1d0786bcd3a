#include "proxy/pipeline/inbound.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "proxy/pipeline/duplex.hpp"

namespace outgate {
namespace {

constexpr Duration kConnectTime = std::chrono::seconds(10);
constexpr uint16_t kDnsPort = 53;

// A development server that listens on `localhost` may have chosen either family.
Task<Connected> connect_inside(uint16_t port, const OpenInside& open_inside) {
  Connected connected;
  for (int family = 0; family < 2 && !connected.fd; ++family) {
    const Endpoint endpoint{Address::parse(family == 0 ? "127.0.0.1" : "::1").value(), port};
    connected = co_await connect_socket(open_inside(endpoint.family()), endpoint);
  }
  co_return std::move(connected);
}

}  // namespace

Publication Publication::parse(std::string_view text) {
  Publication publication{fmt::format("--publish {}", text)};
  std::optional<Endpoint> outside;
  std::optional<uint16_t> inside;
  const auto parse_outside = [](std::string_view part) {
    return Endpoint::parse(parse_port(part) ? fmt::format("127.0.0.1:{}", part) : std::string(part));
  };
  if ((outside = parse_outside(text))) {
    inside = outside->port;
  } else if (const size_t colon = text.rfind(':'); colon != std::string_view::npos) {
    outside = parse_outside(text.substr(0, colon));
    inside = parse_port(text.substr(colon + 1));
  }
  if (!outside || !inside)
    fail("`{}` is not [ADDRESS:]PORT[:INNER], such as 8080, 8080:3000 or 0.0.0.0:8080", text);
  if (inside == kDnsPort)
    fail("port 53 in the sandbox is Outgate's resolver; have the server listen on another");
  publication.outside = *outside;
  publication.inside = *inside;
  return publication;
}

Task<> serve_inbound(Context& context, Fd socket, const Publication& publication,
                     const OpenInside& open_inside) {
  SocketAddress peer;
  if (getpeername(socket.get(), peer.get(), &peer.size) != 0) co_return;
  Stream stream(std::move(socket));
  RawPeer outside(stream);

  // What the server sends back leaves the sandbox, so the record's host is whoever receives that.
  Grant grant{{Scheme::opaque, HostName(Endpoint::from(peer).address), publication.inside}};
  Crossing crossing{.kind = CrossingKind::inbound};
  crossing.rules.emplace_back(publication.location);
  crossing.aim_at(grant.destination);
  const std::unique_ptr<Permit> permit = co_await context.gate.admit(crossing, std::move(grant));
  if (!permit) co_return;

  std::optional<Connected> connected =
      co_await with_timeout(kConnectTime, connect_inside(publication.inside, open_inside));
  if (!connected || !connected->fd) {
    permit->fail({Reason::upstream_unreachable,
                  "nothing in the sandbox accepts connections on that port of loopback"});
    co_return;
  }
  Stream server(std::move(connected->fd));
  RawPeer inside(server);
  const Ending ending = co_await relay_duplex(*permit, inside, outside, context.idle());
  // Here the client is the one outside, and browsers break connections off all the time.
  if (ending.refusal.reason == Reason::upstream_reset) {
    permit->end(Result::cancelled, {});
  } else {
    permit->end(ending.result, ending.refusal);
  }
}

}  // namespace outgate
