#include "report/usage.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "report/suggestion.hpp"
#include "report/words.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxBytes = 64 * kMiB;

bool is_under_tunnel(const std::string& host, const std::vector<Finding>& findings) {
  return std::ranges::any_of(findings, [&](const Finding& finding) {
    return finding.kind == Finding::Kind::dns_tunnel &&
           (host == finding.subject || host.ends_with('.' + finding.subject));
  });
}

bool is_mirror_write(const Crossing& crossing, const Mirrors::Urls& registries) {
  const std::optional<std::string> url = url_of_plain_write(crossing);
  return url && std::ranges::any_of(registries, [&](const auto& entry) {
           return std::ranges::any_of(
               entry.second, [&](const std::string& registry) { return url->starts_with(registry); });
         });
}

// The same for attempts that one rule would treat alike.
std::string key_of(const Attempt& attempt) {
  const Crossing& crossing = attempt.crossing;
  const std::string pattern =
      crossing.operation.empty() && !crossing.refusal ? general_pattern(crossing.path) : "";
  return fmt::format("{} {} {} {} {} {} {} {} {}", crossing.host, static_cast<int>(crossing.scheme),
                     crossing.port, crossing.method, pattern.empty() ? crossing.path : pattern,
                     crossing.operation + crossing.receiver, account_of(crossing), attempt.is_websocket(),
                     name_of(crossing.refusal.reason));
}

}  // namespace

Usage read_usage(Scan order) {
  Usage usage;
  Room room;
  Findings findings;
  std::map<std::string, Use> uses;
  size_t bytes = 0;
  order.on_attempt = [&](const Attempt& attempt) {
    findings.add(attempt, room);
    Crossing crossing = attempt.crossing;
    const Reason reason = attempt.refused_for();
    usage.refused += reason == Reason::none || crossing.routine ? 0 : crossing.count;
    const bool is_kept =
        reason == Reason::none || crossing.unlisted || crossing.refusal.reason == Reason::denied_by_rule;
    // A `packages` rule will cover whatever one has allowed.
    if (!is_kept || crossing.package ||
        (crossing.kind != CrossingKind::http && crossing.kind != CrossingKind::tunnel) ||
        !crossing.destination())
      return;
    const std::string key = key_of(attempt);
    if (uses.contains(key)) return;
    bytes += sizeof(Use) + 2 * key.size() + crossing.path.size() + crossing.refusal.detail.size();
    if (bytes > kMaxBytes) fail("the logs hold too many different requests; choose a run with --session");
    uses.emplace(key, Use{std::move(crossing), attempt.outcome != nullptr ? *attempt.outcome : Outcome()});
  };
  usage.logs = scan(order);
  usage.findings = findings.list();
  usage.registries = findings.mirrors().list();

  for (auto& [key, use] : uses) {
    const Crossing& crossing = use.crossing;
    if (crossing.refusal) {
      usage.turned_down.push_back(std::move(use));
    } else if (is_under_tunnel(crossing.host, usage.findings) ||
               is_mirror_write(crossing, usage.registries) ||
               (crossing.identity && crossing.identity->kind == Identity::Kind::foreign)) {
      ++usage.flagged;
    } else {
      usage.uses.push_back(std::move(use));
    }
  }
  for (auto& [name, urls] : usage.registries) {
    std::erase_if(urls, [&](const std::string& text) {
      const std::optional<Url> url = Url::parse(text);
      return !url || contains(text, "*") || is_under_tunnel(url->destination.host.text(), usage.findings);
    });
  }
  return usage;
}

}  // namespace outgate
