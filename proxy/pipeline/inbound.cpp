#include "proxy/pipeline/inbound.hpp"

#include "base/error.hpp"
#include "proxy/pipeline/duplex.hpp"
#include "proxy/pipeline/pipeline.hpp"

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

class InboundFlow final : public Flow {
 public:
  InboundFlow(Context& context, const Destination& peer, Crossing& crossing, Stream& stream,
              const OpenInside& open_inside)
      : Flow(context, peer, crossing), outside_(stream), open_inside_(open_inside) {}

  std::string flag;

 private:
  Task<Decision> authorize() override {
    co_return Decision();
  }  // The flag that published the port allows it.
  Refusal inject(const Decision& /*decision*/, Grant& /*grant*/) override {
    crossing_.rules = {flag};
    return {};
  }
  Task<Refusal> relay(Permit& permit) override {
    std::optional<Connected> connected =
        co_await with_timeout(kConnectTime, connect_inside(destination_.port, open_inside_));
    if (!connected || !connected->fd) {
      permit.fail({Reason::upstream_unreachable,
                   "nothing in the sandbox accepts connections on that port of loopback"});
      co_return Refusal();
    }
    Stream server(std::move(connected->fd));
    RawPeer inside(server);
    Ending ending = co_await relay_duplex(permit, inside, outside_, context_.idle());
    // Here the client is the one outside, and browsers break connections off all the time.
    if (ending.refusal.reason == Reason::upstream_reset) ending = {Result::cancelled};
    permit.end(ending.result, ending.refusal);
    co_return Refusal();
  }

  RawPeer outside_;
  const OpenInside& open_inside_;
};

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
  // What the server sends back leaves the sandbox, so the record's host is whoever receives that.
  const Destination receiver{Scheme::opaque, HostName(Endpoint::from(peer).address), publication.inside};
  Crossing crossing{.kind = CrossingKind::inbound};
  InboundFlow flow(context, receiver, crossing, stream, open_inside);
  flow.flag = publication.location;
  co_await flow.run();
}

}  // namespace outgate
