// From a request that a server has read to its flow, and from a refusal to its reply.
#include "proxy/downstream/downstream.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "http/hop_fields.hpp"
#include "proxy/downstream/replies.hpp"
#include "proxy/packages/registry_call.hpp"
#include "proxy/pipeline/request_flow.hpp"
#include "session/memory_charge.hpp"

namespace outgate {
namespace {

// What a request's tasks and its stream take, beside its head.
constexpr size_t kRequestMemory = 8 * kKiB;
constexpr Duration kTimeoutWithoutMemory = std::chrono::milliseconds(10);

size_t memory_for(const Request& request) {
  size_t size = kRequestMemory + request.target.size();
  for (const Field& field : request.fields) size += sizeof field + field.name.size() + field.value.size();
  return size;
}

// A client can put off reading a reply for as long as `timeout`, so the request's head is not kept for that
// long.
Task<> send_reply(Client& client, Request& request, Reply reply, Duration timeout) {
  Fields().swap(request.fields);
  client.take();  // If that was the whole of the request's body, the connection can be used again.
  client.put_head(reply.head);
  client.put(reply.body);
  client.put_end({});
  const std::optional<bool> sent = co_await with_timeout(timeout, client.flush());
  if (sent != true) client.abort();
}

Task<> refuse(Context& context, Client& client, Crossing& crossing, Request& request, Duration timeout) {
  co_await context.gate.refuse(crossing);
  co_await send_reply(client, request, refusal_reply(crossing, request, false), timeout);
}

bool lacks_password(const ConnectionInfo& info, const ParsedRequest& parsed) {
  if (info.password.empty()) return false;
  const Halves halves = cut(parsed.proxy_authorization, " ");
  const std::string pair = base64_decode(trim(halves.after)).value_or("");
  return !equals_ignoring_case(halves.before, "Basic") || !info.password.equals(cut(pair, ":").after);
}

// Where nothing at all is allowed, that says more than what else was wrong with the request.
void apply_fault(const Policy& policy, const ConnectionInfo& info, const RequestTarget& found,
                 Crossing& crossing) {
  crossing.refusal = found.fault;
  crossing.routine = found.fault.is_routine;
  if (found.fault.reason == Reason::malformed_request && crossing.method.empty()) {
    crossing.refusal.remedy = "a protocol other than HTTP needs a rule with `tunnel`";
  }
  if (!info.destination || info.destination->host.is_internal()) return;
  if (const Decision decision = evaluate_connection(policy, *info.destination); !decision.allowed()) {
    apply_decision(decision, crossing);
    crossing.unlisted = false;
  }
}

// Sees to it that an attempt has a record, even if it is cancelled while it waits for a body or a lookup.
class RecordOnCancel : NonMovable {
 public:
  RecordOnCancel(Session& session, Crossing& crossing) : session_(session), crossing_(crossing) {}
  ~RecordOnCancel() {
    if (crossing_.id != 0) return;
    crossing_.refusal = {Reason::not_judged, "it ended before it could be judged"};
    crossing_.routine = true;
    session_.record(crossing_);
  }

 private:
  Session& session_;
  Crossing& crossing_;
};

Task<> cross(Context& context, Client& client, const Destination& destination, Request& request,
             Crossing& crossing) {
  RequestFlow flow(context, client, destination, request, crossing, serve_download);
  const RecordOnCancel guard(context.session, crossing);
  if (context.renewals != nullptr && request.method == "POST") {
    std::optional<Reply> own =
        co_await login_reply(context, destination, request, flow.authorizer().held(), crossing);
    if (own) {
      co_await send_reply(client, request, std::move(*own), context.idle());
      co_return;
    }
  }
  co_await flow.run();
  const bool contacted = flow.finish();
  if (!crossing.refusal) co_return;
  if (crossing.id == 0) co_await context.gate.refuse(crossing);  // No request could be rebuilt from it.
  const Condition* reader = flow.authorizer().reader();
  HeldBody& held = flow.authorizer().held();
  // Such a client streams the rest of its body before it reads any reply.
  if (reader != nullptr) co_await held.discard_rest();
  co_await send_reply(client, request, refusal_reply(crossing, request, contacted, reader, held.body()),
                      context.idle());
}

}  // namespace

Task<> RequestHandler::handle(Client& client, ParsedRequest& parsed) {
  info_.had_request = true;
  Request& request = parsed.request;
  RequestTarget found = locate(info_, parsed);
  MemoryCharge head(context_.session);
  const Refusal no_memory = head.add(memory_for(request));
  if (!found.fault) found.fault = no_memory;
  if (lacks_password(info_, parsed)) found.fault = password_refusal();
  if (!found.fault && found.destination->host.is_internal()) {
    co_await send_reply(client, request,
                        internal_reply(request, context_.session.denials(), context_.authority.pem()),
                        idle());
    co_return;
  }

  Crossing crossing;
  crossing.method = request.method;
  // Any other target may hold a user name and password.
  if (request.target.starts_with('/')) crossing.path = request.path().substr(0, kMaxTargetLength);
  if (!found.fault) {
    co_await cross(context_, client, *found.destination, request, crossing);
    co_return;
  }
  apply_fault(*context_.session.policy(), info_, found, crossing);
  if (found.destination) crossing.aim_at(*found.destination);
  if (found.destination && !crossing.routine)
    crossing.identity = identify(request, *found.destination, context_.session);
  co_await refuse(context_, client, crossing, request, no_memory ? kTimeoutWithoutMemory : idle());
}

void RequestHandler::record_fault(Refusal fault) {
  Crossing crossing{.kind = CrossingKind::tunnel, .refusal = std::move(fault)};
  if (info_.destination) crossing.aim_at(*info_.destination);
  info_.had_request = true;
  context_.session.record(crossing);
}

void evaluate_target(const Context& context, Destination& target, Crossing& crossing) {
  if (target.host.address()) target.host = context.names.host_at(*target.host.address());
  crossing.aim_at(target);
  if (!target.host.is_internal())
    apply_decision(evaluate_connection(*context.session.policy(), target), crossing);
}

Task<std::optional<Destination>> RequestHandler::handle_connect(Client& client, ParsedRequest& parsed) {
  RequestTarget found = locate_connect(parsed);
  if (lacks_password(info_, parsed)) found.fault = password_refusal();
  Crossing crossing{.kind = CrossingKind::tunnel, .refusal = found.fault, .routine = found.fault.is_routine};
  if (found.destination) crossing.aim_at(*found.destination);
  if (!found.fault) evaluate_target(context_, *found.destination, crossing);
  if (!crossing.refusal) co_return found.destination;
  co_await refuse(context_, client, crossing, parsed.request, idle());
  co_return std::nullopt;
}

// Many clients send a password only when asked. And a stranger must not be able to spend the session's
// `denials`.
Refusal password_refusal() {
  return {Reason::proxy_password_required, "this proxy needs its password", "", true};
}

}  // namespace outgate
