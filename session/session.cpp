#include "session/session.hpp"

#include <fmt/chrono.h>

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "policy/validate/validate.hpp"

namespace outgate {

Session::Session(std::string name, const PolicyPtr& policy, const Secrets& secrets,
                 std::shared_ptr<LogSink> log, std::string labels)
    : Session(std::move(name), policy, Vault(*policy, secrets), std::move(log), std::move(labels)) {}

Session::Session(std::string name, PolicyPtr policy, Vault vault, std::shared_ptr<LogSink> log,
                 std::string labels)
    : name_(std::move(name)),
      policy_(std::move(policy)),
      vault_(std::move(vault)),
      journal_(std::move(log), name_, std::move(labels)) {
  journal_.set_policy(policy_->sha256, name_of(policy_->scan));
  check_session_name(name_);
}

void Session::start() {
  command = vault_.mask(command);
  folder = vault_.mask(folder);
  if (!journal_.commit(journal_.add(SessionEvent{.event = "start", .command = command, .folder = folder}))) {
    fail("cannot write the audit log {}: {}", journal_.log().path(), describe_errno(journal_.error()));
  }
}

void Session::end() {
  record_tally();
  journal_.commit(journal_.add(SessionEvent{"end"}));
}

void Session::record_event(std::string_view event, std::string_view credential) {
  journal_.add(SessionEvent{event, 0, credential});
}

// A record that is late will still reach the log.
void Session::record_before_change(std::string_view event, std::string_view credential) {
  const Journal::Receipt receipt =
      journal_.has_writer() ? journal_.add(SessionEvent{event, 0, credential}) : nullptr;
  if (journal_.commit(receipt) || Journal::is_late(receipt)) return;
  throw Unrecorded(
      fmt::format("nothing was changed, since the audit log {} cannot be written: {}; the session can still "
                  "be suspended or ended",
                  journal_.log().path(), describe_errno(receipt ? journal_.error() : ENOTCONN)));
}

void Session::suspend(Refusal why) {
  if (suspension_) return;
  suspension_ = std::move(why);
  denials_.add({last_id_, "all further traffic", suspension_}, 0);
  record_event("suspend");
  if (on_suspend) on_suspend();
}

void Session::resume() {
  if (!suspension_) return;
  record_tally();
  const bool had_filled_log = has_filled_log();
  record_before_change("resume");
  suspension_ = {};
  forgiven_ = denials_.count();
  if (had_filled_log) forgiven_bytes_ = journal_.bytes();
}

void Session::set_policy(PolicyPtr policy, const Secrets& secrets) {
  Vault next = vault_;
  next.adopt(*policy, secrets);
  journal_.set_policy(policy->sha256, name_of(policy->scan));
  try {
    record_before_change("policy");
  } catch (const Unrecorded&) {
    if (!only_takes_away(*policy_, *policy)) {
      journal_.set_policy(policy_->sha256, name_of(policy_->scan));
      throw;
    }
    next = vault_;
    next.adopt(*policy, {});  // A new secret could be another account's.
  }
  vault_ = std::move(next);
  policy_ = std::move(policy);
  ++changes_;
}

void Session::set_secret(const std::string& name, const SecretValue& value, ChangedBy by) {
  Vault next = vault_;
  if (!next.replace(name, value)) return;
  if (by == ChangedBy::request && !value.secret.empty()) {
    record_before_change("rotate", name);
  } else {
    record_event(value.secret.empty() ? "revoke" : "rotate", name);
  }
  vault_ = std::move(next);
  ++changes_;
}

void check_session_name(std::string_view name) {
  if (name.empty() || name.size() > 64 || !is_alphanumeric(name.front()) || percent_encode(name) != name) {
    fail(
        "`{}` cannot name a session; use up to 64 letters, digits and `-_.`, starting with a letter or digit",
        printable(name));
  }
}

std::string generate_session_name() {
  const time_t now = std::chrono::system_clock::to_time_t(wall_now());
  return fmt::format("{:%Y%m%d-%H%M%S}-{}", fmt::gmtime(now), to_hex(random_bytes(3)));
}

}  // namespace outgate
