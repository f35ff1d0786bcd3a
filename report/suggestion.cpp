#include "report/suggestion.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "policy/catalog/definitions.hpp"
#include "policy/load/assemble.hpp"
#include "policy/operations/git.hpp"
#include "policy/operations/git_push.hpp"
#include "report/replay.hpp"
#include "report/words.hpp"

namespace outgate {
namespace {

using Words = std::set<std::string>;

std::string scalar(std::string_view text) {
  const bool is_plain = is_made_of(text, "-_./") && (is_letter(text.front()) || text.front() == '/') &&
                        !is_one_of(lower(text), std::array{"null", "true", "false"});
  return is_plain ? std::string(text) : JsonObject::quote(printable(text, 4096));
}

std::string list(const Words& words) {
  std::vector<std::string> scalars;
  std::ranges::transform(words, std::back_inserter(scalars), scalar);
  return '[' + join(scalars, ", ") + ']';
}

// As a rule's `host`.
std::string site_of(const Crossing& crossing) {
  const std::optional<Destination> destination = crossing.destination();
  return (crossing.scheme == Scheme::http ? "http://" : "") + (destination ? destination->authority() : "");
}

bool names_host(std::string_view hosts, const Crossing& crossing) {
  const std::optional<Destination> destination = crossing.destination();
  return destination && std::ranges::any_of(split_words(hosts, " "), [&](std::string_view host) {
           return !contains(host, "{") && HostPattern::parse(host, Ports::every).matches(*destination);
         });
}

// A policy's text, which takes only lines that leave it valid.
class Draft {
 public:
  const Policy& policy() const { return *policy_; }

  void add_credential(const std::string& line) { try_adding(credentials_, "  " + line + '\n'); }
  void add_rule(std::string_view comment, const std::string& rule) {
    try_adding(rules_,
               fmt::format("{}  - {}\n", comment.empty() ? "" : fmt::format("  # {}\n", comment), rule));
  }
  void leave_out(const std::string& what) { notes_.insert(printable(what, 300)); }

  std::string text() const {
    std::string out = "version: 1\n" + (credentials_.empty() ? "" : "\ncredentials:\n" + credentials_) +
                      (rules_.empty() ? "\nallow: []\n" : "\nallow:\n" + rules_);
    if (!notes_.empty()) out += "\n# Left out:\n";
    for (const std::string& note : notes_) out += fmt::format("#   {}\n", note);
    return out;
  }

 private:
  static constexpr size_t kMaxLines = 500;

  static PolicyPtr load(std::string text) {
    PolicyInputs inputs{std::move(text)};
    return assemble_policy(
        inputs, {[](const Ecosystem&) -> std::vector<std::string> { fail("it names no registry"); }});
  }

  void try_adding(std::string& section, const std::string& lines) {
    if (++lines_ > kMaxLines)
      fail("the policy would have more than {} rules; choose a run with --session", kMaxLines);
    section += lines;
    try {
      policy_ = load(text());
    } catch (const Error& error) {
      section.resize(section.size() - lines.size());
      leave_out(fmt::format("{}, since {}", trim(split_words(lines, "\n").back(), " -"),
                            cut(error.what(), ": ").after));
    }
  }

