#include "service/daemon.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr Duration kSharedThreadTimeout = std::chrono::milliseconds(10);

constexpr size_t kMaxSessions = 16384;
constexpr size_t kMaxBodySize = 96 * kMiB;  // A policy and its lockfiles.

Task<LocalReply> at_once(LocalReply reply) { co_return reply; }

Task<LocalReply> unknown_route(const Request& head) {
  return at_once(LocalReply::error(404, "no_such_route",
                                   fmt::format("the API has no {} {}", head.method, printable(head.path()))));
}

// Port 0 asks for any that is free.
Fd open_listener(std::string_view text) {
  std::optional<Endpoint> endpoint =
      text.ends_with(":0") ? Endpoint::parse(text.substr(0, text.size() - 2), 0) : Endpoint::parse(text);
  if (!endpoint)
    fail("`listen` is `{}`; write ADDRESS:PORT, or the absolute path of a Unix socket", printable(text));
  return open_server_socket(*endpoint, SOCK_STREAM);
}

}  // namespace

Daemon::Daemon(const RuntimeConfig& config, Settings settings, Fencer& fencer, Logs& logs)
    : settings_(std::move(settings)), fencer_(fencer), logs_(logs), load_(settings_.threads) {
  for (size_t i = 0; i < settings_.threads; ++i)
    workers_.emplace_back(config, Loop::current(), std::bind_front(&Daemon::forget, this));
}

void Daemon::forget(const std::string& name) {
  --load_[sessions_.extract(name).mapped()->worker];
  shrunk_.notify();
}

// A sandbox can make a namespace of its own, so by default it is not enough to be in no session's.
std::string Daemon::objection(int socket) const {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      (peer.uid != geteuid() && peer.uid != 0))
    return "only the daemon's own user may control it";
  const uint64_t network = network_cookie(socket);
  if (network == own_network_) return {};
  if (network == 0 ||
      std::ranges::any_of(sessions_, [&](const auto& entry) { return entry.second->network == network; }))
    return "a sandbox may not control the daemon";
  return settings_.trusts_other_networks ? ""
                                         : "the caller is in another network namespace than the daemon, "
                                           "which needs --trust-other-namespaces";
}

Task<> Daemon::serve(Fd listening) {
  own_network_ = network_cookie(listening.get());
  if (own_network_ == 0)
    fail("`serve` needs Linux 5.14 or later, to tell a sandbox from whoever controls it");
  return serve_local(std::move(listening), {kMaxBodySize, std::bind_front(&Daemon::answer, this),
                                            std::bind_front(&Daemon::objection, this)});
}

Task<> Daemon::stop(Duration drain) {
  for (const auto& [name, entry] : sessions_)
    static_cast<void>(
        workers_[entry->worker].ask(name, [drain](HostedSession& session) { return session.end(drain); }));
  while (!sessions_.empty()) co_await shrunk_.wait();
}

Task<LocalReply> Daemon::answer(LocalRequest request) {
  LocalReply reply;
  try {
    reply = co_await route(request);
  } catch (const std::exception& error) {
    reply = LocalReply::error(400, "invalid", error.what());
  }
  if (!reply.body.ends_with('\n')) reply.body += '\n';
  co_return reply;
}

Task<LocalReply> Daemon::route(LocalRequest& request) {
  const Request& head = request.head;
  constexpr std::string_view kSessions = "/v1/sessions/";
  if (head.path() == "/v1/sessions" && head.method == "POST")
    return create(read_create_request(request.body));
  if (head.path() == "/v1/sessions" && head.method == "GET") return list();
  if (!head.path().starts_with(kSessions)) return unknown_route(head);
  const Halves halves = cut(head.path().substr(kSessions.size()), "/");
  const std::string name(halves.before);
  if (!sessions_.contains(name)) return at_once(no_such_session(name));
  return route_session(name, fmt::format("{} /{}", head.method, halves.after), request);
}

