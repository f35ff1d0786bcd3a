#include "proxy/pipeline/pipeline.hpp"

namespace outgate {

Task<Question> Flow::make_question(Decision& decision) {
  co_return Question(context_.session, *context_.session.policy(), destination_, nullptr, decision,
                     crossing_);
}

// Nobody is asked about what could not leave anyway.
Refusal Flow::check_before_asking(const Decision& decision) const {
  Session& session = context_.session;
  session.suspend_if_log_is_full();
  if (session.suspension()) return session.suspension();
  if (const std::optional<Address>& address = destination_.host.address();
      address && !decision.route.to &&
      !context_.dialer.admits(*session.policy(), destination_, decision.route, *address))
    return guard_refusal(decision.route, *address);
  return session.budgets().check_upload(session.policy()->limits, decision.rules, 1);
}

// An answer holds only if the crossing, judged again after the wait, is still the one that was shown.
Task<> Flow::seek_approval(Decision& decision) {
  std::string asked;
  while (decision.allowed() && decision.asks != nullptr) {
    decision.refusal = check_before_asking(decision);
    if (decision.refusal) break;
    apply_decision(decision, crossing_);
    const uint64_t changes = context_.session.changes();
    Question question = co_await make_question(decision);
    if (decision.refusal) break;
    if (changes == context_.session.changes()) {
      if (crossing_.approval && question.identity == asked) co_return;
      asked = question.identity;
      crossing_.approval.reset();
      std::optional<Approvals::Answer> answer =
          co_await context_.approvals.ask(std::move(question), waiting_client());
      if (answer) crossing_.approval = std::move(answer->approval);
      if (answer && answer->refusal) {
        decision.refusal = std::move(answer->refusal);
        co_return;
      }
    }
    decision = co_await authorize();
  }
  context_.approvals.withdraw(asked);
}

Task<> Flow::run() {
  Decision decision = co_await authorize();
  if (decision.asks != nullptr) co_await seek_approval(decision);
  if (decision.asks != nullptr && decision.refusal) decision.downloads.clear();
  apply_decision(decision, crossing_);
  if (!decision.downloads.empty()) {
    co_await rebuild(decision);
    co_return;
  }

  // Secrets go in before the record is written, since signing can still refuse, and the record must say so.
  Grant grant{destination_, std::move(decision.route)};
  if (decision.allowed()) crossing_.refusal = inject(decision, grant);
  grant.rules = std::move(decision.rules);

  // Records it either way. Only a permit can be dialled.
  permit_ = co_await context_.gate.admit(crossing_, std::move(grant));
  if (permit_) crossing_.refusal = co_await relay(*permit_);
}

}  // namespace outgate
