#include "proxy/gate/gate.hpp"

#include "base/error.hpp"
#include "identity/injector.hpp"

namespace outgate {
namespace {

constexpr Duration kOutcomesWait = std::chrono::milliseconds(5);

}  // namespace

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
  if (!crossing.refusal) crossing.refusal = charge(grant);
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

void Gate::add_traffic(TrafficByHost& traffic, const Permit& permit) {
  constexpr size_t kMaxHosts = 256;
  const std::string& host = permit.crossing_.host;
  Traffic& counted =
      traffic.size() < kMaxHosts || traffic.contains(host) ? traffic[host] : traffic["(others)"];
  counted.sent += permit.outcome_.sent;
  counted.received += permit.outcome_.received;
}

Gate::TrafficByHost Gate::traffic() const {
  TrafficByHost all = traffic_;
  for (const Permit& permit : permits_) add_traffic(all, permit);
  return all;
}

Task<bool> Gate::until_idle() {
  while (!permits_.empty()) co_await idle_.wait();
  co_return true;
}

void Gate::reevaluate_all(const std::function<bool(const Permit&)>& is_reachable) {
  for (Permit& permit : permits_) {
    if (!permit.grant_.reevaluate || permit.revocation_) continue;
    Decision decision = permit.grant_.reevaluate(session_.policy());
    if (decision.asks != nullptr && !permit.crossing_.approval)
      decision.refusal = {Reason::request_not_allowed, "the new policy would have held it for approval"};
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

}  // namespace outgate
