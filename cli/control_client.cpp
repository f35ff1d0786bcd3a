#include "cli/control_client.hpp"

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/control_sockets.hpp"
#include "net/job.hpp"
#include "net/unix_socket.hpp"
#include "service/api_input.hpp"
#include "service/local_http.hpp"
#include "session/session.hpp"

namespace outgate {
namespace {

constexpr Duration kAnswerTime = std::chrono::seconds(90);
constexpr Duration kTimeToFind = std::chrono::seconds(3);
constexpr size_t kMaxAnswerSize = 256 * kMiB;

}  // namespace

ControlClient::ControlClient(const std::optional<std::string>& path)
    : path_(path.value_or(environment_value("OUTGATE_CONTROL"))) {
  if (path_.empty()) path_ = "/run/outgate/control.sock";
}

std::vector<ControlClient> ControlClient::find_all(const std::optional<std::string>& path) {
  const ControlClient daemon(path);
  if (path || !environment_value("OUTGATE_CONTROL").empty()) return {daemon};
  std::vector<ControlClient> all;
  for (const std::string& socket : control_sockets()) all.emplace_back(socket).is_found_ = true;
  if (connect_unix(daemon.path())) all.push_back(daemon);
  return all;
}

std::vector<std::pair<ControlClient, Json>> ControlClient::gather(const std::optional<std::string>& path,
                                                                  const std::string& route,
                                                                  std::string_view key) {
  const std::vector<ControlClient> servers = find_all(path);
  std::vector<std::pair<ControlClient, Json>> found;
  for (const ControlClient& server : servers) {
    std::optional<std::optional<Json>> answer;
    try {
      Loop().run(store_result(
          with_timeout(server.is_found_ ? kTimeToFind : kAnswerTime, server.ask("GET", route, "")), answer));
      if (!answer || !*answer) fail("the session at {} does not answer; it may be stopped", server.path());
      for (const Json& item : (**answer)[key].items()) found.emplace_back(server, item);
    } catch (const Error& error) {
      if (!server.is_found_ && servers.size() == 1) throw;
      fmt::print(stderr, "outgate: {}\n", error.what());
    }
  }
  return found;
}

ControlClient ControlClient::find(const std::optional<std::string>& path, const std::string& session) {
  check_session_name(session);
  if (const std::vector<ControlClient> all = find_all(path); all.size() == 1 && !all.front().is_found_)
    return all.front();
  std::vector<std::string> places, names;
  std::optional<ControlClient> found;
  for (const auto& [server, state] : gather(path, "/v1/sessions", "sessions")) {
    names.push_back(state["name"].text());
    if (names.back() != session) continue;
    if (!server.is_found_) return server;  // A `run` cannot take a name away from the daemon's scripts.
    places.push_back(server.path());
    found = server;
  }
  if (places.size() > 1)
    fail("several sessions are named `{}`; choose one with --control: {}", session, join(places, ", "));
  if (!found) {
    fail("there is no session `{}`; {}", session,
         names.empty() ? "none is running, and there is no daemon at " + ControlClient(path).path()
                       : suggest_among(session, std::vector<std::string_view>(names.begin(), names.end())));
  }
  return *found;
}

Fd ControlClient::connect() const {
  Fd socket = connect_unix(path_);
  if (!socket && is_found_) fail_errno("cannot reach the session at {}", path_);
  if (!socket)
    fail_errno("cannot reach a daemon at {} (start one with `outgate serve --control {}`)", path_, path_);
  if (is_found_ && !is_own_server(socket.get(), path_))
    fail("{} has been replaced by another program's socket", path_);
  return socket;
}

// `take` is first shown nothing, when the head of a good reply has come.
Task<> ControlClient::exchange(std::string method, std::string route, std::string body,
                               std::function<void(std::string_view)> take) const {
  Stream stream(connect());
  Http1Wire wire(stream);
  wire.put_line({method, " ", route, " HTTP/1.1\r\nHost: outgate"});
  wire.put_fields_and_framing({}, {true, body.size()}, false);
  wire.put(body);
  co_await with_timeout(kAnswerTime, stream.flush());
  const std::optional<bool> heard =
      co_await with_timeout(kAnswerTime, read_local_head(stream, wire, Http1Parser::Expect::response));
  if (heard != true) fail("the daemon at {} did not answer", path_);
  const bool is_good = wire.parser().head().status / 100 == 2;
  std::string refusal;
  if (is_good) take("");
  const auto pass = [&](std::string_view bytes) {
    is_good ? take(bytes) : void(refusal += bytes);
    return refusal.size() < kMiB;
  };
  const bool is_whole = co_await read_local_body(stream, wire, pass);
  if (!is_good) fail("{}", Json::parse(refusal)["error"].text());
  if (!is_whole) fail("the daemon at {} broke off its answer", path_);
}

Task<Json> ControlClient::ask(std::string method, std::string route, std::string body) const {
  std::string answer;
  const auto keep = [&answer](std::string_view bytes) {
    if (answer.append(bytes).size() > kMaxAnswerSize) fail("the daemon's answer is too long");
  };
  co_await exchange(std::move(method), std::move(route), std::move(body), keep);
  co_return Json::parse(answer);
}

Json ControlClient::call(std::string_view method, const std::string& route, std::string body) const {
  std::optional<Json> answer;
  Loop().run(store_result(ask(std::string(method), route, std::move(body)), answer));
  return answer.value_or(Json());
}

Task<> ControlClient::follow(std::string session, std::function<void()> on_open,
                             std::function<void(std::string_view)> on_record) const {
  std::string unread;
  const auto take = [&](std::string_view bytes) {
    if (on_open) std::exchange(on_open, nullptr)();
    Halves line = cut(unread.append(bytes), "\n");
    for (; line.found; line = cut(line.after, "\n")) on_record(line.before);
    unread.erase(0, unread.size() - line.before.size());
  };
  co_await exchange("GET", session_route(session, "/events"), "", take);
}

std::string session_route(const std::string& name, std::string_view rest) {
  check_session_name(name);
  return fmt::format("/v1/sessions/{}{}", name, rest);
}

void ControlClient::start_keepers(const std::string& session, const Policy& policy, const Secrets& secrets,
                                  Keepers& keepers, Keepers::Life life,
                                  const std::vector<std::string>& revoked) const {
  const auto open_line = [&](std::string_view name) {
    Fd socket = connect();
    if (!write_all(socket.get(), fmt::format("POST {}/keepers/{} HTTP/1.1\r\nHost: outgate\r\n\r\n",
                                             session_route(session), name)))
      fail_errno("cannot reach the daemon at {}", path_);
    std::optional<Envelope> answer = Channel(std::move(socket)).receive(kAnswerTime);
    if (!answer || answer->fds.empty()) {
      fail("the daemon at {} cannot have `{}` kept fresh: {}", path_, name,
           answer ? Json::parse(cut(answer->body, "\r\n\r\n").after)["error"].text() : "it did not answer");
    }
    return std::move(*answer);
  };
  for (const CredentialSpec& spec : policy.credentials) {
    if (!needs_keeper(spec) || is_one_of(spec.name, revoked)) continue;
    Envelope line = open_line(spec.name);
    keepers.start(spec, secrets, std::move(line.fds.front()), std::make_shared<TrustStore>(line.body), life);
  }
  if (const std::vector<std::string>& command = policy.approvals.notify; !command.empty())
    keepers.start_notifier(command, std::move(open_line(kNotifier).fds.front()), life);
}

JsonObject policy_order(const LoadedPolicy& loaded, const Secrets& secrets) {
  std::map<std::string, SecretValue> all = secrets.credentials;
  for (const auto& [name, secret] : secrets.verifiers) {
    if (!all.emplace(name, SecretValue{secret}).second)
      fail("for a daemon, the credential and the verifier `{}` need different names", name);
  }
  JsonObject values;
  for (const auto& [name, value] : all) values.raw(name, secret_json(value));
  return JsonObject().raw("resolved", resolved_json(loaded.inputs)).raw("secrets", values.done());
}

JsonObject create_request(const SessionOptions& options, const LoadedPolicy& loaded, const Secrets& secrets) {
  if (const UpstreamOptions& upstream = options.upstream;
      upstream.resolver || upstream.proxy || upstream.synthetic_range || !upstream.ca_files.empty() ||
      !upstream.permitted.empty()) {
    fail(
        "--resolver, --allow-address, --synthetic-range and --upstream-* are the daemon's; give them to "
        "`outgate serve`");
  }
  if (options.proofs.key || options.proofs.syncs)
    fail("--audit-key and --audit-sync are the daemon's; give them to `outgate serve`");
  JsonObject order = policy_order(loaded, secrets);
  if (!options.command.empty()) order.text("command", options.command).text("folder", options.folder);
  if (options.name) order.text("name", *options.name);
  if (options.audit)
    order.text("audit", options.audit == "-" ? "-" : std::filesystem::absolute(*options.audit).string());
  if (const auto ca = read_ca(options.ca))
    order.raw(
        "ca",
        JsonObject().text("cert", ca->first.text.expose()).text("key", ca->second.text.expose()).done());
  return order;
}

std::vector<std::string> variables_in(const Json& reply) {
  std::vector<std::string> variables;
  for (const auto& [name, value] : reply["env"].members())
    variables.push_back(fmt::format("{}={}", name, value.view()));
  return variables;
}

}  // namespace outgate
