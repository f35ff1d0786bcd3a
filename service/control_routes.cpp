#include "service/control_routes.hpp"

#include "base/encoding.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "net/unix_socket.hpp"
#include "service/api_input.hpp"
#include "service/worker.hpp"

namespace outgate {
namespace {

constexpr std::string_view kApprovals = "/v1/approvals";

// NOLINTBEGIN(performance-unnecessary-value-param): a task outlives its caller's arguments.
Task<LocalReply> stream_events(AskWorker ask, int socket) {
  Envelope command = envelope_with("events", "", duplicate(socket));
  LocalReply reply = co_await ask(std::move(command), Worker::kAnswerTime);
  reply.is_handed_over = reply.status == 200;
  co_return reply;
}

// The caller gets a channel to the worker, which outlives this supervisor, and the roots that origins need.
Task<LocalReply> connect_keeper(AskWorker ask, std::string credential, int socket, const TrustStore& roots) {
  auto [theirs, workers] = Channel::open();
  Envelope command = envelope_with("keeper", std::move(credential), std::move(workers));
  LocalReply reply = co_await ask(std::move(command), Worker::kAnswerTime);
  reply.is_handed_over = reply.status == 200;
  if (reply.is_handed_over)
    Channel(duplicate(socket)).send(envelope_with("keeper", roots.pem(), std::move(theirs)));
  co_return reply;
}
// NOLINTEND(performance-unnecessary-value-param)

}  // namespace

Task<LocalReply> route_to_worker(const AskWorker& ask, const std::string& call, LocalRequest& request,
                                 const TrustStore& roots) {
  const auto tell = [&](std::string verb, std::string body = "") {
    return ask({std::move(verb), std::move(body)}, Worker::kAnswerTime);
  };
  if (call == "GET /") return tell("show");
  if (call == "GET /activity") return tell("activity");
  if (call == "PUT /policy") return tell("policy", std::move(request.body));
  if (call == "POST /rules") return tell("rules", std::move(request.body));
  if (call == "POST /suspend") return tell("suspend");
  if (call == "POST /resume") return tell("resume");
  if (call == "GET /events") return stream_events(ask, request.socket);
  if (const Halves keeper = cut(call, " /keepers/"); keeper.before == "POST")
    return connect_keeper(ask, std::string(keeper.after), request.socket, roots);
  const Halves secret = cut(call, " /secrets/");
  if (secret.before == "PUT") return tell("rotate", fmt::format("{} {}", secret.after, request.body));
  if (secret.before == "DELETE") return tell("revoke", std::string(secret.after));
  return unknown_route(request.head);
}

bool is_about_approvals(const Request& head) {
  return head.method == "GET"
             ? head.path() == kApprovals
             : head.method == "POST" && head.path().starts_with(fmt::format("{}/", kApprovals));
}

// An id is random, so at most one worker knows it.
Task<LocalReply> route_approvals(std::vector<AskWorker> workers, LocalRequest& request) {
  const bool is_list = request.head.method == "GET";
  const std::string id(is_list ? "" : request.head.path().substr(kApprovals.size() + 1));
  if (!is_list) read_answer_request(request.body);
  const std::string body =
      is_list ? "" : fmt::format("{} uid:{} {}", id, peer_user(request.socket).value(), request.body);
  std::vector<std::optional<LocalReply>> replies(workers.size());
  JobSet asking;
  for (size_t i = 0; i < workers.size(); ++i)
    asking.spawn(store_result(workers[i]({is_list ? "approvals" : "answer", body}, kTimeToList), replies[i]));
  while (asking.size() > 0) co_await asking.shrunk().wait();

  std::vector<Json> all;
  LocalReply otherwise = no_such_approval(id);
  for (const std::optional<LocalReply>& reply : replies) {
    if (!reply || reply->status == 404) continue;
    if (reply->status != 200) {
      otherwise = *reply;
    } else if (is_list) {
      std::ranges::move(Json::parse(reply->body).items(), std::back_inserter(all));
    } else {
      co_return *reply;
    }
  }
  co_return is_list
      ? LocalReply{200, JsonObject().raw("approvals", json_array(all, std::mem_fn(&Json::dump))).done()}
      : otherwise;
}

Task<LocalReply> unknown_route(const Request& head) {
  return at_once(LocalReply::error(404, "no_such_route",
                                   fmt::format("the API has no {} {}", head.method, printable(head.path()))));
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a task outlives its caller's arguments.
Task<LocalReply> answer_by(std::function<Task<LocalReply>(LocalRequest&)> route, LocalRequest request) {
  LocalReply reply;
  try {
    reply = co_await route(request);
  } catch (const std::exception& error) {
    reply = LocalReply::error(400, "invalid", error.what());
  }
  if (!reply.body.ends_with('\n')) reply.body += '\n';
  co_return reply;
}

}  // namespace outgate
