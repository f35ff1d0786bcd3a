#include "policy/condition.hpp"

#include "policy/rule.hpp"

namespace outgate {

bool Decision::is_observed() const { return !rules.empty() && rules.front()->is_observer; }

bool Decision::is_opened_by_asking() const { return !rules.empty() && rules.front()->asks; }

Tunnel Decision::tunnel() const { return allowed() && !rules.empty() ? rules.front()->tunnel : Tunnel::none; }

bool Condition::may_claim(const Rule& own, const Rule& other) const {
  return (other.matches_method("POST") || other.websocket) && other.may_share_path(own.paths);
}

std::optional<std::string> whole_name(const Decision& decision) {
  const bool is_whole = !decision.refusal && decision.wants == Wants::nothing &&
                        decision.operation.size() < kMaxOperationNameLength;
  return is_whole ? std::optional(decision.operation) : std::nullopt;
}

void add_findings(Decision& all, Decision&& one) {
  all.wants = std::max(all.wants, one.wants);
  if (!one.operation.empty()) all.operation = one.operation.substr(0, kMaxOperationNameLength);
  if (!one.receiver.empty()) all.receiver = one.receiver.substr(0, kMaxOperationNameLength);
  if (one.reader) all.reader = std::move(one.reader);
  if (one.inquiry) all.inquiry = std::move(one.inquiry);
  if (!one.implied.empty()) all.implied = std::move(one.implied);
  if (one.trims_reply) all.trims_reply = std::move(one.trims_reply);
}

Decision evaluate_conditions(const Conditions& conditions, const Request& request, const Body* body) {
  Decision all{.is_read = true};
  for (const std::shared_ptr<const Condition>& condition : conditions) {
    const bool is_released = body != nullptr && body->is_released();
    Decision one = condition->evaluate(request, is_released ? nullptr : body);
    const auto vouches = [&](const auto& other) { return condition->takes_bodies_of(*other); };
    if (is_released && std::ranges::any_of(body->satisfied(), vouches)) one.wants = Wants::nothing;
    if (one.refusal) return one;
    if (one.wants == Wants::start) one.reader = condition;
    all.is_read = all.is_read && one.is_read;
    add_findings(all, std::move(one));
  }
  return all;
}

}  // namespace outgate
