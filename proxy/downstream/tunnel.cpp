// A connection that is relayed without inspection.
#include "proxy/downstream/client_hello.hpp"
#include "proxy/downstream/downstream.hpp"
#include "proxy/pipeline/buffered_client.hpp"
#include "proxy/pipeline/duplex.hpp"
#include "proxy/pipeline/pipeline.hpp"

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

class TunnelFlow final : public Flow {
 public:
  TunnelFlow(Context& context, const Destination& target, Crossing& crossing, Stream& stream, Tunnel kind)
      : Flow(context, target, crossing), stream_(stream), kind_(kind) {}

  ~TunnelFlow() override { stream_.socket().on_hangup = nullptr; }

  Refusal hello_fault;
  bool was_allowed = false;

 private:
  Decision evaluate(const PolicyPtr& policy) const {
    Decision decision = evaluate_opaque(*policy, destination_);
    if (decision.allowed() && decision.tunnel() != kind_ && decision.tunnel() != Tunnel::tcp)
      decision.refusal = {Reason::protocol_not_allowed, "the new policy has no such tunnel"};
    return decision;
  }
  Task<Decision> authorize() override {
    policy_ = context_.session.policy();
    Decision decision = evaluate(policy_);
    if (decision.asks != nullptr && hello_fault) decision.refusal = hello_fault;
    co_return decision;
  }
  // A client that closes its side while it is held has given up, and must leave the answer to its retry.
  Client* waiting_client() override {
    stream_.socket().on_hangup = [this] {
      waiting_.abort();
      waiting_.changed().notify();
    };
    if (stream_.socket().hung_up()) waiting_.abort();
    return &waiting_;
  }
  Refusal inject(const Decision& /*decision*/, Grant& grant) override {
    grant.reevaluate = [this](const PolicyPtr& policy) { return evaluate(policy); };
    if (!hello_fault) inside_.emplace(stream_);
    was_allowed = !hello_fault;
    return hello_fault;
  }
  Task<Refusal> relay(Permit& permit) override {
    const Dialled dialled = co_await dial_unless_revoked(context_.dialer, permit);
    if (dialled.failure) {
      permit.fail(dialled.failure);
      co_return Refusal();
    }
    RawPeer outside(dialled.connection->stream);
    const Ending ending = co_await relay_duplex(permit, *inside_, outside, context_.idle());
    // Many servers end an ordinary session with a reset. The client sees it and the record has it; a notice
    // would be noise.
    permit.outcome().reason = ending.refusal.reason;
    permit.end(ending.result, ending.refusal.reason == Reason::upstream_reset ? Refusal() : ending.refusal);
    co_return Refusal();
  }

  Stream& stream_;
  Tunnel kind_;
  PolicyPtr policy_;  // Which its decision points into.
  HeldBytes nothing_{context_.session, 0, ""};
  BufferedClient waiting_{nothing_};
  std::optional<RawPeer> inside_;
};

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): a task outlives its caller's arguments.
Task<> serve_tunnel(Context& context, Stream& stream, Destination target, Tunnel kind) {
  Crossing crossing{.kind = CrossingKind::tunnel};
  TunnelFlow flow(context, target, crossing, stream, kind);
  if (kind == Tunnel::tls) {
    const std::optional<ClientHello> hello =
        co_await with_timeout(std::min(kHandshakeTime, context.idle()), read_client_hello(stream));
    if (stream.input().empty()) co_return;
    flow.hello_fault = check_hello(hello, target.host);
  }
  co_await flow.run();
  if (flow.was_allowed || kind != Tunnel::tls) co_return;
  stream.put(kAccessDeniedAlert);
  co_await stream.finish();
}

}  // namespace outgate
