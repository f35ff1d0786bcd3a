#include "proxy/gate/gate.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr Duration kOutcomesWait = std::chrono::milliseconds(5);

Refusal replaced_credential() {
  return {Reason::credential_revoked,
          "its credential was replaced just before it would have left; send it again"};
}

}  // namespace

Permit::Permit(Gate& gate, Grant&& grant, const Crossing& crossing)
    : gate_(gate), policy_(gate.session_.policy()), grant_(std::move(grant)), crossing_(crossing) {
  outcome_.id = crossing_.id;
  gate_.permits_.push_back(*this);
}

Permit::~Permit() {
  gate_.permits_.erase(gate_.permits_.iterator_to(*this));
  if (gate_.permits_.empty()) gate_.idle_.notify();
  if (!head_left_) gate_.session_.budgets().refund_upload(grant_.rules, grant_.head_bytes);
  // Unless its crossing is in the log, or will be, there is nothing for an outcome to follow.
  const bool is_late = !gate_.session_.journal().commit(receipt_);
  if (is_late && !Journal::is_late(receipt_)) return;
  if (std::uncaught_exceptions() > 0 && outcome_.result == Result::interrupted) fail(internal_error());
  outcome_.elapsed = age();
  if (body_hash_) outcome_.body_sha256 = body_hash_->finish();
  gate_.session_.record(outcome_, is_late);
}

Refusal Permit::count_head() {
  if (has_old_secret_) revoke(replaced_credential());
  if (!revocation_ && !std::exchange(head_left_, true)) outcome_.sent += grant_.head_bytes;
  return revocation_;
}

void Permit::revoke(const Refusal& why) {
  if (!revocation_) revocation_ = why;
  if (withdraw) withdraw();
  if (on_revoked != nullptr) on_revoked->notify();
}

Refusal Permit::count_body(std::string_view bytes) {
  Session& session = gate_.session_;
  if (revocation_) return revocation_;
  if (Refusal refusal = grant_.check_body ? grant_.check_body(bytes) : Refusal()) return refusal;
  if (Refusal refusal = session.budgets().check_upload(session.policy()->limits, grant_.rules, bytes.size()))
    return refusal;
  session.budgets().charge_upload(grant_.rules, bytes.size());
  if (!body_hash_) body_hash_.emplace();
  body_hash_->add(bytes);
  outcome_.sent += bytes.size();
  outcome_.body_sent += bytes.size();
  return {};
}

void Permit::fail(const Refusal& refusal) {
  outcome_.result = is_failure(refusal.reason) ? Result::failed : Result::refused;
  outcome_.reason = refusal.reason;
  crossing_.refusal = refusal;
  if (refusal.reason == Reason::session_suspended) outcome_.result = Result::interrupted;
  if (refusal.reason != Reason::session_suspended) gate_.session_.note_denial(crossing_);
}

void Permit::end(Result result, const Refusal& refusal) {
  outcome_.result = result;
  if (refusal) fail(refusal);
}

Gate::Gate(Session& session) : session_(session), flusher_(flush_each_turn()) {
  session_.journal().on_batch = [this] { batch_opened_.notify(); };
}

// Writes the records that nobody waits for. Outcomes are in no hurry, and mostly share the next crossing's
// write.
Task<> Gate::flush_each_turn() {
  for (;;) {
    co_await batch_opened_.wait();
    co_await Loop::current().end_of_turn().wait();
    if (session_.journal().holds_only_outcomes()) co_await sleep_for(kOutcomesWait);
    session_.journal().flush();
  }
}

// Charges the name and the head, unless something is past its limit.
Refusal Gate::charge(const Grant& grant) {
  const Limits& limits = session_.policy()->limits;
  Budgets& budgets = session_.budgets();
  session_.suspend_if_log_is_full();
  if (session_.suspension()) return session_.suspension();
  // One HTTP/2 connection carries many requests, and each may need a connection of its own upstream.
  if (permits_.size() >= limits.connections) {
    return {Reason::limit_exceeded,
            fmt::format("the session already has {} requests under way", limits.connections),
            "raise `limits.connections` in the policy"};
  }
  Refusal refusal = budgets.check_upload(limits, grant.rules, grant.head_bytes + grant.declared_length);
  if (!refusal) refusal = budgets.charge_name(limits, grant.destination.host, grant.route.wildcard_bytes);
  if (!refusal) budgets.charge_upload(grant.rules, grant.head_bytes);
  return refusal;
}

Task<std::unique_ptr<Permit>> Gate::admit(Crossing& crossing, Grant grant) {
  crossing.refusal = charge(grant);
  if (crossing.refusal) {
    co_await refuse(crossing);
    co_return nullptr;
  }
  const Journal::Receipt receipt = session_.record(crossing);
  std::unique_ptr<Permit> permit(new Permit(*this, std::move(grant), crossing));
  permit->receipt_ = receipt;
  co_await Loop::current().end_of_turn().wait();
  if (session_.journal().commit(receipt)) co_return std::move(permit);

  crossing.refusal = {Reason::audit_unavailable, "the audit log cannot be written",
                      session_.journal().log().path() + ": " + describe_errno(session_.journal().error())};
  permit->fail(crossing.refusal);
  co_return nullptr;
}

Task<> Gate::refuse(Crossing& crossing) {
  const Journal::Receipt receipt = session_.record(crossing);
  co_await Loop::current().end_of_turn().wait();
  session_.journal().commit(receipt);
}

Task<bool> Gate::until_idle() {
  while (!permits_.empty()) co_await idle_.wait();
  co_return true;
}

void Gate::reevaluate_all(const std::function<bool(const Permit&)>& is_reachable) {
  for (Permit& permit : permits_) {
    if (permit.grant_.evaluate == nullptr || permit.revocation_) continue;
    Decision decision = permit.grant_.evaluate->reevaluate(session_.policy());
    const bool is_moved = decision.route.to != permit.route().to;
    if (decision.allowed() && !is_moved) {
      permit.grant_.rules = std::move(decision.rules);
      permit.grant_.route = std::move(decision.route);
      permit.policy_ = session_.policy();
    }
    if (decision.allowed() && (is_moved || !is_reachable(permit))) decision.refusal = withdrawn_address();
    if (decision.refusal) permit.revoke(decision.refusal);
  }
}

// What has left with an older secret goes on, unless the credential has been revoked.
void Gate::revoke_users_of(const Vault::Entry& credential) {
  for (Permit& permit : permits_) {
    const std::optional<Identity>& who = permit.crossing_.identity;
    if (!who || !is_one_of(credential.name, split(who->name, ","))) continue;
    permit.has_old_secret_ = true;
    if (credential.is_revoked()) permit.revoke(revoked_credential(credential.name));
    if (!permit.head_left_) permit.revoke(replaced_credential());
  }
}

void Gate::revoke_all(const Refusal& why) {
  for (Permit& permit : permits_) permit.revoke(why);
}

Refusal internal_error() {
  return {Reason::internal_error, "Outgate itself failed", "the cause is on Outgate's stderr"};
}

Refusal withdrawn_address() {
  return {Reason::address_not_allowed, "the new policy does not allow its address"};
}

Refusal revoked_credential(const std::string& name) {
  return {Reason::credential_revoked,
          fmt::format("the credential `{}` has been revoked, or has no secret yet", name)};
}

}  // namespace outgate
