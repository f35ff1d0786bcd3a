#include "service/hosted_session.hpp"

#include <unistd.h>

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "policy/validate/validate.hpp"
#include "service/environment.hpp"
#include "service/keeper.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxFeeds = 16;

}  // namespace

HostedSession::HostedSession(SessionParts& parts, const RuntimeConfig& config)
    : session_(parts.name, parts.policy, std::move(*parts.vault), parts.log, parts.labels),
      authority_(std::move(*parts.authority)),
      inputs_(parts.inputs),
      may_ask_(parts.may_ask),
      labels_(parts.labels),
      key_file_(parts.key_file),
      proxy_url_(attached_proxy_url()) {
  config.guard_passwords(session_.vault());
  session_.command = parts.command;
  session_.folder = parts.folder;
  live_.emplace(session_, authority_, config);
  keepers_.emplace(live_->proxy().context());
  if (parts.listening) listen(parts);
  if (parts.ttl) expiry_.set(*parts.ttl);
}

void HostedSession::listen(SessionParts& parts) {
  has_password_ = parts.socket_path.empty();
  const Secret password(has_password_ ? to_hex(random_bytes(24)) : "");
  proxy_url_ = !has_password_ ? "unix://" + parts.socket_path
                              : fmt::format("http://{}:{}@{}", session_.name(), password.expose(),
                                            local_endpoint(parts.listening.get()).text());
  live_->listen(std::move(parts.listening), password);
}

Task<> HostedSession::live() {
  while (!drain_ && !expiry_.expired()) co_await changed_.wait();
  if (drain_ > Duration::zero()) co_await live_->drain(*drain_);
  keepers_.reset();
  live_.reset();
  is_attached_ = false;
  for (const std::shared_ptr<EventFeed>& feed : feeds_) feed->close();
  changed_.notify();
}

