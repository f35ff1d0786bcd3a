#include "cli/control_client.hpp"

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "net/job.hpp"
#include "net/unix_socket.hpp"
#include "service/api_input.hpp"
#include "service/local_http.hpp"
#include "session/session.hpp"

namespace outgate {
namespace {

constexpr Duration kAnswerTime = std::chrono::seconds(90);
constexpr size_t kMaxAnswerSize = 256 * kMiB;

}  // namespace

ControlClient::ControlClient(const std::optional<std::string>& path)
    : path_(path.value_or(environment_value("OUTGATE_CONTROL"))) {
  if (path_.empty()) path_ = "/run/outgate/control.sock";
}

// `take` is first shown nothing, when the head of a good reply has come.
Task<> ControlClient::exchange(std::string method, std::string route, std::string body,
                               std::function<void(std::string_view)> take) const {
  Fd socket = connect_unix(path_);
  if (!socket)
    fail_errno("cannot reach a daemon at {} (start one with `outgate serve --control {}`)", path_, path_);
  Stream stream(std::move(socket));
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
  for (const CredentialSpec& spec : policy.credentials) {
    if (!needs_keeper(spec) || is_one_of(spec.name, revoked)) continue;
    Fd socket = connect_unix(path_);
    if (!socket || !write_all(socket.get(), fmt::format("POST {} HTTP/1.1\r\nHost: outgate\r\n\r\n",
                                                        session_route(session, "/keepers/" + spec.name))))
      fail_errno("cannot reach the daemon at {}", path_);
    std::optional<Envelope> answer = Channel(std::move(socket)).receive(kAnswerTime);
    if (!answer || answer->fds.empty()) {
      fail("the daemon at {} cannot have `{}` kept fresh: {}", path_, spec.name,
           answer ? Json::parse(cut(answer->body, "\r\n\r\n").after)["error"].text() : "it did not answer");
    }
    keepers.start(spec, secrets, std::move(answer->fds.front()), std::make_shared<TrustStore>(answer->body),
                  life);
  }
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
  JsonObject order = policy_order(loaded, secrets);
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
