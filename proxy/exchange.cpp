#include "proxy/exchange.hpp"

#include "proxy/hop_fields.hpp"
#include "proxy/judgement.hpp"
#include "proxy/locate.hpp"
#include "proxy/relay.hpp"
#include "proxy/replies.hpp"

namespace outgate {
namespace {

Task<> send_reply(Context& context, Client& client, Reply reply) {
  client.take();  // If that was the whole of the request's body, the connection can be used again.
  client.put_head(reply.head);
  client.put(reply.body);
  client.put_end({});
  const std::optional<bool> sent = co_await within(context.idle(), client.flush());
  if (sent != true) client.abort();
}

Task<> refuse(Context& context, Client& client, Crossing& crossing, const Request& request) {
  co_await context.gate.refuse(crossing);
  co_await send_reply(context, client, refusal_reply(crossing, request, false));
}

// Where nothing at all is allowed, that says more than what else was wrong with the request.
void apply_fault(const Policy& policy, const Approach& approach, const Located& located, Crossing& crossing) {
  crossing.refusal = located.fault;
  if (located.fault.reason == Reason::malformed_request && crossing.method.empty()) {
    crossing.refusal.remedy = "a protocol other than HTTP needs a rule with `tunnel`";
  }
  if (!approach.destination || approach.destination->host.is_internal()) return;
  if (const Verdict verdict = judge_connection(policy, *approach.destination); !verdict.allowed()) {
    apply_verdict(verdict, crossing);
    crossing.unlisted = false;
  }
}

}  // namespace

Task<> exchange(Context& context, Client& client, Approach& approach, Incoming& incoming) {
  approach.had_request = true;
  Request& request = incoming.request;
  const Located located = locate(approach, incoming);
  if (!located.fault && located.destination->host.is_internal()) {
    co_await send_reply(context, client,
                        internal_reply(request, context.session.denials(), context.authority.pem()));
    co_return;
  }

  Crossing crossing;
  crossing.method = request.method;
  // Any other target may hold a user name and password.
  if (request.target.starts_with('/')) crossing.path = request.path().substr(0, kLongestTarget);
  if (located.destination) crossing.aim_at(*located.destination);
  std::optional<Judgement> judgement;
  std::optional<Passage> passage;
  if (located.fault) {
    apply_fault(*context.session.policy(), approach, located, crossing);
  } else {
    judgement.emplace(context, client, *located.destination, request);
    passage = co_await judgement->reach(crossing);
  }
  if (!passage) {
    co_await refuse(context, client, crossing, request);
    co_return;
  }

  std::unique_ptr<Permit> permit = co_await context.gate.admit(crossing, std::move(*passage));
  bool contacted = false;
  if (permit) {
    crossing.refusal =
        co_await relay(context, *permit, client, request, judgement->body(), &judgement->watch());
    if (!crossing.refusal) co_return;
    contacted = permit->outcome().sent > 0;
    permit.reset();
  }
  co_await send_reply(context, client, refusal_reply(crossing, request, contacted));
}

void judge_target(const Context& context, Destination& target, Crossing& crossing) {
  if (target.host.address()) target.host = context.names.host_at(*target.host.address());
  crossing.aim_at(target);
  if (!target.host.is_internal())
    apply_verdict(judge_connection(*context.session.policy(), target), crossing);
}

Task<std::optional<Destination>> judge_connect(Context& context, Client& client, const Incoming& incoming) {
  Located located = locate_connect(incoming);
  Crossing crossing{.kind = CrossingKind::tunnel, .refusal = located.fault};
  if (located.destination) crossing.aim_at(*located.destination);
  if (!located.fault) judge_target(context, *located.destination, crossing);
  if (!crossing.refusal) co_return located.destination;
  co_await refuse(context, client, crossing, incoming.request);
  co_return std::nullopt;
}

}  // namespace outgate
