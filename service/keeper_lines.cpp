#include "service/keeper_lines.hpp"

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "identity/command.hpp"
#include "identity/injector.hpp"
#include "service/api_input.hpp"
#include "service/keeper.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestWait = 45s;

Refusal unavailable(const CredentialSpec& spec, std::string_view cause) {
  return {Reason::credential_unavailable, fmt::format("no new token could be got for `{}`", spec.name),
          std::string(cause)};
}

Task<Refusal> hand_over(Channel& keeper, bool& has_lent, Fd socket, Outcome& outcome) {
  has_lent = true;
  keeper.send(envelope_with("socket", "", std::move(socket)));
  const std::optional<Envelope> news = co_await keeper.next();
  if (!news) co_return internal_error();
  const Json said = Json::parse(news->body);
  outcome.status = static_cast<int>(said["status"].count());
  outcome.received = said["received"].count();
  for (const Reason reason : {Reason::upstream_timeout, Reason::upstream_certificate,
                              Reason::upstream_tls_failed, Reason::upstream_malformed}) {
    if (name_of(reason) == said["reason"].view()) co_return Refusal{reason, said["detail"].text()};
  }
  co_return said["reason"].view().empty() ? Refusal()
                                          : Refusal{Reason::upstream_reset, said["detail"].text()};
}

}  // namespace

void KeeperLines::add(const std::string& credential, Fd end) {
  const PolicyPtr& policy = context_.session.policy();
  const CredentialSpec* spec = policy->credential(credential);
  if (spec == nullptr || !needs_keeper(*spec))
    fail("the session has no credential `{}` that is refreshed or renewed", printable(credential, 64));
  drop(credential);
  const LinePtr line = lines_[credential] = std::make_shared<Line>(policy, credential, std::move(end));
  if (spec->renewal) context_.renewals = this;
  if (spec->refresh) jobs_.spawn(refresh(line));
}

void KeeperLines::drop(const std::string& credential) {
  const auto node = lines_.extract(credential);
  if (!node) return;
  node.mapped()->is_dropped = true;
  node.mapped()->channel.shut();
  node.mapped()->changed.notify();
}

Task<Refusal> KeeperLines::make_fresh(std::string credential) {
  const auto found = lines_.find(credential);
  if (found == lines_.end() || !found->second->spec.renewal || steady_now() < found->second->ask_at)
    co_return Refusal();
  const LinePtr line = found->second;
  Envelope question{"use"};
  const bool has_answer = co_await ask(line, std::move(question), kLongestWait);
  if (line->is_dropped || steady_now() < line->valid_until) co_return Refusal();
  co_return has_answer ? line->last.refusal : unavailable(line->spec, "that takes too long");
}

Task<Renewals::Renewed> KeeperLines::renew(std::string credential, std::string client_secret) {
  if (!lines_.contains(credential)) co_return Renewed{revoked_credential(credential)};
  const LinePtr line = lines_.at(credential);
  Envelope question{"renew", std::move(client_secret)};
  const bool has_answer = co_await ask(line, std::move(question), kLongestWait);
  co_return has_answer ? line->last : Renewed{unavailable(line->spec, "that takes too long")};
}

// Those who ask at the same time share one answer. It is waited for even if they have all left.
Task<bool> KeeperLines::ask(LinePtr line, Envelope question, Duration timeout) {
  const Deadline deadline(line->changed, timeout);
  if (!std::exchange(line->is_busy, true)) jobs_.spawn(converse(line, std::move(question)));
  while (line->is_busy && !deadline.expired()) co_await line->changed.wait();
  co_return !deadline.expired();
}

Task<> KeeperLines::converse(LinePtr line, Envelope question) {
  line->channel.send(std::move(question));
  std::optional<Envelope> answer = co_await line->channel.next();
  while (answer && answer->verb == "connect") {
    co_await lend(*line, answer->body);
    answer = co_await line->channel.next();
  }
  try {
    if (!line->is_dropped) note_answer(*line, answer);
  } catch (const Error& error) {
    line->last = {unavailable(line->spec, error.what())};
  }
  line->is_busy = false;
  line->changed.notify();
}

Task<> KeeperLines::lend(Line& line, std::string request) {
  const Halves halves = cut(request, " ");
  bool has_lent = false;
  const TokenCall call{std::string(halves.before), Url::parse(halves.after).value(),
                       std::bind_front(hand_over, std::ref(line.channel), std::ref(has_lent))};
  const Refusal refusal = co_await lend_connection(context_, line.spec, call);
  if (!has_lent) line.channel.send({"refused", refusal.detail});
}

void KeeperLines::note_answer(Line& line, const std::optional<Envelope>& answer) {
  const CredentialSpec& spec = line.spec;
  if (!answer) fail("{}: the helper that reads `{}` has stopped", spec.location, spec.name);
  if (answer->verb == "rejected") {
    line.last = {{Reason::credential_revoked,
                  fmt::format("`{}` has been revoked, or its server does not accept it", spec.name),
                  answer->body}};
    return;
  }
  if (answer->verb != "value") fail("{}", answer->body);
  const Json said = Json::parse(answer->body);
  const SecretValue value = read_secret_request(said["secret"].dump());
  if (spec.refresh || !context_.session.vault().entry(spec.name).value.secret.equals(value.secret.expose()))
    context_.session.set_secret(spec.name, value, Session::ChangedBy::source);
  line.last = {{}, std::chrono::milliseconds(said["life"].count()), said["scope"].text()};
  line.valid_until = steady_now() + line.last.life;
  line.ask_at = steady_now() + std::chrono::milliseconds(said["ask_in"].count());
}

Task<> KeeperLines::refresh(LinePtr line) {
  Deadline due(line->changed);
  for (;;) {
    due.set(line->spec.refresh.value());
    while (!due.expired() && !line->is_dropped) co_await line->changed.wait();
    if (line->is_dropped) co_return;
    Envelope question{"use"};
    const bool has_answer = co_await ask(line, std::move(question), 2 * kCommandTime);
    const std::string cause =
        has_answer ? line->last.refusal.remedy
                   : fmt::format("{}: reading `{}` takes too long", line->spec.location, line->spec.name);
    if (!cause.empty()) context_.session.note(cause + "; the last value stays in use");
  }
}

}  // namespace outgate