  std::string credentials_;
  std::string rules_;
  Words notes_;
  size_t lines_ = 0;
  PolicyPtr policy_ = load("allow: []");
};

// A record has a credential's name, but not where its secret came from.
void add_credentials(Draft& draft, const Usage& usage) {
  std::map<std::string, std::vector<const Crossing*>> uses;
  for (const Crossing& crossing : usage.with_credentials) {
    for (const std::string_view name : split_words(crossing.identity->name, ","))
      uses[std::string(name)].push_back(&crossing);
  }
  for (const auto& [name, crossings] : uses) {
    Words hosts;
    for (const Crossing* crossing : crossings) hosts.insert(site_of(*crossing));
    const std::vector<const Crossing*>& all = crossings;
    const auto serves_all = [&](const Provider& provider) {
      return std::ranges::all_of(all, [&](const Crossing* crossing) {
        const std::optional<Destination> destination = crossing->destination();
        return destination && destination->authority() == destination->host.text() &&
               provider.serves(destination->host);
      });
    };
    const auto known = std::ranges::find_if(built_in_providers(), serves_all);
    if (known != built_in_providers().end()) {
      draft.add_credential(fmt::format("{}: {{provider: {}}}", scalar(name), known->name));
    } else if (std::ranges::count(built_in_providers(), name, &Provider::name) > 0) {
      draft.add_credential(fmt::format("{0}: {{provider: {0}, hosts: {1}}}", name, list(hosts)));
    } else {
      draft.add_credential(fmt::format(
          "{}: {{hosts: {}, env: {}}}  # Check this: the log does not name the variable.", scalar(name),
          list(hosts), scalar(upper(replace_all(replace_all(name, "-", "_"), ".", "_")) + "_TOKEN")));
    }
  }
}

void add_services(Draft& draft, const Usage& usage) {
  for (const Service& service : built_in_services()) {
    const auto calls_it = [&](const Use& use) {
      const Crossing& crossing = use.crossing;
      const auto matches = [&](std::string_view path) {
        return Glob(std::string(path), '/').matches(crossing.path);
      };
      return crossing.identity && crossing.identity->kind == Identity::Kind::credential &&
             names_host(service.hosts, crossing) &&
             std::ranges::any_of(split_words(use.attempt().is_websocket() ? service.sockets
                                             : crossing.is_write()        ? service.calls
                                                                          : "",
                                             " "),
                                 matches);
    };
    if (std::ranges::any_of(usage.uses, calls_it))
      draft.add_rule("Model calls. If the provider must fetch URLs for the job, add `server_fetch: true`.",
                     fmt::format("service: {}", service.name));
  }
}

// What was done to one repository or bucket.
struct Done {
  Words refs;
  Words may;
  bool deletes = false;
  std::string credential;

