// What a change of policy takes away.
#include <fmt/core.h>

#include <set>

#include "base/encoding.hpp"
#include "policy/validate/validate.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxListed = 50;

std::string in_words(const Rule& rule) {
  std::string text = rule.effect == Effect::allow ? "allow" : "deny";
  for (const auto& condition : rule.conditions) text.append(" ").append(condition->kind.key).append(":");
  if (!rule.governs() && !rule.methods.empty()) text += ' ' + join(rule.methods, ",");
  for (const HostPattern& host : rule.hosts) text += ' ' + host.text();
  for (const Glob& path : rule.paths) text += ' ' + path.text();
  return text;
}

std::vector<std::string> parts_of(const Policy& policy) {
  std::vector<std::string> parts;
  for (const RuleSet* set : {&policy.deny, &policy.allow})
    std::ranges::transform(set->rules(), std::back_inserter(parts), in_words);
  for (const CredentialSpec& spec : policy.credentials) parts.push_back("credential " + spec.name);
  for (const Forward& forward : policy.forwards) parts.push_back(fmt::format("forward {}", forward.port));
  return parts;
}

}  // namespace

std::vector<std::string> find_dropped_parts(const Policy& before, const Policy& after) {
  const std::vector<std::string> now = parts_of(after);
  const std::set<std::string_view> kept(now.begin(), now.end());
  std::vector<std::string> dropped = parts_of(before);
  std::erase_if(dropped, [&](const std::string& part) { return kept.contains(part); });
  if (const size_t count = dropped.size(); count > kMaxListed) {
    dropped.resize(kMaxListed);
    dropped.push_back(fmt::format("and {} more", count - kMaxListed));
  }
  for (std::string& part : dropped) part = printable(part, 160);
  return dropped;
}

}  // namespace outgate
