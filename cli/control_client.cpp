#include "cli/control_client.hpp"

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "net/job.hpp"
#include "net/unix_socket.hpp"
#include "service/local_http.hpp"
#include "session/session.hpp"

namespace outgate {
namespace {

constexpr Duration kAnswerTime = std::chrono::seconds(90);
constexpr size_t kMaxAnswerSize = 256 * kMiB;

template <typename Map, typename Write>
std::string json_map(const Map& map, Write write) {
  JsonObject object;
  for (const auto& [key, value] : map) object.raw(key, write(value));
  return object.done();
}

std::string json_texts(const std::vector<std::string>& texts) { return json_array(texts, JsonObject::quote); }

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

std::string secret_json(const SecretValue& value) {
  JsonObject out;
  out.text("value", value.secret.expose());
  if (!value.variable.empty()) out.text("variable", value.variable);
  if (!value.key_id.empty()) out.text("AccessKeyId", value.key_id);
  if (!value.session_token.empty()) out.text("SessionToken", value.session_token.expose());
  return out.done();
}

JsonObject policy_order(const LoadedPolicy& loaded, const Secrets& secrets) {
  const PolicyInputs& inputs = loaded.inputs;
  const auto file = [](const std::string& bytes) { return '"' + base64_encode(bytes) + '"'; };
  JsonObject resolved;
  resolved.text("name", inputs.name)
      .raw("file", file(inputs.text))
      .raw("allow", json_texts(inputs.allow))
      .raw("deny", json_texts(inputs.deny))
      .raw("credentials", json_texts(inputs.providers))
      .flag("observe", inputs.observes)
      .raw("registries", json_map(inputs.registries, json_texts))
      .raw("lockfiles", json_map(inputs.lockfiles, file));
  if (!inputs.forwards.empty()) resolved.raw("forward", json_texts(inputs.forwards));
  if (!inputs.unlisted.empty()) resolved.text("unlisted", inputs.unlisted);
  std::map<std::string, SecretValue> all = secrets.credentials;
  for (const auto& [name, secret] : secrets.verifiers) {
    if (!all.emplace(name, SecretValue{secret}).second)
      fail("for a daemon, the credential and the verifier `{}` need different names", name);
  }
  return JsonObject().raw("resolved", resolved.done()).raw("secrets", json_map(all, secret_json));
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
