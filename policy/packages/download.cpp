#include "policy/packages/download.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace outgate {
namespace {

using Kind = Package::Kind;

// With `limits.package_misses`, this bounds what made-up names can carry.
constexpr size_t kMaxPathLength = 512;

std::optional<Segments> under(const Registry& registry, const Destination& destination, Segments path) {
  const size_t depth = registry.folders.size();
  if (destination != registry.base.destination || path.size() < depth ||
      !std::ranges::equal(path.first(depth), registry.folders)) {
    return std::nullopt;
  }
  return path.subspan(depth);
}

std::optional<Download> read_as(const Rule& rule, const Registry& registry, const Destination& destination,
                                const Request& request, Segments path) {
  const Ecosystem& ecosystem = *rule.packages->ecosystem;
  const std::optional<Segments> rest = under(registry, destination, path);
  std::optional<Package> package = rest ? ecosystem.parse(*rest) : std::nullopt;
  // containerd tells a mirror which registry it stands for. That is not passed on.
  const std::string_view query = request.query();
  if (!query.empty() && !(ecosystem.uses_tokens && query.starts_with("ns=") && !contains(query, "&")))
    package.reset();
  if (!package && ecosystem.parse_elsewhere != nullptr) package = ecosystem.parse_elsewhere(path);
  if (!package || package->path.size() > kMaxPathLength) return std::nullopt;
  package->reaches_anywhere = package->reaches_anywhere && !rule.packages->names_host_of(*package);
  return Download{&rule, &registry, std::move(*package)};
}

bool is_routine(const Rule& rule, const Destination& destination, Segments path) {
  const Ecosystem& ecosystem = *rule.packages->ecosystem;
  return std::ranges::any_of(rule.packages->registries, [&](const Registry& registry) {
    const std::optional<Segments> rest = under(registry, destination, path);
    return rest && ecosystem.is_routine != nullptr && ecosystem.is_routine(*rest);
  });
}

Refusal outside_grammar(const Rule& rule, const Request& request, bool is_read) {
  const std::string_view why = !is_read                  ? "nothing can be sent"
                               : request.query().empty() ? "this is not one"
                                                         : "those have no query";
  return {Reason::request_not_allowed, fmt::format("only downloads of {} packages are allowed here, and {}",
                                                   rule.packages->ecosystem->name, why)};
}

}  // namespace

Downloads match_downloads(std::span<const Rule* const> rules, const Destination& destination,
                          const Request& request, const Principals& who) {
  const bool is_read = (request.method == "GET" || request.method == "HEAD") && !request.framing.has_body &&
                       request.upgrade.empty();
  const std::optional<std::vector<std::string>> path = package_segments(request.path());
  Downloads found;
  for (const Rule* rule : rules) {
    for (const Registry& registry : rule->packages->registries) {
      std::optional<Download> download;
      if (is_read && who.redirected != nullptr && who.redirected->registry == registry.key) {
        download = {rule, &registry, who.redirected->package, true, who.redirected->was_listed};
      } else if (is_read && path) {
        download = read_as(*rule, registry, destination, request, *path);
      }
      if (!download) continue;
      for (const Principal& principal : who.all) {
        if (!principal.credential.empty() && !principal.inherited)
          download->credential = principal.credential;
      }
      if (Refusal refusal = rule->packages->check(download->package)) {
        found.refusal = std::move(refusal);
        found.refused = std::move(download);
      } else {
        found.allowed.push_back(std::move(*download));
      }
    }
  }
  std::ranges::stable_sort(found.allowed, {}, &Download::min_age);
  if (!found.allowed.empty()) return {std::move(found.allowed)};

  if (!found.refusal) found.refusal = outside_grammar(*rules.front(), request, is_read);
  const auto excuses = [&](const Rule* rule) { return path && is_routine(*rule, destination, *path); };
  const bool is_probe = found.refused && found.refused->ecosystem().probes_names;
  const bool may_be_routine = is_read || (request.method == "POST" && contains(request.path(), "/security/"));
  found.refusal.is_routine =
      found.refusal.is_routine || (may_be_routine && std::ranges::any_of(rules, excuses));
  found.refusal.looks_absent = is_probe || (found.refusal.is_routine && !found.refused);
  return found;
}

Request rebuild_request(const Download& download, const Url& url, const Request& asked) {
  const Ecosystem& ecosystem = download.ecosystem();
  const Kind kind = download.package.kind;
  std::string_view accept = "*/*";
  if (ecosystem.accept != nullptr && kind == Kind::listing)
    accept = ecosystem.accept(all_values(asked.fields, "Accept"), download.min_age().has_value());
  const bool takes_gzip =
      kind == Kind::listing || (kind != Kind::file && field_value(asked.fields, "Range").empty() &&
                                contains(all_values(asked.fields, "Accept-Encoding"), "gzip"));
  return {.method = asked.method == "HEAD" ? "HEAD" : "GET",
          .target = url.target,
          .fields = {{"User-Agent", "outgate"},
                     {"Accept", std::string(accept)},
                     {"Accept-Encoding", takes_gzip ? "gzip" : "identity"}}};
}

}  // namespace outgate
