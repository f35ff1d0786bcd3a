// A request of Outgate's own, as to a verifier or the decider. It needs no allow rule, but deny rules,
// budgets and the address guard hold for it.
#include "proxy/pipeline/buffered_client.hpp"
#include "proxy/pipeline/pipeline.hpp"

namespace outgate {
namespace {

class LookupFlow final : public Flow {
 public:
  LookupFlow(Context& context, const LookupRequest& query, Crossing& crossing, Client& client)
      : Flow(context, query.destination, crossing), query_(query), client_(client) {}

 private:
  Task<Decision> authorize() override {
    Decision decision =
        evaluate_lookup(*context_.session.policy(), query_.verifier->addresses, destination_, query_.request);
    // Deny rules are for the sandbox, which may well be kept from the network that the decider is in.
    if (query_.is_to_decider)
      decision = {.route = {.permitted = query_.verifier->addresses, .is_to_decider = true}};
    if (query_.is_to_decider && destination_.host.is_local()) {
      decision.route.to = {destination_.host.address().value_or(Address::parse("127.0.0.1").value()),
                           destination_.port};
      if (!destination_.host.address()) decision.route.also_to = Address::parse("::1");
    }
    co_return decision;
  }
  Refusal inject(const Decision& /*decision*/, Grant& grant) override {
    crossing_.rules = {query_.verifier->location};
    grant.head_bytes = query_.head_bytes;
    return {};
  }
  Task<Refusal> relay(Permit& permit) override {
    FilterChain none;
    RequestBody body{client_};
    const std::optional<Refusal> ended = co_await with_timeout(
        std::chrono::seconds(10), relay_request(context_, permit, client_, query_.request, body, none));
    if (!ended)
      permit.fail({Reason::upstream_timeout, fmt::format("the {} did not answer within 10 seconds",
                                                         query_.is_to_decider ? "decider" : "verifier")});
    co_return Refusal();
  }

  const LookupRequest& query_;
  Client& client_;
};

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): a task outlives its caller's arguments.
Task<LookupReply> fetch(Context& context, LookupRequest query) {
  Crossing crossing{.kind = CrossingKind::lookup,
                    .method = query.request.method,
                    .path = std::string(query.request.path())};
  if (!query.token.empty())
    crossing.identity = {Identity::Kind::foreign, query.verifier->name,
                         context.session.vault().fingerprint(query.token.expose())};
  if (!query.credential.empty()) crossing.identity = {Identity::Kind::credential, query.credential};
  HeldBytes body(context.session, kMiB, "the answer");
  BufferedClient client(body, query.body);
  LookupFlow flow(context, query, crossing, client);
  co_await flow.run();
  if (!client.is_whole()) co_return LookupReply();
  co_return LookupReply{client.head().status, std::move(client.head().fields), std::move(body.bytes())};
}

}  // namespace outgate
