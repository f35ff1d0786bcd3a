#include "policy/evaluate/guards.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxNameEnd = 1024;

// A rule that knows its endpoints is narrower than one that is told them, and that than one for a whole host.
int narrowness(const Rule* rule) { return rule->governs() ? 2 : rule->paths.empty() ? 0 : 1; }

std::vector<const Rule*> claiming(const std::vector<RuleSet::Entry>& entries, const Destination& destination,
                                  const Request& request, const LoosePath& path) {
  std::vector<const Rule*> rules;
  for (const auto& [rule, host] : entries) {
    if (rule->operation && host->matches_port(destination.scheme, destination.port) &&
        !is_one_of(rule, rules) && (narrowness(rule) != 1 || path.matches(rule->paths)) &&
        (narrowness(rule) != 0 || is_safe(request.method) || request.method == "POST") &&
        rule->operation->claims(request, path))
      rules.push_back(rule);
  }
  if (rules.empty()) return rules;
  const int narrowest = narrowness(std::ranges::max(rules, {}, narrowness));
  std::erase_if(rules, [&](const Rule* rule) { return narrowness(rule) < narrowest; });
  return rules;
}

}  // namespace

Guards find_guards(const Policy& policy, const Destination& destination, const Request& request) {
  const std::vector<RuleSet::Entry> entries = policy.allow.for_host(destination.host);
  const std::vector<RuleSet::Entry> wildcards = policy.allow.wildcards_for(destination.host);
  const auto reads_operations = [](const RuleSet::Entry& entry) { return entry.rule->operation != nullptr; };
  const auto is_like_first = [&](const RuleSet::Entry& entry) {
    return reads_operations(entry) && entry.rule->operation->kind == entries.front().rule->operation->kind;
  };
  const bool is_alone =
      std::ranges::all_of(entries, is_like_first) && policy.redirects.for_host(destination.host).empty();
  if (std::ranges::none_of(wildcards, reads_operations) &&
      (is_alone || std::ranges::none_of(entries, reads_operations)))
    return {};
  const LoosePath path(request.path());
  Guards guards{claiming(entries, destination, request, path)};
  guards.only_refuse = guards.rules.empty();
  const std::vector<const Rule*> exact = guards.rules;
  std::ranges::copy_if(claiming(wildcards, destination, request, path), std::back_inserter(guards.rules),
                       [&](const Rule* rule) {
                         return std::ranges::none_of(
                             exact, [&](const Rule* other) { return other->is(rule->operation->kind); });
                       });
  return guards;
}

std::optional<Downloads> guard_downloads(std::span<const Rule* const> rules,
                                         std::span<const Rule* const> plain, const Destination& destination,
                                         const Request& request, const Principals& who) {
  if (request.method != "GET" && request.method != "HEAD") return std::nullopt;
  const auto is_narrowed = [](const Downloads& found) {
    return found.allowed.empty() ? found.refused.has_value() : found.allowed.front().min_age().has_value();
  };
  Downloads downloads = match_downloads(rules, destination, request, who);
  // A grammar reads `/healthz` as a package, so a rule that spells such a path out keeps it.
  const bool is_spelt_out = std::ranges::any_of(plain, [&](const Rule* rule) {
    return is_one_of(Glob(std::string(request.path()), '/'), rule->paths);
  });
  if (is_narrowed(downloads) || (!downloads.allowed.empty() && !is_spelt_out)) return downloads;
  if (!downloads.allowed.empty()) return std::nullopt;

  // With a query, in another spelling or with more after it, the registry may serve the same package.
  const std::optional<std::vector<std::string>> readings = path_readings(request.path(), false);
  const auto names_narrowed = [&](const std::string& reading) {
    for (size_t end = 1; end <= std::min(reading.size(), kMaxNameEnd); ++end) {
      if (end < reading.size() && reading[end] != '/') continue;
      for (const std::string& start : {reading.substr(0, end), lower(reading.substr(0, end))}) {
        if (is_narrowed(match_downloads(rules, destination, {.method = "GET", .target = start}, {})))
          return true;
      }
    }
    return false;
  };
  return !readings || std::ranges::any_of(*readings, names_narrowed) ? std::optional(std::move(downloads))
                                                                     : std::nullopt;
}

}  // namespace outgate
