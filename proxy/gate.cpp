#include "proxy/gate.hpp"

#include "base/error.hpp"

namespace outgate {

Permit::Permit(Gate& gate, Passage passage, Crossing crossing)
    : gate_(gate), passage_(std::move(passage)), crossing_(std::move(crossing)) {
  outcome_.id = crossing_.id;
  ++gate_.permits_;
}

Permit::~Permit() {
  if (--gate_.permits_ == 0) gate_.idle_.notify();
  if (!is_recorded_) return;
  outcome_.elapsed = age();
  if (body_hash_) outcome_.body_sha256 = body_hash_->finish();
  gate_.session_.record(outcome_);
}

void Permit::count_body(std::string_view bytes) {
  if (bytes.empty()) return;
  if (!body_hash_) body_hash_.emplace();
  body_hash_->add(bytes);
  outcome_.sent += bytes.size();
  outcome_.body_sent += bytes.size();
}

void Permit::fail(const Refusal& refusal) {
  outcome_.result = is_failure(refusal.reason) ? Result::failed : Result::refused;
  outcome_.reason = refusal.reason;
  crossing_.refusal = refusal;
  gate_.session_.denials().add(explain(crossing_), 1);
}

void Permit::end(Result result, const Refusal& refusal) {
  outcome_.result = result;
  if (refusal) fail(refusal);
}

Gate::Gate(Session& session) : session_(session), flusher_(flush_each_turn()) {
  session_.journal().on_batch = [this] { batch_opened_.notify(); };
}

// Writes the records that nobody waits for, such as outcomes.
Task<> Gate::flush_each_turn() {
  for (;;) {
    co_await batch_opened_.wait();
    co_await Loop::current().end_of_turn().wait();
    session_.journal().flush();
  }
}

Task<std::unique_ptr<Permit>> Gate::admit(Crossing& crossing, Passage passage) {
  // One HTTP/2 connection carries many requests, and each may need a connection of its own upstream.
  if (const uint64_t limit = session_.policy()->limits.connections; permits_ >= limit) {
    crossing.refusal = {Reason::limit_exceeded,
                        fmt::format("the session already has {} requests under way", limit),
                        "raise `limits.connections` in the policy"};
    co_await refuse(crossing);
    co_return nullptr;
  }
  const Journal::Receipt receipt = session_.record(crossing);
  std::unique_ptr<Permit> permit(new Permit(*this, std::move(passage), crossing));
  co_await Loop::current().end_of_turn().wait();
  if (session_.journal().commit(receipt)) co_return std::move(permit);

  crossing.refusal = {Reason::audit_unavailable, "the audit log cannot be written",
                      session_.journal().log().path() + ": " + describe_errno(session_.journal().error())};
  permit->fail(crossing.refusal);
  permit->is_recorded_ = false;
  co_return nullptr;
}

Task<> Gate::refuse(Crossing& crossing) {
  const Journal::Receipt receipt = session_.record(crossing);
  co_await Loop::current().end_of_turn().wait();
  session_.journal().commit(receipt);
}

Task<bool> Gate::until_idle() {
  while (permits_ > 0) co_await idle_.wait();
  co_return true;
}

}  // namespace outgate
