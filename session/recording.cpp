// The half of a session that writes records, and bounds them.
#include <fmt/format.h>

#include "session/leaks.hpp"
#include "session/session.hpp"

namespace outgate {

void Session::note_denial(const Crossing& crossing) {
  denials_.add(explain(*policy_, crossing), crossing.count);
  const Budget& limit = policy_->limits.denials;
  if (suspension_ || !limit || denials_.count() - forgiven_ <= *limit) return;
  suspend({Reason::session_suspended,
           fmt::format("the session is suspended, after more than {}", count_of(*limit, "refusal")),
           "that is `limits.denials` in the policy"});
}

void Session::Totals::add(const Outcome& outcome) {
  sent += outcome.sent;
  received += outcome.received;
  if (outcome.result == Result::refused) --allowed;
}

bool Session::has_filled_log() const {
  const Budget& limit = policy_->limits.audit;
  return limit && journal_.bytes() - std::min(forgiven_bytes_, journal_.bytes()) >= *limit;
}

void Session::suspend_if_log_is_full() {
  if (suspension_ || !has_filled_log()) return;
  suspend({Reason::session_suspended,
           fmt::format("the session is suspended, since its records have reached {} bytes",
                       *policy_->limits.audit),
           "that is `limits.audit` in the policy"});
}

void Session::record_tally() {
  if (tally_ == 0) return;
  const Crossing tally{.kind = tally_kind_,
                       .id = ++last_id_,
                       .refusal = {Reason::session_suspended, std::string(kOnlyCounted)},
                       .count = tally_};
  if (journal_.commit(journal_.add(tally))) tally_ = 0;
}

void Session::mask(Crossing& crossing) const {
  crossing.host = vault_.mask(crossing.host);
  crossing.path = vault_.mask(crossing.path);
  if (crossing.identity && !crossing.identity->account.empty())
    crossing.identity->account = vault_.mask(crossing.identity->account);
  if (!crossing.operation.empty()) crossing.operation = vault_.mask(crossing.operation);
  if (!crossing.receiver.empty()) crossing.receiver = vault_.mask(crossing.receiver);
  if (crossing.package) {
    crossing.package->name = vault_.mask(crossing.package->name);
    crossing.package->version = vault_.mask(crossing.package->version);
  }
}

Journal::Receipt Session::record(Crossing& crossing) {
  suspend_if_log_is_full();
  crossing.id = ++last_id_;
  if (suspension_) {
    crossing.refusal = suspension_;
    crossing.unlisted = false;
  }
  mask(crossing);
  if (crossing.refusal) {
    if (const std::string* referrer = crossing.unlisted ? issued_.referrer_of(crossing.host) : nullptr) {
      crossing.refusal.detail += fmt::format("; {} redirected the client here", *referrer);
      crossing.refusal.remedy =
          fmt::format("to allow only its redirects, add `redirects_to: [{}]` to the rule for {}",
                      crossing.host, *referrer);
    }
    crossing.method = vault_.mask(crossing.method.substr(0, 64));
    crossing.refusal.detail = vault_.mask(crossing.refusal.detail);
  } else if (crossing.kind != CrossingKind::dns) {
    ++totals_.allowed;
    if (const auto leak = notice_of_leak(crossing)) note(*leak);
  }
  if (journal_.meter != nullptr) journal_.meter->count(crossing);
  const bool is_only_counted = suspension_ && has_filled_log();
  if (is_only_counted) {
    tally_ += crossing.count;
    tally_kind_ = crossing.kind;
  }
  Journal::Receipt receipt = is_only_counted ? nullptr : journal_.add(crossing);
  if (crossing.refusal && !crossing.routine) note_denial(crossing);
  return receipt;
}

void Session::record(const Outcome& outcome, bool must_follow) {
  totals_.add(outcome);
  if (const auto leak = notice_of_leak(outcome)) note(*leak);
  if (journal_.meter != nullptr) journal_.meter->count(outcome);
  if (must_follow) return journal_.add_when_possible(outcome);
  journal_.add(outcome);
}

void apply_decision(const Decision& decision, Crossing& crossing) {
  crossing.refusal = decision.refusal;
  crossing.unlisted = decision.unlisted;
  crossing.routine = decision.refusal.is_routine;
  crossing.operation = decision.operation;
  crossing.receiver = decision.receiver;
  crossing.observed = decision.is_observed() && !decision.is_opened_by_asking();
  if (decision.package) crossing.package = decision.package;
  crossing.rules.clear();
  for (const Rule* rule : decision.rules) crossing.rules.emplace_back(rule->location);
  if (decision.asks != nullptr) add_once(crossing.rules, decision.asks->location);
}

}  // namespace outgate
