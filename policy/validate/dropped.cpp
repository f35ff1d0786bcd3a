// What a change of policy takes away.
#include <fmt/format.h>

#include <set>

#include "base/encoding.hpp"
#include "policy/validate/validate.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxListed = 50;

std::string in_words(const Rule& rule) {
  if (rule.is_part) return "";
  std::string text = rule.asks ? "ask" : rule.effect == Effect::allow ? "allow" : "deny";
  for (const auto& condition : rule.conditions) text.append(" ").append(condition->kind.key).append(":");
  if (!rule.governs() && !rule.methods.empty()) text += ' ' + join(rule.methods, ",");
  for (const HostPattern& host : rule.hosts) {
    if (!rule.has_kind(&RuleKind::signs) || &host == rule.hosts.data()) text += ' ' + host.text();
  }
  for (const Glob& path : rule.paths) text += ' ' + path.text();
  return text;
}

std::vector<std::string> parts_of(const Policy& policy) {
  std::vector<std::string> parts;
  std::ranges::transform(policy.deny.rules(), std::back_inserter(parts), in_words);
  std::ranges::transform(policy.opening_rules(), std::back_inserter(parts), in_words);
  std::erase(parts, "");
  for (const CredentialSpec& spec : policy.credentials) parts.push_back("credential " + spec.name);
  if (policy.scan != SecretScan::none) parts.push_back(fmt::format("scan {}", name_of(policy.scan)));
  for (const Forward& forward : policy.forwards) parts.push_back(fmt::format("forward {}", forward.port));
  return parts;
}

std::set<size_t> digests_of(const RuleSet& rules) {
  std::set<size_t> digests;
  for (const Rule& rule : rules.rules()) digests.insert(rule.digest);
  return digests;
}

// A rule also holds others back: by its conditions and budget, and by keeping wildcards off its hosts.
bool holds_nothing_back(const Rule& gone, const Policy& after) {
  const bool is_plain = gone.conditions.empty() && !gone.upload;
  return std::ranges::all_of(gone.hosts,
                             [&](const HostPattern& host) {
                               const std::optional<HostName> name = HostName::parse(host.fixed_part());
                               return name && host.is_exact() && !host.range() &&
                                      after.allow.wildcards_for(*name).empty() &&
                                      after.redirects.for_host(*name).empty() &&
                                      (is_plain || after.allow.for_host(*name).empty());
                             }) &&
         (is_plain || gone.redirects_to.empty());
}

}  // namespace

bool only_takes_away(const Policy& before, const Policy& after) {
  const auto is_old = [&](const Forward& forward) {
    const auto old = std::ranges::find(before.forwards, forward.port, &Forward::port);
    return old != before.forwards.end() && old->rule.to == forward.rule.to;
  };
  if (!after.observing.rules().empty() || !std::ranges::all_of(after.forwards, is_old)) return false;
  if (after.asks()) return false;
  if (after.allow.rules().empty() && after.forwards.empty()) return true;
  if (before.asks()) return false;
  const std::set<size_t> allowed = digests_of(after.allow);
  return before.settings_sha256 == after.settings_sha256 &&
         std::ranges::includes(digests_of(before.allow), allowed) &&
         std::ranges::includes(digests_of(after.deny), digests_of(before.deny)) &&
         std::ranges::all_of(before.allow.rules(), [&](const Rule& rule) {
           return allowed.contains(rule.digest) || holds_nothing_back(rule, after);
         });
}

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
