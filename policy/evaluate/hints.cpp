#include "policy/evaluate/hints.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "base/encoding.hpp"
#include "policy/catalog/definitions.hpp"
#include "policy/evaluate/steps.hpp"
#include "policy/match/path_readings.hpp"
#include "policy/operations/git.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {

std::string narrowest_pattern(std::string_view path, bool encoded_slash) {
  const auto readings = path_readings(path, encoded_slash);
  if (path.empty() || !readings) return {};
  std::string_view common = readings->front();
  bool all_same = true;
  for (const std::string& reading : *readings) {
    all_same = all_same && reading == readings->front();
    common = {common.begin(), std::ranges::mismatch(common, reading).in1};
  }
  if (all_same) return percent_encode(common, "/%@:+=,");
  common = common.substr(0, common.rfind('/') + 1);
  return common.size() > 1 ? percent_encode(common, "/%@:+=,") + "**" : "";
}

std::string narrowest_rule(const Destination& destination, std::string_view method, std::string_view path) {
  if (const std::optional<GitPath> git = GitPath::parse(path); git && git->rest == "info/refs")
    return fmt::format("git:{}{}/{}", destination.scheme == Scheme::http ? "http://" : "",
                       destination.authority(), git->repository);
  std::string rule(method);
  if (!rule.empty()) rule += ' ';
  if (destination.scheme == Scheme::http) rule += "http://";
  return rule + destination.authority() + narrowest_pattern(path);
}

std::string rule_for_held(const Policy& policy, const Destination& destination, const Request* request,
                          const Decision& decision) {
  constexpr size_t kMaxPathLength = 512;
  const auto quoted = [](std::string_view text) { return yaml_scalar(text); };
  const std::string site = narrowest_rule(destination, "", "");
  if (request == nullptr) {
    return fmt::format("{{host: {}, tunnel: {}}}",
                       quoted(fmt::format("{}:{}", destination.host.url_text(), destination.port)),
                       decision.tunnel() == Tunnel::tls ? "tls" : "tcp");
  }
  if (!decision.downloads.empty()) {
    const PackageNote note = decision.downloads.front().note();
    return note.name.empty() || contains(note.name, "*")
               ? ""
               : fmt::format("{{packages: {}, registry: {}, only: [{}]}}", note.ecosystem,
                             quoted(note.registry), quoted(note.name));
  }
  const std::string_view path = request->path();
  if (decision.is_unnamed || path.size() > kMaxPathLength ||
      decision.operation.size() >= kMaxOperationNameLength)
    return "";
  if (const std::optional<GitPath> git = GitPath::parse(path);
      git && decision.operation.starts_with("git ")) {
    const std::string repository = fmt::format("{}/{}", site, git->repository);
    if (decision.is_read) return "git:" + repository;
    if (!decision.operation.starts_with("git push ")) return "";
    std::vector<std::string> refs;
    for (const std::string_view ref : split_words(cut(decision.operation, "push").after, " :"))
      refs.push_back(quoted(ref));
    return fmt::format("{{git: {}, push: [{}]{}}}", quoted(repository), join(refs, ", "),
                       contains(decision.operation, ":") ? ", delete: true" : "");
  }
  const std::string pattern = narrowest_pattern(path);
  if (pattern.empty() || !decision.operation.empty()) return "";
  if (request->upgrade == kWebSocket)
    return fmt::format("{{host: {}, methods: [GET], paths: [{}], websocket: true}}", quoted(site),
                       quoted(pattern));
  return hint_for(policy, destination, request->method, path).rule;
}

Hint hint_for(const Policy& policy, const Destination& destination, std::string_view method,
              std::string_view path, std::string_view operation) {
  if (const Condition* keeper = method.empty() ? nullptr : find_keeper(policy, destination.host)) {
    const std::string pattern = narrowest_pattern(path);
    if (operation != "git push" && is_safe(method) && !keeper->rule_for(path).empty())
      return {keeper->rule_for(path)};
    // With the credential, a plain rule for that path would search every private repository.
    if (contains(path, "/search/"))
      return {"", "a search must name, with repo:OWNER/REPO, a repository that has a `github` rule"};
    if (!GitPath::parse(path) && !pattern.empty() && !pattern.ends_with('*'))
      return {"",
              fmt::format("to allow it with the credential, add {{host: {}, methods: {}, paths: \"{}\", as: "
                          "CREDENTIAL}} to a policy file",
                          yaml_scalar(narrowest_rule(destination, "", "")), method, pattern)};
  }
  if (operation == "git push" && GitPath::parse(path)) {
    return {"",
            fmt::format(
                "to allow it, add {{git: \"{}\", push: [refs/heads/*]}} to a policy file, or name fewer refs",
                cut(narrowest_rule(destination, method, path), ":").after)};
  }
  for (const auto& [rule, host] : policy.allow.for_host(destination.host)) {
    if (rule->to && host->matches(destination))
      return {"", fmt::format("to allow it, add a rule with the same `to` as {}, or widen that one",
                              rule->location)};
  }
  const auto bound = std::ranges::find_if(policy.credentials, [&](const CredentialSpec& spec) {
    return std::ranges::any_of(spec.hosts,
                               [&](const HostPattern& host) { return host.matches_host(destination.host); });
  });
  if (bound == policy.credentials.end()) return {narrowest_rule(destination, method, path)};
  if (method.empty()) {
    const bool is_usual = destination.port == default_port(Scheme::https);
    return {
        narrowest_rule({is_usual ? Scheme::https : destination.scheme, destination.host, destination.port},
                       "GET", "/"),
        fmt::format(
            "a rule for the whole host would give `{}` every use there; with this one, the next refusal "
            "names the request",
            bound->name)};
  }
  const std::string pattern = narrowest_pattern(path);
  if (pattern.empty() || pattern.ends_with('*')) return {};
  // One path that stands for many operations.
  const LoosePath loose(path);
  const auto is_one_of_calls = [&](std::string_view calls) {
    return std::ranges::any_of(split_words(calls, " "), [&](std::string_view call) {
      return loose.matches({{std::string(call), '/'}});
    });
  };
  for (const Service& service : built_in_services()) {
    if (method == "POST" && is_one_of(destination.authority(), split_words(service.hosts, " ")) &&
        is_one_of_calls(service.calls))
      return {fmt::format("service:{}", service.name)};
  }
  if (destination.host.text() == "api.github.com" && is_one_of_calls("/graphql"))
    return {"", "for gh, add {github: OWNER/REPO, may: [pull_requests, issues]} to a policy file"};
  const std::string_view key = is_one_of_calls("/**/graphql") ? "graphql"
                               : is_one_of_calls("/**/mcp")   ? "mcp_tools"
                               : is_one_of_calls("/**/git-receive-pack /**/info/lfs/objects/batch")
                                   ? "git` and `push"
                                   : "";
  if (key.empty()) return {narrowest_rule(destination, method, path)};
  return {"", fmt::format("to allow it, name its operations with `{}` in a policy file", key)};
}

}  // namespace outgate
