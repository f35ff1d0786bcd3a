#include "proxy/gate/gate.hpp"

namespace outgate {

Permit::Permit(Gate& gate, Grant&& grant, const Crossing& crossing)
    : gate_(gate), policy_(gate.session_.policy()), grant_(std::move(grant)), crossing_(crossing) {
  outcome_.id = crossing_.id;
  gate_.permits_.push_back(*this);
}

Permit::~Permit() {
  gate_.permits_.erase(gate_.permits_.iterator_to(*this));
  Gate::add_traffic(gate_.traffic_, *this);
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

Refusal replaced_credential() {
  return {Reason::credential_revoked,
          "its credential was replaced just before it would have left; send it again"};
}

Refusal internal_error() {
  return {Reason::internal_error, "Outgate itself failed", "the cause is on Outgate's stderr"};
}

Refusal withdrawn_address() {
  return {Reason::address_not_allowed, "the new policy does not allow its address"};
}

}  // namespace outgate