Task<LocalReply> Daemon::route_session(const std::string& name, const std::string& call,
                                       LocalRequest& request) {
  Worker& worker = workers_[sessions_.at(name)->worker];
  const auto ask = [&](auto command, auto... values) {
    return worker.ask(name, [=](HostedSession& session) { return (session.*command)(values...); });
  };
  if (call == "GET /") return ask(&HostedSession::describe_fully, 200);
  if (call == "DELETE /") return ask(&HostedSession::end, Duration::zero());
  if (call == "POST /attach") return attach(name, read_attach_request(request.body));
  if (call == "PUT /policy") return ask(&HostedSession::update, read_update_request(request.body));
  if (call == "POST /suspend" || call == "POST /resume")
    return ask(&HostedSession::set_suspended, call == "POST /suspend");
  if (call == "GET /events") return worker.stream_events(name, request.socket);
  const Halves secret = cut(call, " /secrets/");
  if (secret.before != "PUT" && secret.before != "DELETE") return unknown_route(request.head);
  return ask(&HostedSession::set_secret, std::string(secret.after),
             secret.before == "PUT" ? std::optional(read_secret_request(request.body)) : std::nullopt);
}

Task<LocalReply> Daemon::create(CreateRequest asked) {
  if (sessions_.contains(asked.name))
    return at_once(LocalReply::error(
        409, "name_in_use",
        fmt::format("there is a session `{}` already; end it, or choose another name", asked.name)));
  if (sessions_.size() == kMaxSessions)
    return at_once(
        LocalReply::error(429, "limit_exceeded", fmt::format("the daemon has {} sessions", kMaxSessions)));
  static_cast<void>(Vault(*asked.policy, asked.secrets));  // It objects before any file is made.
  if (!asked.authority)
    asked.authority = settings_.ca
                          ? Authority::from_pem(settings_.ca->first, settings_.ca->second, wall_now())
                          : Authority::generate(wall_now());

  auto parts = std::make_shared<SessionParts>();
  if (asked.listen.starts_with('/')) {
    parts->socket_file = std::make_unique<UnixListener>(asked.listen);
    parts->listening = parts->socket_file->take();
  } else if (!asked.listen.empty()) {
    parts->listening = open_listener(asked.listen);
  }
  parts->log = !asked.audit.empty() ? logs_.open(asked.audit, kSharedThreadTimeout)
               : settings_.log      ? settings_.log
                                    : logs_.open(default_log_path(asked.name));
  const auto worker = static_cast<size_t>(std::ranges::min_element(load_) - load_.begin());
  ++load_[worker];
  sessions_.emplace(asked.name, std::make_shared<Entry>(Entry{worker}));
  parts->asked = std::move(asked);
  return workers_[worker].open(std::move(parts));
}

Task<LocalReply> Daemon::list() {
  std::vector<Task<LocalReply>> asked;
  asked.reserve(sessions_.size());
  for (const auto& [name, entry] : sessions_)
    asked.push_back(workers_[entry->worker].ask(name, std::mem_fn(&HostedSession::describe)));
  std::vector<std::string> states;
  for (Task<LocalReply>& task : asked) {
    LocalReply reply = co_await task;
    if (reply.status == 200) states.push_back(std::move(reply.body));
  }
  co_return LocalReply{200, JsonObject().raw("sessions", json_array(states, std::identity())).done()};
}

Task<LocalReply> Daemon::attach(std::string name, AttachRequest asked) {
  const std::shared_ptr<Entry> entry = sessions_.at(name);
  if (entry->is_attached)
    co_return LocalReply::error(409, "already_attached",
                                fmt::format("the session `{}` has a sandbox already", name));
  const auto attachment = std::make_shared<Attachment>();
  attachment->target = asked.pid ? Target::of_process(*asked.pid) : Target::of_path(asked.netns);
  entry->is_attached = true;
  try {
    attachment->sockets = co_await fencer_.raise(attachment->target, asked.guest);
  } catch (const Error& error) {
    entry->is_attached = false;
    co_return LocalReply::error(409, "cannot_attach", error.what());
  }
  entry->network = network_cookie(attachment->sockets.explicit_proxy.get());
  // The name may be another session's by now.
  if (const auto found = sessions_.find(name); found == sessions_.end() || found->second != entry)
    co_return no_such_session(name);
  Worker::Command command = [attachment](HostedSession& session) { return session.attach(attachment); };
  LocalReply reply = co_await workers_[entry->worker].ask(name, std::move(command));
  co_return reply;
}

}  // namespace outgate
