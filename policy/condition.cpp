#include "policy/condition.hpp"

#include "policy/rule.hpp"

namespace outgate {

bool Decision::is_observed() const { return !rules.empty() && rules.front()->is_observer; }

bool Decision::is_opened_by_asking() const { return !rules.empty() && rules.front()->asks; }

Tunnel Decision::tunnel() const { return allowed() && !rules.empty() ? rules.front()->tunnel : Tunnel::none; }

bool Condition::may_claim(const Rule& own, const Rule& other) const {
  return (other.matches_method("POST") || other.websocket) && other.may_share_path(own.paths);
}

Decision evaluate_conditions(const Conditions& conditions, const Request& request, const Body* body) {
  Decision all{.is_read = true};
  for (const std::shared_ptr<const Condition>& condition : conditions) {
    const bool is_released = body != nullptr && body->is_released();
    Decision one = condition->evaluate(request, is_released ? nullptr : body);
    const auto vouches = [&](const auto& other) { return condition->takes_bodies_of(*other); };
    if (is_released && std::ranges::any_of(body->satisfied(), vouches)) one.wants = Wants::nothing;
    if (one.refusal) return one;
    if (one.wants == Wants::start) all.reader = condition;
    if (all.operation.empty()) all.operation = std::move(one.operation);
    all.wants = std::max(all.wants, one.wants);
    all.is_read = all.is_read && one.is_read;
  }
  return all;
}

}  // namespace outgate
