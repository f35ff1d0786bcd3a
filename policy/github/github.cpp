// A `github` rule. It has a part for each of GitHub's ways in, and one of those is an ordinary `git` rule.
#include "base/encoding.hpp"
#include "policy/github/intent.hpp"
#include "policy/operations/git.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {

extern const RuleKind kGithubKind;

namespace {

constexpr std::string_view kPublicHost = "github.com";
constexpr std::string_view kMay = "pull_requests issues merge releases actions";

struct Settings {
  Glob repository;  // In lower case.
  std::vector<std::string> may;
  PushRules push;

  bool names_writes() const { return !may.empty() || !push.refs.empty(); }
};

// Takes out the objects at `keys` whose `url` is not in the repository. False if `value` is one itself.
bool keep_own(Json value, std::span<const std::string> keys, const Glob& repository) {
  if (value.is_array()) {
    value.keep_items([&](const Json& item) { return keep_own(item, keys, repository); });
  } else if (value.is_object() && !keys.empty()) {
    if (!keep_own(value[keys.front()], keys.subspan(1), repository)) value.put('/' + keys.front(), "null");
  } else if (value.is_object()) {
    const std::vector<std::string_view> url = split(value["url"].view(), "/");
    return url.size() > 4 && repository.matches(lower(fmt::format("{}/{}", url[3], url[4])));
  }
  return true;
}

class GithubAccess final : public Condition {
 public:
  GithubAccess(GithubSite site, Settings settings)
      : Condition(kGithubKind), site_(std::move(site)), settings_(std::move(settings)) {
    // gh's check for a newer version, and its telemetry.
    static const std::array update_check{StandIn{"api.github.com", "/repos/cli/cli/releases/latest"}};
    stand_ins = update_check;
    routine_hosts = "cafe.github.com";
  }

  Decision evaluate(const Request& request, const Body* body) const override;
  bool claims(const Request& request, const LoosePath& path) const override;
  bool may_claim(const Rule& /*own*/, const Rule& other) const override {
    return !site_.graphql.empty() && other.matches_method("POST") &&
           other.may_share_path({{site_.graphql, '/'}});
  }
  bool touches(const Request& request, const LoosePath& path, const Body* body) const override;
  std::optional<std::string> name_operation(const Request& request, const Body* body) const override {
    return whole_name(read(request, body, false).decision);
  }
  std::string rule_for(std::string_view path) const override;

 private:
  GithubIntent read(const Request& request, const Body* body, bool tells_subjects) const;
  bool may(std::string_view word) const { return is_one_of(word, settings_.may); }
  bool has(std::string_view need) const {
    return need == "push"      ? !settings_.push.refs.empty()
           : need == "subject" ? may("issues") || may("pull_requests")
                               : may(need);
  }