std::string HostedSession::state(bool with_settings, const JsonObject& more) const {
  const Session::Totals& totals = session_.totals();
  JsonObject out;
  out.text("name", session_.name())
      .text("state", has_ended()             ? "ended"
                     : session_.suspension() ? "suspended"
                                             : "active")
      .flag("attached", is_attached_)
      .number("pid", static_cast<uint64_t>(getpid()))
      .raw("labels", labels_)
      .text("policy_sha256", session_.policy()->sha256)
      .text("audit", session_.journal().log().path())
      .raw("counters", JsonObject()
                           .number("allowed", totals.allowed)
                           .number("denied", session_.denials().count())
                           .number("lost_records", session_.journal().lost())
                           .done())
      .raw("upload", JsonObject().number("bytes", session_.budgets().uploaded()).done())
      .number("received", totals.received)
      .add_all(more);
  if (const std::vector<uint16_t> ports = session_.policy()->forwarded_ports(); !ports.empty())
    out.raw("forward", json_array(ports, [](uint16_t port) { return std::to_string(port); }));
  if (!with_settings) return out.done();
  if (!key_file_.empty()) out.text("audit_key", key_file_);
  JsonObject env;
  for (const std::string& entry : session_variables(session_.name(), *session_.policy(), session_.vault()))
    env.text(cut(entry, "=").before, cut(entry, "=").after);
  env.text("OUTGATE_PROXY", proxy_url_);
  if (has_password_) {
    for (const char* name : {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"})
      env.text(name, proxy_url_);
  }
  JsonObject logins;
  for (const CredentialSpec& spec : session_.policy()->credentials) {
    if (spec.login() != nullptr) logins.text(spec.name, session_.vault().entry(spec.name).placeholder);
  }
  if (logins.done() != "{}") out.raw("placeholders", logins.done());
  return out.raw("env", env.done()).text("ca_pem", authority_.pem()).text("proxy", proxy_url_).done();
}

Task<LocalReply> HostedSession::describe_fully(int status) { co_return LocalReply{status, state(true)}; }
Task<LocalReply> HostedSession::describe() { co_return LocalReply{200, state(false)}; }

void HostedSession::publish(Fd listening, Publication publication, OpenInside open_inside) {
  const auto& kept = published_.emplace_back(std::move(publication), std::move(open_inside));
  live_->publish(std::move(listening), kept.first, kept.second);
}

Task<LocalReply> HostedSession::attach(FenceSockets sockets, bool is_event) {
  if (is_event) session_.record_event("attach");
  live_->attach(std::move(sockets));
  is_attached_ = true;
  captured_ = session_.policy()->forwarded_ports();
  return describe();
}

// What a change has cut off is closed in the next turns, and its records are written.
Task<LocalReply> HostedSession::settle(JsonObject more) {
  for (int turn = 0; turn < Proxy::kTurnsToClose; ++turn) co_await Loop::current().end_of_turn().wait();
  session_.journal().flush();
  co_return LocalReply{200, state(true, more)};
}

void HostedSession::add_keeper(const std::string& credential, Fd end) {
  if (credential != kNotifier) return keepers_->add(credential, std::move(end));
  live_->proxy().context().approvals.notify =
      [line = std::make_shared<Channel>(std::move(end))](const std::string& text) {
        if (line->has_room()) line->send({"notify", text});
      };
}

Task<LocalReply> HostedSession::describe_activity() {
  const auto host = [](const auto& entry) {
    return JsonObject()
        .text("host", entry.first)
        .number("sent", entry.second.sent)
        .number("received", entry.second.received)
        .done();
  };
  const auto refusal = [](const Denial& denial) {
    return JsonObject()
        .number("id", denial.id)
        .text("subject", denial.subject)
        .text("reason", name_of(denial.refusal.reason))
        .text("detail", denial.refusal.detail)
        .text("remedy", denial.refusal.remedy)
        .text("rule", denial.rule)
        .done();
  };
  return at_once({200, JsonObject()
                           .raw("hosts", json_array(live_->proxy().context().gate.traffic(), host))
                           .raw("refusals", json_array(session_.denials().recent(), refusal))
                           .done()});
}

Task<LocalReply> HostedSession::list_approvals() {
  return at_once({200, live_->proxy().context().approvals.list()});
}

Task<LocalReply> HostedSession::answer(const std::string& id, const std::string& by, AnswerRequest given) {
  if (!live_->proxy().context().approvals.answer(id, given.allows, given.is_for_session, by))
    return at_once(no_such_approval(id));
  session_.journal().flush();
  return at_once({200, JsonObject()
                           .text("id", id)
                           .text("session", name())
                           .text("verdict", given.allows ? "allow" : "deny")
                           .text("for", given.is_for_session ? "session" : "once")
                           .done()});
}

Task<LocalReply> HostedSession::update(UpdateRequest asked, Change change) {
  if (asked.policy->asks() && !may_ask_)
    fail(
        "this sandbox can reach the user's terminals, and so could answer for itself; give `ask` or "
        "`unlisted: ask` when it starts");
  for (const Forward& forward : asked.policy->forwards) {
    if (is_attached_ && !is_one_of(forward.port, captured_))
      fail("{}: a port can be forwarded only if it was when the sandbox was attached", forward.rule.location);
  }
  JsonObject more;
  more.raw("dropped", json_array(find_dropped_parts(*session_.policy(), *asked.policy), JsonObject::quote));
  const PolicyPtr before = session_.policy();
  live_->proxy().set_policy(std::move(asked.policy), asked.secrets);
  inputs_ = std::move(asked.inputs);
  if (change == Change::replaces) live_->proxy().context().approvals.forget_answers();
  for (const CredentialSpec& spec : before->credentials) {
    if (session_.policy()->credential(spec.name) == nullptr || asked.secrets.credentials.contains(spec.name))
      keepers_->drop(spec.name);
  }
  return settle(std::move(more));
}

Task<LocalReply> HostedSession::set_secret(std::string name, std::optional<SecretValue> value) {
  if (session_.policy()->credential(name) == nullptr)
    co_return LocalReply::error(404, "no_such_credential",
                                fmt::format("the session has no credential `{}`", printable(name, 64)));
  live_->proxy().set_secret(name, value.value_or(SecretValue()));
  keepers_->drop(name);
  LocalReply reply = co_await settle();
  co_return reply;
}

Task<LocalReply> HostedSession::set_suspended(bool suspended) {
  suspended ? session_.suspend({Reason::session_suspended, "the session has been suspended"})
            : session_.resume();
  return settle();
}

Task<LocalReply> HostedSession::end(Duration drain) {
  if (!drain_) drain_ = drain;
  changed_.notify();
  while (!has_ended()) co_await changed_.wait();
  co_await Loop::current().end_of_turn().wait();
  co_return LocalReply{200, state(false)};
}

std::shared_ptr<EventFeed> HostedSession::add_feed() {
  std::erase_if(feeds_, [](const std::shared_ptr<EventFeed>& feed) { return feed->is_closed(); });
  if (feeds_.size() == kMaxFeeds) fail("the session already has {} readers of its events", kMaxFeeds);
  session_.journal().on_written = [this](std::string_view lines) {
    for (const std::shared_ptr<EventFeed>& feed : feeds_) feed->add(lines);
  };
  return feeds_.emplace_back(std::make_shared<EventFeed>());
}

}  // namespace outgate
