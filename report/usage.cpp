#include "report/usage.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "report/patterns.hpp"
#include "report/sighting.hpp"
#include "report/words.hpp"

namespace outgate {
namespace {

constexpr size_t kMostUses = 50'000;

bool is_flagged(const Crossing& crossing, const Finding& finding) {
  if (finding.kind == Finding::Kind::dns_tunnel)
    return crossing.host == finding.subject || crossing.host.ends_with('.' + finding.subject);
  return finding.kind == Finding::Kind::mirror_write && crossing.host == finding.subject &&
         crossing.is_write() && crossing.operation.empty();
}

}  // namespace

Usage read_usage(Scan order) {
  Usage usage;
  Room room;
  Findings findings;
  std::map<std::string, Use> uses;
  order.on_attempt = [&](const Attempt& attempt) {
    findings.add(attempt, room);
    Crossing crossing = attempt.crossing;
    if (attempt.refused_for() != Reason::none) {
      usage.refused += crossing.routine ? 0 : crossing.count;
      return;
    }
    if ((crossing.kind != CrossingKind::http && crossing.kind != CrossingKind::tunnel) ||
        !crossing.destination())
      return;
    // A `packages` rule covers whatever it has allowed.
    if (crossing.package) crossing.path.assign(1, '/');
    const std::string key = fmt::format(
        "{} {} {} {} {} {} {} {} {}", crossing.host, static_cast<int>(crossing.scheme), crossing.port,
        crossing.method, crossing.operation.empty() ? general_pattern(crossing.path) : crossing.path,
        crossing.operation, account_of(crossing), attempt.is_websocket(),
        crossing.package ? crossing.package->registry : "");
    if (uses.size() == kMostUses)
      fail("the logs hold more than {} different requests; choose a run with --session", kMostUses);
    const std::optional<Sighting> download = sight_download(attempt.crossing);
    const bool was_found =
        attempt.outcome != nullptr && attempt.outcome->status >= 200 && attempt.outcome->status < 400;
    if (download && !download->registry.empty() && (was_found || crossing.package))
      usage.registries[std::string(download->ecosystem->name)].insert(download->registry);
    crossing.rules.clear();
    if (crossing.package) crossing.package->ecosystem = {};
    uses.try_emplace(key,
                     Use{std::move(crossing), attempt.outcome != nullptr ? *attempt.outcome : Outcome()});
  };
  usage.logs = scan(order);
  usage.findings = findings.list();

  const auto flags = [&](const Crossing& crossing) {
    return std::ranges::any_of(usage.findings,
                               [&](const Finding& finding) { return is_flagged(crossing, finding); });
  };
  for (auto& [key, use] : uses) {
    if (flags(use.crossing) ||
        (use.crossing.identity && use.crossing.identity->kind == Identity::Kind::foreign)) {
      ++usage.flagged;
    } else {
      usage.uses.push_back(std::move(use));
    }
  }
  for (auto& [name, urls] : usage.registries) {
    std::erase_if(urls, [&](const std::string& text) {
      const std::optional<Url> url = Url::parse(text);
      return !url || contains(text, "*") ||
             flags({.kind = CrossingKind::dns, .host = url->destination.host.text()});
    });
  }
  return usage;
}

}  // namespace outgate
