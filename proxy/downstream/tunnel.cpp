#include "proxy/downstream/tunnel.hpp"

#include "proxy/downstream/client_hello.hpp"
#include "proxy/pipeline/duplex.hpp"

namespace outgate {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kAccessDeniedAlert = "\x15\x03\x03\x00\x02\x02\x31"sv;

Task<ClientHello> read_client_hello(Stream& stream) {
  for (;;) {
    ClientHello hello = parse_client_hello(stream.input().view());
    if (hello.state != ClientHello::State::incomplete || stream.input().size() >= kReadSize) co_return hello;
    const bool more = co_await stream.fill_to(stream.input().size() + 1);
    if (!more) co_return hello;
  }
}

// An address has no name for the hello to agree with.
Refusal check_hello(const std::optional<ClientHello>& hello, const HostName& host) {
  if (!hello || hello->state != ClientHello::State::complete) {
    return {Reason::malformed_request,
            "its rule has `tunnel: tls`, but it does not start with a TLS handshake",
            "for a protocol that starts in the clear, use `tunnel: tcp`"};
  }
  if (host.address() || hello->server_name == host) return {};
  return {Reason::host_mismatch, hello->server_name ? "its TLS server name is " + hello->server_name->text()
                                                    : "it has no TLS server name"};
}

class TunnelJudge final : public Authorizer {
 public:
  TunnelJudge(Destination target, Tunnel kind) : target_(std::move(target)), kind_(kind) {}

  Decision reevaluate(const PolicyPtr& policy) override {
    Decision decision = evaluate_connection(*policy, target_);
    const bool still_fits = decision.tunnel() == kind_ || decision.tunnel() == Tunnel::tcp;
    if (decision.allowed() && !still_fits)
      decision.refusal = {Reason::protocol_not_allowed, "the new policy has no such tunnel"};
    return decision;
  }

 private:
  Destination target_;
  Tunnel kind_;
};

Task<Dialled> dial_unless_revoked(Dialer& dialer, Permit& permit) {
  std::optional<Dialled> dialled;
  if (!permit.revocation()) {
    Event wake;
    permit.on_revoked = &wake;
    const Job job(store_result(dialer.dial(permit, Dialer::Use::raw), dialled), &wake);
    while (!job.done() && !permit.revocation()) co_await wake.wait();
    permit.on_revoked = nullptr;
  }
  if (!dialled || permit.revocation())
    dialled = {nullptr, permit.revocation() ? permit.revocation() : internal_error()};
  if (dialled->connection) permit.outcome().address = dialled->connection->address;
  if (!dialer.may_have_reached(permit)) dialled = {nullptr, withdrawn_address()};
  co_return std::move(*dialled);
}

}  // namespace

Task<> serve_tunnel(Context& context, Stream& stream, Destination target, Decision decision) {
  PolicyPtr policy = context.session.policy();
  TunnelJudge evaluate(target, decision.tunnel());
  Crossing crossing{.kind = CrossingKind::tunnel};
  crossing.aim_at(target);
  apply_decision(decision, crossing);
  if (decision.tunnel() == Tunnel::tls) {
    const std::optional<ClientHello> hello =
        co_await with_timeout(std::min(kHandshakeTime, context.idle()), read_client_hello(stream));
    if (stream.input().empty()) co_return;
    if (policy != context.session.policy()) {
      policy = context.session.policy();
      decision = evaluate.reevaluate(policy);
      crossing.rules.clear();
      apply_decision(decision, crossing);
    }
    if (!crossing.refusal) crossing.refusal = check_hello(hello, target.host);
    if (crossing.refusal) {
      co_await context.gate.refuse(crossing);
      stream.put(kAccessDeniedAlert);
      co_await stream.finish();
      co_return;
    }
  }

  RawPeer inside(stream);
  Grant grant{std::move(target), std::move(decision.route), 0, std::move(decision.rules), 0, &evaluate};
  const std::unique_ptr<Permit> permit = co_await context.gate.admit(crossing, std::move(grant));
  if (!permit) co_return;
  const Dialled dialled = co_await dial_unless_revoked(context.dialer, *permit);
  if (dialled.failure) {
    permit->fail(dialled.failure);
    co_return;
  }
  RawPeer outside(dialled.connection->stream);
  const Ending ending = co_await relay_duplex(*permit, inside, outside, context.idle());
  // Many servers end an ordinary session with a reset. The client sees it and the record has it; a notice
  // would be noise.
  permit->outcome().reason = ending.refusal.reason;
  permit->end(ending.result, ending.refusal.reason == Reason::upstream_reset ? Refusal() : ending.refusal);
}

}  // namespace outgate
