#include "service/live_session.hpp"

namespace outgate {
namespace {

constexpr Duration kDrainTime = std::chrono::seconds(2);
constexpr int kTurnsToArrive = 3;  // To be accepted, read and judged.

}  // namespace

LiveSession::LiveSession(Session& session, Authority& authority, const UpstreamSettings& upstream,
                         const Cidr& synthetic_range, FenceSockets fence)
    : session_(session),
      names_(synthetic_range),
      stub_(session, names_, upstream.resolver.search_suffixes),
      proxy_(std::in_place, session, authority, names_, upstream),
      packets_(std::move(fence.packet_log), std::bind_front(&LiveSession::record_packets, this)),
      servers_(std::in_place) {
  session_.start();
  servers_->spawn(packets_.run());
  servers_->spawn(proxy_->accept_explicit(std::move(fence.explicit_proxy)));
  for (FenceSockets::Family& family : fence.families) {
    servers_->spawn(proxy_->accept_captured(std::move(family.captured)));
    servers_->spawn(stub_.serve_datagrams(std::move(family.dns_datagrams)));
    servers_->spawn(stub_.serve_connections(std::move(family.dns_connections)));
  }
}

LiveSession::~LiveSession() {
  servers_.reset();
  proxy_.reset();
  packets_.finish();
  session_.end();
}

Task<> LiveSession::drain() {
  for (int turn = 0; turn < kTurnsToArrive; ++turn) co_await Loop::current().end_of_turn().wait();
  co_await within(kDrainTime, proxy_->until_idle());
}

void LiveSession::record_packets(const std::optional<RejectedPacket>& packet, uint64_t count) {
  Crossing crossing{.kind = CrossingKind::packet,
                    .refusal = {Reason::protocol_not_allowed, "only TCP and DNS can leave the sandbox"},
                    .protocol = "unknown",
                    .count = count};
  if (packet) {
    crossing.protocol = packet->protocol;
    crossing.host = names_.host_at(packet->address).text();
    crossing.port = packet->port;
    // QUIC. The client falls back to TCP by itself.
    crossing.routine = packet->protocol == "udp" && packet->port == default_port(Scheme::https) &&
                       crossing.host != packet->address.text();
  }
  session_.record(crossing);
}

}  // namespace outgate