  void add_refs(std::string_view operation, std::string_view receiver, Draft& draft) {
    std::vector<std::string_view> words = split_words(operation, " ");
    if (operation.size() >= kMaxOperationNameLength) {
      words.pop_back();
      draft.leave_out(fmt::format("The later refs of a push to {}, which were too many to record", receiver));
    }
    for (const std::string_view word : words) {
      if (!trim(word, ":").starts_with("refs/")) continue;
      if (!is_ref_name(trim(word, ":")) || !std::ranges::all_of(word, is_visible)) {
        draft.leave_out(fmt::format("The ref {} of {}, whose name is not plain", word, receiver));
        continue;
      }
      deletes = deletes || word.starts_with(':');
      refs.emplace(trim(word, ":"));
    }
  }
  // `delete` holds for all of a rule's refs, so those then stay exact.
  std::string keys() const {
    Words patterns;
    for (const std::string& ref : refs) patterns.insert(deletes ? ref : general_ref(ref));
    return (may.empty() ? "" : ", may: " + list(may)) + (refs.empty() ? "" : ", push: " + list(patterns)) +
           (deletes ? ", delete: true" : "") +
           (credential.empty() ? "" : ", credential: " + scalar(credential));
  }
};

void add_repositories(Draft& draft, const Usage& usage) {
  std::map<std::string, Done> repositories, on_github;
  for (const Use& use : usage.uses) {
    const std::optional<GithubUse> github = github_use_of(use.crossing);
    if (!github) continue;
    Done& done = on_github[scalar(github->repository) +
                           (github->server.empty() ? "" : ", host: " + scalar(github->server))];
    done.may.insert(github->may.begin(), github->may.end());
    done.add_refs(use.crossing.operation, github->repository, draft);
  }
  for (const Use& use : usage.uses) {
    const std::optional<GitPath> git = GitPath::parse(use.crossing.path);
    if (!git || (git->rest != "info/refs" && !git->rest.starts_with("git-"))) continue;
    const std::string site = site_of(use.crossing), name = lower(git->repository);
    const auto known = on_github.find(scalar(name) + (site == "github.com" ? "" : ", host: " + scalar(site)));
    (known != on_github.end() ? known->second : repositories[fmt::format("{}/{}", site, name)])
        .add_refs(use.crossing.operation, name, draft);
  }
  for (const auto& [name, done] : on_github)
    draft.add_rule("This repository alone, with git and gh.",
                   fmt::format("{{github: {}{}}}", name, done.keys()));
  for (const auto& [name, done] : repositories) {
    draft.add_rule(
        done.refs.empty() ? "Clone and fetch." : "Fetch, and push to these refs. A ref may have a `*`.",
        fmt::format("{{git: {}{}}}", scalar(name), done.keys()));
  }
}

// One rule for each bucket, for the deepest folder that holds every key.
void add_buckets(Draft& draft, const Usage& usage) {
  std::map<std::pair<std::string, std::string>, std::pair<Done, std::optional<std::string>>> buckets;
  for (const Use& use : usage.uses) {
    const Crossing& crossing = use.crossing;
    if (!crossing.receiver.starts_with("s3:") || !crossing.operation.starts_with("s3 ")) continue;
    const std::string bucket = crossing.receiver.substr(3);
    const bool is_in_host = crossing.host.starts_with(bucket + '.');
    const std::string site =
        is_in_host ? replace_all(site_of(crossing), bucket + '.', "") : site_of(crossing);
    auto& [done, folder] = buckets[{bucket, site.ends_with(".amazonaws.com") ? "" : site}];
    const std::string_view kind = cut(std::string_view(crossing.operation).substr(3), " ").before;
    if (is_word_of(kind, "write copy delete")) done.may.insert(kind == "delete" ? "delete" : "write");
    if (crossing.identity && draft.policy().credential(crossing.identity->name) != nullptr)
      done.credential = crossing.identity->name;
    const std::string_view path = std::string_view(crossing.path).substr(1);
    const std::string key = percent_decode(is_in_host ? path : cut(path, "/").after);
    if (key.empty()) continue;
    std::string common = folder ? std::string(key.begin(), std::ranges::mismatch(key, *folder).in1) : key;
    common.resize(std::min(common.size(), common.find('*')));
    folder = common.substr(0, common.rfind('/') + 1);
  }
  for (const auto& [name, what] : buckets) {
    if (!what.second) {
      draft.leave_out(fmt::format("The bucket {}, since the log does not say which keys", name.first));
      continue;
    }
    draft.add_rule(
        "Objects under this prefix.",
        fmt::format("{{s3: {}{}{}}}", scalar(fmt::format("{}/{}*", name.first, *what.second)),
                    name.second.empty() ? "" : ", host: " + scalar(name.second), what.first.keys()));
  }
}

// Who acted, as `as` lists them. Empty if the default admits them, or if they cannot be named.
std::string actor_of(const Policy& policy, const Use& use, const Destination& destination) {
  const std::optional<Identity>& who = use.crossing.identity;
  if (who && who->kind == Identity::Kind::account)
    return who->name + ':' + replace_all(who->account, "*", "");
  const bool is_anonymous = !who || who->kind == Identity::Kind::anonymous;
  return is_anonymous && (use.crossing.is_write() || use.attempt().is_websocket()) &&
                 policy.binds_credential_to(destination)
             ? "anonymous"
             : "";
}

// One rule for each host, method and actor, for whatever the rules so far do not cover.
void add_the_rest(Draft& draft, const Usage& usage) {
  std::map<std::tuple<std::string, std::string, std::string>, Words>
      paths;  // By host, method and further keys.
  Words tunnels;
  // A plain rule would allow every operation there.
  Words judged;
  const auto place_of = [](const Crossing& crossing) {
    return site_of(crossing) + general_pattern(crossing.path);
  };
  for (const Use& use : usage.uses) {
    const std::string& operation = use.crossing.operation;
    if (!operation.empty() && use.crossing.receiver.empty() && !operation.starts_with("git ") &&
        !operation.starts_with("service "))
      judged.insert(place_of(use.crossing));
  }
  const auto is_judged = [&](const Crossing& crossing) { return judged.contains(place_of(crossing)); };
  for (const Use& use : usage.uses) {
    const Crossing& crossing = use.crossing;
    const std::optional<Destination> destination = crossing.destination();
    const std::optional<Rejudged> now = rejudge(draft.policy(), use.attempt());
    if (!destination || !now || crossing.kind == CrossingKind::dns ||
        (usage.is_of_refused && crossing.kind != CrossingKind::http))
      continue;
    if (destination->host.is_local()) {
      draft.leave_out(fmt::format("localhost:{}, which `forward` led to the host: copy that", crossing.port));
      continue;
    }
    if (crossing.kind == CrossingKind::tunnel) {
      tunnels.insert(fmt::format("{{host: {}, tunnel: {}}}",
                                 scalar(fmt::format("{}:{}", destination->host.url_text(), crossing.port)),
                                 crossing.port == 443 ? "tls" : "tcp"));
      continue;
    }
    if (!now->is_refused() || now->refusal.is_routine || !crossing.receiver.empty()) continue;
    if (evaluate_name(draft.policy(), destination->host).refusal.is_routine) {
      draft.leave_out(fmt::format("{}, which the model's own client can do without", site_of(crossing)));
      continue;
    }
    const std::string pattern = general_pattern(crossing.path),
                      principal = actor_of(draft.policy(), use, *destination);
    if (pattern.empty() || is_judged(crossing)) {
      draft.leave_out(brief(crossing) +
                      (pattern.empty() ? ", since servers read that path in different ways"
                                       : ", which was under a `graphql` or `mcp_tools` rule: copy that"));
      continue;
    }
    const bool is_socket = use.attempt().is_websocket();
    const std::string keys = (principal.empty() ? "" : ", as: " + list({principal})) +
                             (is_socket ? ", websocket: true" : "") +
                             (has_encoded_slash(crossing.path) ? ", encoded_slash: true" : "");
    paths[{site_of(crossing), is_socket || crossing.method == "HEAD" ? "GET" : crossing.method, keys}].insert(
        pattern);
  }
  std::string_view comment = "Other requests. A `*` stands where a path had an id.";
  for (const auto& [key, patterns] : paths) {
    const auto& [site, method, keys] = key;
    draft.add_rule(std::exchange(comment, ""),
                   fmt::format("{{host: {}, methods: {}, paths: {}{}}}", scalar(site), list({method}),
                               list(method == "GET" ? fewer_patterns(patterns) : patterns), keys));
  }
  for (const std::string& rule : tunnels) draft.add_rule("Outgate cannot see inside a tunnel.", rule);
}

// Of a name that did not resolve, or a connection that was not opened, nothing more is known.
void add_names(Draft& draft, const Usage& usage) {
  std::string_view comment =
      "Only these names were seen. Add `paths`, and other methods if the job needs them.";
  for (const Use& use : usage.uses) {
    const std::optional<Destination> destination = use.crossing.destination();
    if (use.crossing.kind == CrossingKind::http || !destination || destination->host.is_local() ||
        evaluate_name(draft.policy(), destination->host).allowed())
      continue;
    const bool is_usual = use.crossing.port == 0 || use.crossing.port == 443 || use.crossing.port == 80;
    draft.add_rule(std::exchange(comment, ""),
                   fmt::format("{{host: {}, methods: [GET]}}",
                               scalar(is_usual ? destination->host.url_text() : destination->authority())));
  }
}

std::string warn_of_wider(const Policy& policy, const Usage& usage) {
  std::string lines;
  for (const Use& use : usage.turned_down) {
    const std::optional<Rejudged> now = rejudge(policy, use.attempt());
    if (now && !now->refusal && now->depends_on.empty())
      lines += fmt::format("#   {}\n", brief(use.crossing));
  }
  return lines.empty() ? ""
                       : "\n# WARNING: the run's own policy refused these, and this one allows them. Add "
                         "`deny` rules:\n" +
                             lines;
}

}  // namespace

std::string suggest_policy(const Usage& usage) {
  Draft draft;
  if (!usage.is_of_refused) add_credentials(draft, usage);
  add_services(draft, usage);
  add_repositories(draft, usage);
  add_buckets(draft, usage);
  for (const auto& [name, urls] : usage.registries) {
    if (!urls.empty() && !usage.is_of_refused)
      draft.add_rule("Downloads only. `lockfile` or `only` would narrow them.",
                     fmt::format("{{packages: {}, registry: {}}}", name, list(urls)));
  }
  add_the_rest(draft, usage);
  for (const Finding& finding : usage.findings) draft.leave_out(finding.summary());
  if (usage.is_of_refused) {
    add_names(draft, usage);
    return "# Suggested by `outgate audit suggest --refused`, to go beside the run's own policy. The sandbox "
           "chose\n"
           "# these requests: allow only those that the job needs.\n" +
           draft.text();
  }
  if (usage.flagged > 0)
    draft.leave_out(count_of(usage.flagged, "request") +
                    " that passed, but raised a finding or had a stranger's credential");
  if (usage.refused > 0)
    draft.leave_out(count_of(usage.refused, "attempt") + " that the run's own policy refused");
  return "# Suggested by `outgate audit suggest`. It allows what one run did: read it before you use it.\n" +
         draft.text() + warn_of_wider(draft.policy(), usage);
}

}  // namespace outgate