  GithubSite site_;
  Settings settings_;
};

GithubIntent GithubAccess::read(const Request& request, const Body* body, bool tells_subjects) const {
  GithubIntent intent = !site_.graphql.empty() && request.path() == site_.graphql
                            ? read_github_graphql(site_, request, body)
                            : read_github_rest(site_, request, body, tells_subjects);
  for (const Push::Update& update : intent.refs) {
    const std::string word = (update.deletes ? " :" : " ") + update.ref;
    if (!intent.decision.operation.ends_with(word) &&
        intent.decision.operation.size() < kMaxOperationNameLength)
      intent.decision.operation += word;
  }
  return intent;
}

Decision GithubAccess::evaluate(const Request& request, const Body* body) const {
  GithubIntent intent = read(request, body, may("pull_requests") && !may("issues"));
  Decision decision = std::move(intent.decision);
  const auto is_own = [&](const std::string& name) { return settings_.repository.matches(name); };
  const auto other = std::ranges::find_if_not(intent.repositories, is_own);
  if (!intent.repositories.empty())
    decision.receiver =
        "github:" + (other != intent.repositories.end() ? *other : intent.repositories.front());
  if (other != intent.repositories.end()) {
    // Its name may be GitHub's answer, which is not for the sandbox to read.
    decision.refusal = {Reason::receiver_not_allowed, "no rule allows this repository"};
    decision.unlisted = true;
    if (!intent.needs.empty() || request.path() == site_.graphql)
      decision.refusal.remedy =
          fmt::format("it is {}; if you mean to allow that, give it a `github` rule", *other);
    return decision;
  }
  for (const std::string_view need : intent.needs) {
    if (decision.refusal || has(need)) continue;
    const std::string_view word = need == "subject" ? "issues" : need;
    decision.refusal =
        need == "push"
            ? settings_.push.check_any()
            : Refusal{Reason::operation_not_allowed,
                      fmt::format("the rule for this repository does not allow `{}`", word),
                      fmt::format("to allow it, list `{}` under the rule's `may` in a policy file", word)};
  }
  for (const Push::Update& update : intent.refs) {
    if (!decision.refusal) decision.refusal = settings_.push.check(update.ref, update.deletes);
  }
  if (intent.links.empty()) return decision;
  decision.trims_reply = [links = std::move(intent.links),
                          repository = settings_.repository](const Json& reply) {
    for (const std::vector<std::string>& keys : links) keep_own(reply["data"], keys, repository);
  };
  return decision;
}

// Settings, hooks and the like are left to rules that name the credential.
bool GithubAccess::claims(const Request& request, const LoosePath& path) const {
  if (!site_.graphql.empty() && path.matches({{site_.graphql, '/'}})) return true;
  return path.any_of([&](std::string_view reading) {
    const std::optional<GithubPath> parsed = GithubPath::parse(site_, reading);
    if (!parsed || parsed->name.empty() || parsed->route(site_, request.method).key.empty()) return false;
    if (parsed->owner.empty()) return !is_safe(request.method);
    std::string_view name = parsed->name;
    take_ending(name, ".git");
    return settings_.repository.matches(fmt::format("{}/{}", parsed->owner, name));
  });
}

// An ask rule that names writes holds only those.
bool GithubAccess::touches(const Request& request, const LoosePath& path, const Body* body) const {
  const GithubIntent intent = read(request, body, false);
  if (intent.decision.refusal || intent.decision.wants != Wants::nothing)
    return claims(request, path) || intent.decision.inquiry;
  const auto is_own = [&](const std::string& name) { return settings_.repository.matches(name); };
  const bool may_be_pull = request.path() != site_.graphql && contains(request.path(), "/issues/");
  const auto is_named = [&](std::string_view need) {
    return may(need) || (may_be_pull && may("pull_requests"));
  };
  return std::ranges::any_of(intent.repositories, is_own) &&
         (!settings_.names_writes() || std::ranges::any_of(intent.needs, is_named) ||
          std::ranges::any_of(
              intent.refs, [&](const Push::Update& update) { return settings_.push.may_name(update.ref); }));
}

std::string GithubAccess::rule_for(std::string_view path) const {
  const std::optional<GithubPath> parsed = GithubPath::parse(site_, path);
  if (!parsed || !site_.base.empty() || !is_made_of(parsed->owner, "-_") ||
      !is_made_of(parsed->name, "-_.") || parsed->route(site_, "GET").key.empty())
    return "";
  return fmt::format("github:{}/{}", parsed->owner, parsed->name);
}

Glob parse_repository(std::string_view text) {
  take_ending(text, ".git");
  const Halves halves = cut(text, "/");
  if (contains(halves.before, "*"))
    fail("anyone can own a repository that `{}` matches; name the owner, as in OWNER/*", text);
  if (!is_made_of(halves.before, "-_") || !is_made_of(halves.after, "-_.*") || contains(text, "**") ||
      is_word_of(halves.after, ". .."))
    fail("`{}` is not OWNER/REPO or OWNER/*; an Enterprise Server's name goes under `host`", text);
  return {lower(text), '/'};
}

void add_github(const Settings& settings, std::string_view server, Rule& rule) {
  const bool is_public = lower(server) == kPublicHost;
  const auto make = [&](Rule& part, std::string_view hosts, GithubSite site) {
    add_secure_hosts(is_public ? hosts : server, part.hosts);
    const std::string start =
        fmt::format("{}{}/{}", site.base, site.is_api() ? "/repos" : "", settings.repository.text());
    for (const std::string& path : {start, start + "/**", site.graphql}) {
      if (!path.empty()) part.add_path(path);
    }
    part.conditions.push_back(std::make_shared<GithubAccess>(std::move(site), settings));
  };
  make(rule, "api.github.com", {"api", is_public ? "" : "/api/v3", is_public ? "/graphql" : "/api/graphql"});
  if (!rule.hosts.front().is_exact()) fail("a `github` rule names one host, which `{}` is not", server);
  add_git(
      fmt::format("{}{}/{}", contains(server, "://") ? "" : "https://", server, settings.repository.text()),
      {settings.push, kGithubKind.key, !settings.names_writes()}, rule.parts.emplace_back());
  make(rule.parts.emplace_back(), "uploads.github.com", {"uploads", is_public ? "" : "/api/uploads"});
  make(rule.parts.emplace_back(), kPublicHost, {"web"});
  if (!is_public) return;
  make(rule.parts.emplace_back(), "codeload.github.com raw.githubusercontent.com", {"files"});
  for (const Glob& host : github_catalog()["downloads"].patterns)
    add_secure_hosts(host.text(), rule.redirects_to);
}

void read_github(const Node& node, Rule& rule) {
  Settings settings{node.require("github").read(parse_repository), {}, PushRules::read(node)};
  if (const Node* may = node.find("may")) {
    for (const Node& word : may->items()) {
      if (!is_word_of(word.text(), kMay))
        word.reject(
            fmt::format("`may` has `{}`; {}", word.text(), suggest_among(word.text(), split(kMay, " "))));
      settings.may.push_back(word.text());
    }
  }
  const Node* host = node.find("host");
  (host != nullptr ? *host : node).locate([&] {
    add_github(settings, host != nullptr ? host->text() : kPublicHost, rule);
  });
}

}  // namespace

const RuleKind kGithubKind{
    .key = "github",
    .read = read_github,
    .own_keys = "github may push delete host as credential redirects_to unsafe_wildcard addresses to upload",
    .read_short = [](std::string_view text,
                     Rule& rule) { add_github({parse_repository(text)}, kPublicHost, rule); },
    .max_rules = 1000,
    .keeps_credential = true};

}  // namespace outgate
