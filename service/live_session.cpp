#include "service/live_session.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr int kTurnsToArrive = 3;  // To be accepted, read and judged.

Task<> record_tallies(Session& session) {
  for (;;) {
    co_await sleep_for(std::chrono::minutes(1));
    session.record_tally();
  }
}

}  // namespace

void RuntimeConfig::guard_passwords(Vault& vault) const {
  for (const auto& proxy : {upstream.proxies.for_http, upstream.proxies.for_others}) {
    if (!proxy) continue;
    vault.guard(proxy->password);
    vault.guard(Secret(std::string(cut(proxy->authorization.expose(), " ").after)));
  }
}

LiveSession::LiveSession(Session& session, Authority& authority, const RuntimeConfig& config)
    : session_(session),
      config_(config),
      names_(config.synthetic_range),
      stub_(session, names_, config.upstream.resolver.search_suffixes),
      proxy_(std::in_place, session, authority, names_, config.upstream),
      servers_(std::in_place) {
  session_.journal().meter = config.meter;
  session_.start();
  servers_->spawn(record_tallies(session_));
  if (config.meter != nullptr) config.meter->count_sessions(1);
}

LiveSession::~LiveSession() {
  servers_.reset();
  proxy_.reset();
  if (packets_) packets_->finish(config_.ask_for_last_packets);
  session_.end();
  if (Meter* meter = session_.journal().meter) meter->count_sessions(-1);
}

void LiveSession::serve(FenceSockets::Family family) {
  servers_->spawn(proxy_->accept_captured(std::move(family.captured)));
  servers_->spawn(stub_.serve_datagrams(std::move(family.dns_datagrams)));
  servers_->spawn(stub_.serve_connections(std::move(family.dns_connections)));
}

void LiveSession::attach(FenceSockets fence) {
  servers_->spawn(
      packets_.emplace(std::move(fence.packet_log), std::bind_front(&LiveSession::record_packets, this))
          .run());
  listen(std::move(fence.explicit_proxy), {});
  for (FenceSockets::Family& family : fence.families) serve(std::move(family));
  if (!fence.guest) return;
  serve(std::move(*fence.guest));
  listen(std::move(fence.guest_proxy), {});
}

void LiveSession::listen(Fd listening, const Secret& password) {
  servers_->spawn(proxy_->accept_explicit(std::move(listening), password));
}

Task<> LiveSession::drain(Duration limit) {
  for (int turn = 0; turn < kTurnsToArrive; ++turn) co_await Loop::current().end_of_turn().wait();
  co_await with_timeout(limit, proxy_->until_idle());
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
