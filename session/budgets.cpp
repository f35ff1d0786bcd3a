#include "session/budgets.hpp"

#include <fmt/format.h>

namespace outgate {
namespace {

bool fits(const Budget& limit, uint64_t used, uint64_t more) {
  return !limit || (more <= *limit && used <= *limit - more);
}

}  // namespace

Refusal Budgets::check_upload(const Limits& limits, Rules rules, uint64_t bytes) const {
  if (!fits(limits.upload, uploaded_, bytes)) {
    return {Reason::limit_exceeded,
            fmt::format("it would pass the session's upload limit of {} bytes", *limits.upload),
            "raise `limits.upload` in the policy"};
  }
  for (const Rule* rule : rules) {
    const auto used = rule->upload ? uploaded_by_rule_.find(rule->budget_key) : uploaded_by_rule_.end();
    if (fits(rule->upload, used == uploaded_by_rule_.end() ? 0 : used->second, bytes)) continue;
    return {Reason::limit_exceeded,
            fmt::format("it would pass its rule's upload limit of {} bytes", *rule->upload),
            "raise `upload` in the rule " + rule->location};
  }
  return {};
}

void Budgets::charge_upload(Rules rules, uint64_t bytes) {
  uploaded_ += bytes;
  for (const Rule* rule : rules) {
    if (rule->upload) uploaded_by_rule_[rule->budget_key] += bytes;
  }
}

Refusal Budgets::charge_name(const Limits& limits, const HostName& name, size_t chosen) {
  if (chosen == 0 || (!limits.wildcard_names && !limits.wildcard_bytes) || names_.contains(name.text()))
    return {};
  const bool has_room = fits(limits.wildcard_names, names_.size(), 1);
  if (!has_room || !fits(limits.wildcard_bytes, name_bytes_, chosen)) {
    return {Reason::limit_exceeded,
            "the session has used up what it may spend on new names under wildcard rules",
            fmt::format("name the host in a rule, or raise `limits.{}`",
                        has_room ? "wildcard_bytes" : "wildcard_names")};
  }
  names_.insert(name.text());
  name_bytes_ += chosen;
  return {};
}

void Budgets::refund_upload(Rules rules, uint64_t bytes) {
  uploaded_ -= bytes;
  for (const Rule* rule : rules) {
    if (!rule->upload) continue;
    uint64_t& used = uploaded_by_rule_[rule->budget_key];
    used -= std::min(used, bytes);  // The rule may be newer than the charge.
  }
}

}  // namespace outgate
