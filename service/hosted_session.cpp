#include "service/hosted_session.hpp"

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "service/environment.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxFeeds = 16;

}  // namespace

HostedSession::HostedSession(SessionParts& parts, const RuntimeConfig& config)
    : session_(parts.asked.name, parts.asked.policy, parts.asked.secrets, parts.log, parts.asked.labels),
      authority_(std::move(*parts.asked.authority)),
      labels_(parts.asked.labels),
      proxy_url_(attached_proxy_url()),
      socket_file_(std::move(parts.socket_file)) {
  const Lane::Scope scope(*lane_);
  config.guard_passwords(session_.vault());
  live_.emplace(session_, authority_, config);
  if (parts.listening) listen(parts);
  if (parts.asked.ttl) expiry_.set(*parts.asked.ttl);
}

void HostedSession::listen(SessionParts& parts) {
  const Secret password(socket_file_ ? "" : to_hex(random_bytes(24)));
  proxy_url_ = socket_file_ ? "unix://" + parts.asked.listen
                            : fmt::format("http://{}:{}@{}", session_.name(), password.expose(),
                                          local_endpoint(parts.listening.get()).text());
  live_->listen(std::move(parts.listening), password);
}

Task<> HostedSession::live() {
  while (!drain_ && !expiry_.expired()) co_await changed_.wait();
  if (drain_ > Duration::zero()) co_await live_->drain(*drain_);
  watcher_.reset();
  live_.reset();
  socket_file_.reset();
  for (const std::shared_ptr<EventFeed>& feed : feeds_) feed->close();
  changed_.notify();
}

std::string HostedSession::state(bool with_settings) const {
  const Session::Totals& totals = session_.totals();
  JsonObject out;
  out.text("name", session_.name())
      .text("state", has_ended()             ? "ended"
                     : session_.suspension() ? "suspended"
                                             : "active")
      .flag("attached", watcher_.has_value())
      .raw("labels", labels_)
      .text("policy_sha256", session_.policy()->sha256)
      .text("audit", session_.journal().log().path())
      .raw("counters", JsonObject()
                           .number("allowed", totals.allowed)
                           .number("denied", session_.denials().count())
                           .number("lost_records", session_.journal().lost())
                           .done())
      .raw("upload", JsonObject().number("bytes", session_.budgets().uploaded()).done())
      .number("received", totals.received);
  if (!with_settings) return out.done();
  JsonObject env;
  for (const std::string& entry : session_variables(session_.name(), *session_.policy(), session_.vault()))
    env.text(cut(entry, "=").before, cut(entry, "=").after);
  env.text("OUTGATE_PROXY", proxy_url_);
  if (contains(proxy_url_, "@") && !socket_file_) {
    for (const char* name : {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"})
      env.text(name, proxy_url_);
  }
  return out.raw("env", env.done()).text("ca_pem", authority_.pem()).text("proxy", proxy_url_).done();
}

Task<LocalReply> HostedSession::describe_fully(int status) { co_return LocalReply{status, state(true)}; }
Task<LocalReply> HostedSession::describe() { co_return LocalReply{200, state(false)}; }

Task<> HostedSession::watch(std::shared_ptr<Attachment> attachment) {
  co_await attachment->target.until_gone();
  if (!drain_) drain_ = std::chrono::seconds(2);
  changed_.notify();
}

Task<LocalReply> HostedSession::attach(std::shared_ptr<Attachment> attachment) {
  session_.record_event("attach");
  live_->attach(std::move(attachment->sockets));
  watcher_.emplace(watch(std::move(attachment)));
  return describe();
}

// What a change has cut off is closed in the next turns, and its records are written.
Task<LocalReply> HostedSession::settle() {
  for (int turn = 0; turn < Proxy::kTurnsToClose; ++turn) co_await Loop::current().end_of_turn().wait();
  session_.journal().flush();
  co_return LocalReply{200, state(true)};
}

Task<LocalReply> HostedSession::update(UpdateRequest asked) {
  live_->proxy().set_policy(std::move(asked.policy), asked.secrets);
  return settle();
}

Task<LocalReply> HostedSession::set_secret(std::string name, std::optional<SecretValue> value) {
  if (session_.policy()->credential(name) == nullptr)
    co_return LocalReply::error(404, "no_such_credential",
                                fmt::format("the session has no credential `{}`", printable(name, 64)));
  live_->proxy().set_secret(name, value.value_or(SecretValue()));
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
