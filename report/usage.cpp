#include "report/usage.hpp"

#include <fmt/format.h>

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
      crossing.operation.empty() && !crossing.refusal && attempt.secrets().kinds.empty()
          ? general_pattern(crossing.path)
          : "";
  return fmt::format("{} {} {} {} {} {} {} {} {}", crossing.host, static_cast<int>(crossing.scheme),
                     crossing.port, crossing.method, pattern.empty() ? crossing.path : pattern,
                     crossing.operation + crossing.receiver, account_of(crossing), attempt.is_websocket(),
                     name_of(crossing.refusal.reason));
}

}  // namespace

Usage read_usage(Scan order, bool is_of_refused) {
  Usage usage{.is_of_refused = is_of_refused};
  std::set<std::string> flagged, flagged_hosts, credentials;
  Room room;
  Findings findings;
  std::map<std::string, Use> uses;
  size_t bytes = 0;
  order.on_attempt = [&](const Attempt& attempt) {
    const bool is_flagged = findings.add(attempt, room);
    Crossing crossing = attempt.crossing;
    const Reason reason = attempt.refused_for();
    usage.refused += reason == Reason::none || crossing.routine ? 0 : crossing.count;
    const bool is_kept =
        reason == Reason::none || crossing.unlisted || crossing.refusal.reason == Reason::denied_by_rule;
    const bool is_request = crossing.kind == CrossingKind::http || crossing.kind == CrossingKind::tunnel;
    if (!crossing.destination() || crossing.routine) return;
    if (is_flagged && room.take()) flagged_hosts.insert(crossing.host);
    if (reason == Reason::none && is_request && crossing.identity &&
        crossing.identity->kind == Identity::Kind::credential &&
        credentials.insert(fmt::format("{} {}:{}", crossing.identity->name, crossing.host, crossing.port))
            .second &&
        room.take())
      usage.with_credentials.push_back({.scheme = crossing.scheme,
                                        .host = crossing.host,
                                        .port = crossing.port,
                                        .identity = crossing.identity});
    // A `packages` rule will cover whatever one has allowed.
    if (crossing.package || (is_of_refused ? !crossing.unlisted : !is_kept || !is_request)) return;
    const std::string key = key_of(attempt);
    if (is_flagged) flagged.insert(key);
    crossing.secrets = {};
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
    if (crossing.refusal && !is_of_refused) {
      usage.turned_down.push_back(std::move(use));
    } else if (flagged.contains(key) ||
               (is_of_refused && crossing.refusal.reason == Reason::host_not_allowed &&
                flagged_hosts.contains(crossing.host)) ||
               is_under_tunnel(crossing.host, usage.findings) ||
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
