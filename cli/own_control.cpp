// The control socket of a `run` or `attach`.
#include <unistd.h>

#include "base/text.hpp"
#include "cli/own_session.hpp"
#include "service/control_routes.hpp"

namespace outgate {
namespace {

// A sandbox can make a namespace of its own, so it is not enough to be in another than the sandbox's.
std::string objection(uint64_t own_network, int socket) {
  if (const std::optional<uid_t> user = peer_user(socket); user != geteuid() && user != 0U)
    return "only the session's own user may control it";
  return network_cookie(socket) == own_network
             ? ""
             : "a sandbox, or a caller in another network namespace, may not control a session";
}

}  // namespace

Task<> OwnSession::Running::serve_control() {
  return serve_local(session_.control_->take(),
                     {kMaxControlBodySize, std::bind_front(answer_by, std::bind_front(&Running::route, this)),
                      std::bind_front(objection, own_network_cookie())});
}

Task<LocalReply> OwnSession::Running::ask(Envelope envelope, Duration timeout) {
  std::optional<LocalReply> reply = co_await worker_.ask(std::move(envelope), timeout);
  if (reply) co_return std::move(*reply);
  co_return worker_.is_gone() ? no_such_session(session_.parts_.name)
                              : LocalReply::error(503, "no_answer", "the session's process does not answer");
}

Task<LocalReply> OwnSession::Running::list() {
  Envelope order{"list"};
  const LocalReply reply = co_await ask(std::move(order), kTimeToList);
  Json state = Json::parse(reply.body);
  if (!session_.policy_file_.empty()) state.set("policy_file", session_.policy_file_);
  co_return LocalReply{
      200, JsonObject().raw("sessions", '[' + (reply.status == 200 ? state.dump() : "") + ']').done()};
}

Task<LocalReply> OwnSession::Running::route(LocalRequest& request) {
  constexpr std::string_view kSessions = "/v1/sessions/";
  const Request& head = request.head;
  const AskWorker own = std::bind_front(&Running::ask, this);
  if (is_about_approvals(head)) return route_approvals({own}, request);
  if (head.path() == "/v1/sessions" && head.method == "GET") return list();
  if (!head.path().starts_with(kSessions)) return unknown_route(head);
  const Halves halves = cut(head.path().substr(kSessions.size()), "/");
  if (halves.before != session_.parts_.name) return at_once(no_such_session(halves.before));
  const std::string call = fmt::format("{} /{}", head.method, halves.after);
  return call == "DELETE /" ? ask({"end", "0"}, Worker::kAnswerTime)
                            : route_to_worker(own, call, request, *session_.roots_);
}

}  // namespace outgate
