#include "proxy/downstream/exchange.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "http/hop_fields.hpp"
#include "proxy/pipeline/request_flow.hpp"
#include "proxy/downstream/locate.hpp"
#include "proxy/packages/serve_download.hpp"
#include "proxy/pipeline/relay.hpp"
#include "proxy/downstream/refusal_reply.hpp"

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

bool lacks_password(const Approach& approach, const Incoming& incoming) {
  if (approach.password.empty()) return false;
  const Halves halves = cut(incoming.proxy_authorization, " ");
  const std::string pair = base64_decode(trim(halves.after)).value_or("");
  return !equals_ignoring_case(halves.before, "Basic") || !approach.password.equals(cut(pair, ":").after);
}

// Where nothing at all is allowed, that says more than what else was wrong with the request.
void apply_fault(const Policy& policy, const Approach& approach, const Located& located, Crossing& crossing) {
  crossing.refusal = located.fault;
  crossing.routine = located.fault.is_routine;
  if (located.fault.reason == Reason::malformed_request && crossing.method.empty()) {
    crossing.refusal.remedy = "a protocol other than HTTP needs a rule with `tunnel`";
  }
  if (!approach.destination || approach.destination->host.is_internal()) return;
  if (const Verdict verdict = judge_connection(policy, *approach.destination); !verdict.allowed()) {
    apply_verdict(verdict, crossing);
    crossing.unlisted = false;
  }
}

// Sees to it that an attempt has a record, even if it is cancelled while it waits for a body or a lookup.
class Attempt : Pinned {
 public:
  Attempt(Session& session, Crossing& crossing) : session_(session), crossing_(crossing) {}
  ~Attempt() {
    if (crossing_.id != 0) return;
    crossing_.refusal = {Reason::not_judged, "it ended before it could be judged"};
    crossing_.routine = true;
    session_.record(crossing_);
  }

 private:
  Session& session_;
  Crossing& crossing_;
};

// True if some of the request may have left.
Task<bool> carry(Context& context, Judgement& judgement, Passage& passage, Client& client,
                 const Request& request, Crossing& crossing) {
  const std::unique_ptr<Permit> permit = co_await context.gate.admit(crossing, std::move(passage));
  if (!permit) co_return false;
  JudgedSocket* socket = judgement.socket();
  Client& receiver = socket != nullptr ? *socket : client;
  crossing.refusal =
      co_await relay(context, *permit, receiver, request, judgement.body(), &judgement.watch());
  if (socket != nullptr && socket->refusal()) {
    permit->fail(socket->refusal());
    co_await socket->say_why();
  }
  co_return permit->outcome().sent > 0;
}

Task<> cross(Context& context, Client& client, const Destination& destination, Request& request,
             Crossing& crossing) {
  Judgement judgement(context, client, destination, request);
  const Attempt attempt(context.session, crossing);
  std::optional<Passage> passage = co_await judgement.reach(crossing);
  bool contacted = false;
  if (passage) {
    contacted = co_await carry(context, judgement, *passage, client, request, crossing);
  } else if (!judgement.downloads.empty()) {
    contacted = co_await serve_download(context, judgement.policy(), client, destination, request,
                                        std::move(judgement.downloads), crossing);
  }
  if (!crossing.refusal) co_return;
  if (crossing.id == 0) co_await context.gate.refuse(crossing);
  // git reads no reply before it has sent its pack.
  if (judgement.push) co_await discard_body(context, client);
  co_await send_reply(
      context, client,
      refusal_reply(crossing, request, contacted, judgement.push ? &*judgement.push : nullptr));
}

}  // namespace

Task<> exchange(Context& context, Client& client, Approach& approach, Incoming& incoming) {
  approach.had_request = true;
  Request& request = incoming.request;
  Located located = locate(approach, incoming);
  if (lacks_password(approach, incoming)) located.fault = password_refusal();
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
  if (located.fault) {
    apply_fault(*context.session.policy(), approach, located, crossing);
    if (located.destination && !crossing.routine)
      crossing.identity = identify(request, *located.destination, context.session);
    co_await refuse(context, client, crossing, request);
  } else {
    co_await cross(context, client, *located.destination, request, crossing);
  }
}

void judge_target(const Context& context, Destination& target, Crossing& crossing) {
  if (target.host.address()) target.host = context.names.host_at(*target.host.address());
  crossing.aim_at(target);
  if (!target.host.is_internal())
    apply_verdict(judge_connection(*context.session.policy(), target), crossing);
}

Task<std::optional<Destination>> judge_connect(Context& context, Client& client, const Approach& approach,
                                               const Incoming& incoming) {
  Located located = locate_connect(incoming);
  if (lacks_password(approach, incoming)) located.fault = password_refusal();
  Crossing crossing{
      .kind = CrossingKind::tunnel, .refusal = located.fault, .routine = located.fault.is_routine};
  if (located.destination) crossing.aim_at(*located.destination);
  if (!located.fault) judge_target(context, *located.destination, crossing);
  if (!crossing.refusal) co_return located.destination;
  co_await refuse(context, client, crossing, incoming.request);
  co_return std::nullopt;
}

// Many clients send a password only when asked. And a stranger must not be able to spend the session's
// `denials`.
Refusal password_refusal() {
  return {Reason::proxy_password_required, "this proxy needs its password", "", true};
}

}  // namespace outgate
