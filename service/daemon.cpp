#include "service/daemon.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "service/control_routes.hpp"
#include "service/logs.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTimeToEnd = 5s;  // Beyond the time to drain.
constexpr Duration kDrainAfterSandbox = 2s;

constexpr size_t kMaxSessions = 16384;
constexpr size_t kMaxStateSize = 4 * kMiB;

// A worker's last state, as the daemon gives it when that cannot. `word` replaces its `state`.
std::string brief_state(const std::string& last, std::string_view word = {}) {
  Json state = Json::parse(last);
  state.keep_members([](std::string_view key, const Json& /*value*/) {
    return key != "env" && key != "ca_pem" && key != "proxy" && key != "dropped" && key != "placeholders";
  });
  if (!word.empty()) state.set("state", word);
  return state.dump();
}

std::vector<uint16_t> forwarded_in(const std::string& state) {
  std::vector<uint16_t> ports;
  const Json root = Json::parse(state);
  for (const Json& item : root["forward"].items()) {
    if (const std::optional<uint16_t> port = parse_port(item.text())) ports.push_back(*port);
  }
  return ports;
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

// A sandbox can make a namespace of its own, so by default it is not enough to be in no session's.
std::string Daemon::objection(int socket) const {
  if (const std::optional<uid_t> user = peer_user(socket); user != geteuid() && user != 0U)
    return "only the daemon's own user may control it";
  const uint64_t network = network_cookie(socket);
  if (network == own_network_) return {};
  if (network == 0 ||
      std::ranges::any_of(sessions_, [&](const auto& entry) { return entry.second->network == network; }))
    return "a sandbox may not control the daemon";
  if (has_strays_)
    return "the caller is in another network namespace, and could be the sandbox of a session that was not "
           "taken up";
  return settings_.trusts_other_networks ? ""
                                         : "the caller is in another network namespace than the daemon, "
                                           "which needs --trust-other-namespaces";
}

Task<> Daemon::serve(Fd listening) {
  own_network_ = network_cookie(listening.get());
  if (own_network_ == 0)
    fail("`serve` needs Linux 5.14 or later, to tell a sandbox from whoever controls it");
  return serve_local(std::move(listening),
                     {kMaxControlBodySize, std::bind_front(answer_by, std::bind_front(&Daemon::route, this)),
                      std::bind_front(&Daemon::objection, this)});
}

Task<> Daemon::stop(Duration drain) {
  const std::map<std::string, EntryPtr> all = sessions_;
  JobSet endings;
  for (const auto& [name, entry] : all) endings.spawn(end(*entry, drain));
  while (!sessions_.empty()) co_await shrunk_.wait();
  co_await logs_.finish();
}

Task<LocalReply> Daemon::route(LocalRequest& request) {
  const Request& head = request.head;
  constexpr std::string_view kSessions = "/v1/sessions/";
  if (head.path() == "/v1/sessions" && head.method == "POST")
    return create(read_create_request(request.body));
  if (head.path() == "/v1/sessions" && head.method == "GET") return list();
  if (is_about_approvals(head)) {
    std::vector<AskWorker> workers;
    workers.reserve(sessions_.size());
    for (const auto& [name, entry] : sessions_) workers.emplace_back(std::bind_front(ask, entry));
    return route_approvals(std::move(workers), request);
  }
  if (!head.path().starts_with(kSessions)) return unknown_route(head);
  const Halves halves = cut(head.path().substr(kSessions.size()), "/");
  const std::string name(halves.before);
  if (!sessions_.contains(name)) return at_once(no_such_session(name));
  return route_session(sessions_.at(name), fmt::format("{} /{}", head.method, halves.after), request);
}

Task<LocalReply> Daemon::route_session(const EntryPtr& entry, const std::string& call,
                                       LocalRequest& request) {
  if (call == "DELETE /") return remove(entry);
  if (call == "POST /attach") return attach(entry, read_attach_request(request.body));
  return route_to_worker(std::bind_front(ask, entry), call, request, *settings_.roots);
}

Task<LocalReply> Daemon::ask(EntryPtr entry, Envelope command, Duration timeout) {
  std::optional<LocalReply> reply = co_await entry->worker.ask(std::move(command), timeout);
  if (!reply && entry->worker.is_gone() && !entry->last_state.empty()) co_return no_such_session(entry->name);
  if (!reply) {
    co_return LocalReply::error(503, "no_answer",
                                fmt::format("the process of the session `{}` does not answer", entry->name));
  }
  note_reply(*entry, *reply);
  co_return std::move(*reply);
}

void Daemon::note_reply(Entry& entry, const LocalReply& reply) {
  const Json state =
      reply.status < 300 && reply.body.size() <= kMaxStateSize ? Json::parse(reply.body) : Json();
  if (state["name"].view() != entry.name) return;
  const bool has_new_policy =
      entry.folder != nullptr && !contains(entry.last_state, state["policy_sha256"].view());
  entry.last_state = brief_state(reply.body);
  try {
    if (has_new_policy) entry.folder->save(entry);
  } catch (const Error& error) {
    // What was saved before still serves to take the session up.
    write_all(STDERR_FILENO, fmt::format("outgate: {}\n", error.what()));
  }
}

Task<LocalReply> Daemon::create(CreateRequest asked) {
  if (asked.authority && settings_.state != nullptr)
    fail(
        "the key of `ca` would not outlive this daemon, and its sessions do; give it to the daemon with "
        "--ca-key");
  const Worker::HandOver spawn = [this](const std::vector<Fd>& channels) {
    if (!spawner_.start("start", channels)) fail_errno("cannot reach the helper that starts sessions");
  };
  const auto entry = std::make_shared<Entry>(*this, SavedSession{asked.name, asked.labels}, spawn);
  Envelope command{"prepare", std::move(asked.for_worker)};
  LocalReply reply = co_await ask(entry, std::move(command));
  if (reply.status != 200) co_return reply;
  if (sessions_.contains(asked.name)) {
    co_return LocalReply::error(
        409, "name_in_use",
        fmt::format("there is a session `{}` already; end it, or choose another name", asked.name));
  }
  if (settings_.state != nullptr && settings_.state->has(asked.name)) {
    co_return LocalReply::error(
        409, "name_in_use",
        fmt::format("the state folder has a session `{}` that was not taken up; choose another name",
                    asked.name));
  }
  if (sessions_.size() == kMaxSessions)
    co_return LocalReply::error(429, "limit_exceeded",
                                fmt::format("the daemon has {} sessions", kMaxSessions));
  if (entry->worker.is_gone()) co_return no_such_session(asked.name);

  command = open_what_it_needs(asked, *entry);
  sessions_.emplace(asked.name, entry);
  keepers_.spawn(keep(entry));
  try {
    co_await logs_.open(entry->name, entry->log);
    reply = co_await ask(entry, std::move(command));
    if (reply.status == 201 && settings_.state != nullptr && !entry->worker.is_gone())
      co_await make_lasting(entry);
  } catch (const Error& error) {
    reply = LocalReply::error(400, "invalid", error.what());
  }
  if (reply.status == 201) co_return reply;
  entry->worker.kill("it could not be started");
  co_await until_removed(entry);
  co_return reply;
}

Envelope Daemon::open_what_it_needs(CreateRequest& asked, Entry& entry) {
  Clerk& clerk = entry.worker.clerk();
  clerk.authority = std::move(asked.authority);
  if (!clerk.authority && settings_.ca)
    clerk.authority = Authority::from_pem(settings_.ca->first, settings_.ca->second, wall_now());
  Envelope command{"start"};
  JsonObject out;
  if (asked.listen.starts_with('/')) {
    entry.socket_file = std::make_unique<UnixListener>(asked.listen);
    command.fds.push_back(entry.socket_file->take());
    out.text("socket", percent_encode(entry.socket = asked.listen));
  } else if (!asked.listen.empty()) {
    command.fds.push_back(open_listener(asked.listen));
  }
  entry.log = whole_log_path(!asked.audit.empty()     ? asked.audit
                             : !settings_.log.empty() ? settings_.log
                                                      : default_log_path(asked.name));
  if (asked.ttl) out.number("ttl", static_cast<uint64_t>(asked.ttl->count()));
  if (clerk.authority) {
    out.text("ca", clerk.authority->pem());
    entry.ca_sha256 = sha256_hex(clerk.authority->pem());
  }
  command.body =
      out.text("command", percent_encode(asked.command))
          .text("folder", percent_encode(asked.folder))
          .text("key_file", percent_encode(settings_.audit.key ? whole_log_path(*settings_.audit.key) : ""))
          .text("name", asked.name)
          .text("labels", asked.labels)
          .text("log", percent_encode(entry.log))
          .done();
  return command;
}

// For as long as the session lasts.
Task<> Daemon::keep(EntryPtr entry) {
  if (settings_.meter != nullptr) settings_.meter->count_sessions(1);
  co_await entry->worker.until_gone();
  entry->watcher.reset();
  entry->worker.release();
  co_await close_log(*entry);
  entry->reserve(0);
  if (!entry->socket_file && !entry->socket.empty())
    unlink(entry->socket.c_str());  // An earlier daemon made it.
  entry->socket_file.reset();
  entry->door.reset();
  if (const StateFolder* folder = std::exchange(entry->folder, nullptr)) folder->remove(entry->name);
  if (settings_.meter != nullptr) settings_.meter->count_sessions(-1);
  sessions_.erase(entry->name);
  shrunk_.notify();
}

Task<> Daemon::end(Entry& entry, Duration drain) {
  Envelope command{"end", std::to_string(drain / 1ms)};
  const std::optional<LocalReply> reply = co_await entry.worker.ask(std::move(command), drain + kTimeToEnd);
  if (reply) note_reply(entry, *reply);
  if (reply) co_await with_timeout(kTimeToEnd, entry.worker.until_gone());
  entry.worker.kill("its process did not end when it was told to");
}

Task<LocalReply> Daemon::remove(EntryPtr entry) {
  co_await end(*entry, {});
  co_await until_removed(entry);
  co_return LocalReply{200, brief_state(entry->last_state, "ended")};
}

Task<> Daemon::until_removed(EntryPtr entry) {
  while (sessions_.contains(entry->name) && sessions_.at(entry->name) == entry) co_await shrunk_.wait();
}

// One that does not answer is listed as it last was.
Task<> Daemon::note_state(EntryPtr entry, std::string& state) {
  Envelope command{"list"};
  const LocalReply reply = co_await ask(entry, std::move(command), kTimeToList);
  if (reply.status != 404 && !entry->last_state.empty()) state = entry->last_state;
}

Task<LocalReply> Daemon::list() {
  std::vector<std::string> states(sessions_.size());
  JobSet asking;
  for (auto state = states.begin(); const auto& [name, entry] : sessions_)
    asking.spawn(note_state(entry, *state++));
  while (asking.size() > 0) co_await asking.shrunk().wait();
  std::erase(states, "");
  co_return LocalReply{200, JsonObject().raw("sessions", json_array(states, std::identity())).done()};
}

Task<> Daemon::watch(Entry& entry, Target target) {
  co_await target.until_gone();
  co_await end(entry, kDrainAfterSandbox);
}

Task<LocalReply> Daemon::attach(EntryPtr entry, AttachRequest asked) {
  if (entry->is_attached)
    co_return LocalReply::error(409, "already_attached",
                                fmt::format("the session `{}` has a sandbox already", entry->name));
  Target target = asked.pid ? Target::of_process(*asked.pid) : Target::of_path(asked.netns);
  entry->is_attached = true;
  FenceSockets sockets;
  std::vector<uint16_t> forwarded = forwarded_in(entry->last_state);
  try {
    sockets = co_await fencer_.raise(target, asked.guest, std::move(forwarded));
  } catch (const Error& error) {
    entry->is_attached = false;
    co_return LocalReply::error(409, "cannot_attach", error.what());
  }
  entry->network = network_cookie(sockets.explicit_proxy.get());
  entry->namespace_inode = inode_of(target);
  entry->pid = asked.pid.value_or(0);
  entry->netns = asked.netns;
  try {
    if (entry->folder != nullptr) entry->folder->save(*entry);
  } catch (const Error& error) {
    // The fence is dead without its sockets, and the next try replaces it.
    entry->is_attached = false;
    entry->network = 0;
    co_return LocalReply::error(409, "cannot_attach", error.what());
  }
  Envelope command{"attach", "", std::move(sockets).to_list()};
  LocalReply reply = co_await ask(entry, std::move(command));
  if (!entry->worker.is_gone()) entry->watcher.emplace(watch(*entry, std::move(target)));
  co_return reply;
}

}  // namespace outgate
