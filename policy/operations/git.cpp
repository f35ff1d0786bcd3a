#include "policy/operations/git.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "policy/operations/git_push.hpp"
#include "policy/packages/parts.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {

extern const RuleKind kGitKind;

namespace {

// Where GitHub keeps LFS objects, and checks them.
constexpr std::string_view kGithubStorage =
    "github-cloud.githubusercontent.com github-cloud.s3.amazonaws.com lfs.github.com";

class GitAccess : public Condition {
 public:
  GitAccess(const RuleKind& which, std::string host, Glob repository, GitSettings settings)
      : Condition(which),
        host_(std::move(host)),
        repository_(std::move(repository)),
        settings_(std::move(settings)) {}

  Decision evaluate(const Request& request, const Body* body) const override;
  bool claims(const Request& request, const LoosePath& path) const override;
  bool may_claim(const Rule& own, const Rule& other) const override {
    std::vector<Glob> endpoints;
    for (const Glob& path : own.paths) {
      for (const char* rest : {"git-receive-pack", "git-upload-pack", "info/lfs/objects/batch"})
        endpoints.emplace_back(path.text().substr(0, path.text().size() - 2) + rest, '/');
    }
    return other.matches_method("POST") && other.may_share_path(endpoints);
  }
  bool touches(const Request& request, const LoosePath& path, const Body* body) const override;
  std::optional<std::string> name_operation(const Request& request, const Body* body) const override {
    const Decision decision = evaluate(request, body);
    const bool is_read_whole =
        !decision.refusal ||
        (decision.refusal.reason == Reason::operation_not_allowed && !decision.operation.empty());
    return is_read_whole ? std::optional(decision.operation) : std::nullopt;
  }
  // Before a push, git asks for the server's refs. Before a large one, it also sends one that is empty.
  bool is_preamble(const Request& request, const Body* body) const override {
    return !settings_.push.refs.empty() &&
           (starts_push(request) ||
            (body != nullptr && request.framing.length == 4 && body->bytes() == "0000"));
  }
  bool has_enough(std::string_view start, size_t& scanned) const override {
    return has_ref_updates(start, scanned);
  }
  // After any other reply to a push, git says that everything is up to date.
  Content word_refusal(const Body& start, std::string_view why) const override {
    return {"application/x-git-receive-pack-result", Push::parse(start.bytes()).report(why)};
  }
  // An upload is handed out only in answer to a batch that asked for one, which this has allowed.
  void plan_filters(const Request& request, const Decision& decision, FilterPlan& plan) const override {
    plan.notes_lfs_downloads = request.path().ends_with("/info/lfs/objects/batch");
    plan.notes_lfs_uploads = decision.operation == "git lfs upload";
  }

 private:
  Decision evaluate_own(const Request& request, std::string_view rest, const Body* body) const;
  Decision evaluate_push(const Body& body) const;
  Decision evaluate_batch(const Request& request, const Body& body) const;
  Decision evaluate_lfs(const Request& request, std::string_view rest, const Body* body) const;
  Decision if_pushing(std::string name) const {
    return {.refusal = settings_.push.check_any(), .operation = std::move(name)};
  }

  std::string host_;  // Empty if it has any.
  Glob repository_;   // In lower case.
  GitSettings settings_;
};

class Observer final : public GitAccess {
 public:
  Observer() : GitAccess(kKind, "", Glob("**", '/'), {{.refs = {Glob("**", '/')}, .may_delete = true}}) {}
  Decision evaluate(const Request& request, const Body* body) const override {
    Decision decision = GitAccess::evaluate(request, body);
    if (!decision.refusal) return decision;
    return {.operation = std::move(decision.operation), .receiver = std::move(decision.receiver)};
  }
  bool is_preamble(const Request& /*request*/, const Body* /*body*/) const override { return false; }

 private:
  static constexpr RuleKind kKind{"--observe"};
};

// Azure DevOps and others allow spaces and any letters in a name. Some servers trim the former, and take wide
// forms and typographic marks (U+2000 to U+2FFF, U+F000 and on) for a dot or a slash.
bool has_one_reading(std::string_view path, std::string_view punctuation) {
  const std::string plain = percent_decode(path);
  if (!is_utf8(plain) || plain.find_first_of("\xe2\xef") != std::string::npos || contains(plain, "/ ") ||
      contains(plain, " /") || contains(plain, " .git") || plain != trim(plain))
    return false;
  for (; !path.empty(); path.remove_prefix(leading_escape(path) ? 3 : 1)) {
    const std::optional<char> escaped = leading_escape(path);
    const char c = escaped.value_or(path.front());
    const bool is_ordinary = (c & 0x80) != 0 || contains(" +@,()!&", {&c, 1});
    if (!is_ordinary && (escaped || !is_made_of({&c, 1}, punctuation))) return false;
  }
  return !plain.empty();
}

void read_git(const Node& node, Rule& rule) {
  GitSettings settings{PushRules::read(node)};
  node.require("git").read([&](std::string_view text) { add_git(text, std::move(settings), rule); });
  const std::string_view path = rule.paths.front().text();
  const std::string_view owner = cut(path.substr(1), "/").before;
  if (const Node* refs = node.find("push");
      refs != nullptr &&
      (contains(owner, "**") || (contains(owner, "*") && std::ranges::count(path, '/') > 2)))
    refs->reject("anyone can own a repository that this matches; name the owner, as in HOST/OWNER/*");
}

Decision reading(std::string name) { return {.operation = std::move(name), .is_read = true}; }

Decision not_git() {
  return Decision::unknown("only git's smart protocol and LFS are allowed for this repository");
}

}  // namespace

const RuleKind kGitKind{
    .key = "git",
    .read = read_git,
    .own_keys = "git push delete as credential redirects_to unsafe_wildcard addresses to upload",
    .read_short = [](std::string_view text, Rule& rule) { add_git(text, {}, rule); },
    .implies_credential = true,
    // Over HTTP/2, git with libcurl 7.88 hangs in about one large push of ten: it reads on past the pack's
    // end.
    .prefers_http1 = true,
    .follows_writes = true};

void add_git(std::string_view text, GitSettings settings, Rule& rule) {
  const size_t start = contains(text, "://") ? text.find("://") + 3 : 0;
  const Halves halves = cut(text.substr(start), "/");
  if (contains(halves.before, "@"))
    fail(
        "write HOST/OWNER/REPO with no user; a `git` rule is for HTTPS, which git then uses for ssh remotes "
        "too");
  std::string_view repository = trim(halves.after, "/");
  take_ending(repository, ".git");
  if (!has_one_reading(repository, "/-._~*"))
    fail("`{}` is not a repository; write HOST/OWNER/REPO or HOST/OWNER/*", text);
  rule.add_host(text.substr(0, start + halves.before.size()));
  if (!rule.hosts.front().is_exact()) fail("a `git` rule names one host, which `{}` is not", halves.before);
  for (const char* ending : {"", ".git"})
    rule.add_path(fmt::format("/{}{}/**", repository, repository.ends_with('*') ? "" : ending));
  const std::string host(rule.hosts.front().fixed_part());
  if (host == "github.com") add_secure_hosts(kGithubStorage, rule.redirects_to);
  rule.conditions.push_back(std::make_shared<GitAccess>(
      kGitKind, host, Glob(lower(percent_decode(repository)), '/'), std::move(settings)));
}

Rule observing_rule() {
  return {.location = "--observe",
          .hosts = HostPattern::everything(),
          .unsafe_wildcard = true,
          .websocket = true,
          .conditions = {std::make_shared<Observer>()},
          .is_observer = true};
}

std::optional<GitPath> GitPath::parse(std::string_view path) {
  // Nothing here has another reading, so the path that is judged is the one that any server sees.
  if (!path.starts_with('/') || !has_one_reading(path, "/-._~=") || contains(path, "//") ||
      contains(path, "/./") || contains(path, "/../") || path.ends_with('.')) {
    return std::nullopt;
  }
  size_t at = std::string_view::npos;
  for (const std::string_view start :
       {"/info/refs", "/git-upload-pack", "/git-receive-pack", "/info/lfs/", "/gitlab-lfs/"})
    at = std::min(at, path.find(start, 1));
  if (at == std::string_view::npos) return std::nullopt;
  GitPath parsed{path.substr(1, at - 1), path.substr(at + 1)};
  take_ending(parsed.repository, ".git");
  return parsed;
}

bool starts_push(const Request& request) {
  return request.path().ends_with("/info/refs") && request.query() == "service=git-receive-pack";
}

Decision GitAccess::evaluate(const Request& request, const Body* body) const {
  const std::optional<GitPath> path = GitPath::parse(request.path());
  if (!path) return Decision::unknown("only git is allowed on this host");
  const std::string name = lower(percent_decode(path->repository));
  const bool is_own = repository_.matches(name);
  Decision decision =
      is_own ? evaluate_own(request, path->rest, body) : Decision::unknown("no rule allows this repository");
  if (!is_own && !settings_.forge.empty()) decision.refusal.reason = Reason::receiver_not_allowed;
  if (is_own && decision.unlisted) return decision;
  decision.receiver = settings_.forge.empty()
                          ? fmt::format("git:{}/{}", host_.empty() ? lower(request.authority) : host_, name)
                          : fmt::format("{}:{}", settings_.forge, name);
  return decision;
}

Decision GitAccess::evaluate_own(const Request& request, std::string_view rest, const Body* body) const {
  const std::string call = fmt::format("{} {}{}{}", request.method, rest,
                                       contains(request.target, "?") ? "?" : "", request.query());
  if (call == "GET info/refs?service=git-upload-pack" || call == "POST git-upload-pack")
    return reading("git fetch");
  if (call == "GET info/refs?service=git-receive-pack") return if_pushing("git push");
  if (call != "POST git-receive-pack") return evaluate_lfs(request, rest, body);
  return body != nullptr ? evaluate_push(*body) : Decision{.wants = Wants::start};
}

// LFS's locks and the web pages of the repository are other endpoints.
bool GitAccess::claims(const Request& /*request*/, const LoosePath& path) const {
  return path.any_of([&](std::string_view reading) {
    for (const std::string_view start : {"/info/refs", "/git-upload-pack", "/git-receive-pack",
                                         "/info/lfs/objects", "/info/lfs/verify", "/gitlab-lfs/"}) {
      for (size_t at = reading.find(start); at != std::string_view::npos; at = reading.find(start, at + 1)) {
        std::string_view repository = trim(reading.substr(0, at), "/. ");
        while (!take_ending(repository, ".git").empty()) repository = trim(repository, "/");
        if (repository_.matches(repository)) return true;
      }
    }
    return false;
  });
}

bool GitAccess::touches(const Request& request, const LoosePath& path, const Body* body) const {
  if (!claims(request, path)) return false;
  if (settings_.push.refs.empty()) return settings_.holds_fetches;
  const auto is_push = [](std::string_view reading) { return contains(reading, "/git-receive-pack"); };
  if (!request.framing.has_body || !path.any_of(is_push)) return false;
  if (body == nullptr) return true;
  const Push parsed = Push::parse(body->bytes());
  return parsed.fault || parsed.has_options ||
         std::ranges::any_of(parsed.updates,
                             [&](const Push::Update& update) { return settings_.push.may_name(update.ref); });
}

Decision GitAccess::evaluate_push(const Body& body) const {
  const Push parsed = Push::parse(body.bytes());
  Decision decision{.refusal = parsed.fault, .operation = "git push"};
  // With one, a push to a branch can have the server merge it into another.
  if (parsed.has_options) decision.refusal = Decision::refused("push options are not allowed").refusal;
  for (const Push::Update& update : parsed.updates) {
    if (decision.operation.size() < kMaxOperationNameLength)
      decision.operation += (update.deletes ? " :" : " ") + update.ref;
    if (!decision.refusal) decision.refusal = settings_.push.check(update.ref, update.deletes);
  }
  if (!decision.refusal) decision.refusal = settings_.push.check_any();
  return decision;
}

Decision GitAccess::evaluate_batch(const Request& request, const Body& body) const {
  Decision decision;
  if (!media_type(request, decision.refusal).ends_with("json"))
    decision.refusal = unreadable("its Content-Type is not JSON");
  const Json root = decision.refusal ? Json() : body.json(decision.refusal);
  const std::string operation = sole_member(root, "operation", decision.refusal).text();
  const std::string ref = root["ref"]["name"].text();
  if (decision.refusal) return decision;
  if (operation == "download") return reading("git lfs download");
  if (operation != "upload") return {unreadable("its `operation` is neither download nor upload")};
  // git-lfs uploads before git pushes, so this keeps a push that will be refused from leaving its files
  // behind.
  decision = if_pushing("git lfs upload");
  if (is_ref_name(ref)) decision.refusal = settings_.push.check(ref, false);
  return decision;
}

Decision GitAccess::evaluate_lfs(const Request& request, std::string_view rest, const Body* body) const {
  const Halves halves = cut(rest, "lfs/");
  if (halves.before != "info/" && halves.before != "gitlab-") return not_git();
  const bool is_get = request.method == "GET" || request.method == "HEAD";
  if (halves.after == "locks" && is_get) return reading("git lfs locks");
  if (contains(request.target, "?")) return not_git();
  if (request.method == "POST") {
    if (halves.after == "objects/batch")
      return body != nullptr ? evaluate_batch(request, *body)
                             : Decision{.wants = Wants::body, .is_read = true};
    return is_word_of(halves.after, "locks/verify verify objects/verify") ? if_pushing("git lfs verify")
                                                                          : not_git();
  }
  const std::vector<std::string_view> parts = split(halves.after, "/");
  if (parts.size() < 2 || parts.size() > 3 || parts[0] != "objects" || !is_hex(parts[1], 64))
    return not_git();
  return is_get                    ? reading("git lfs download")
         : request.method == "PUT" ? if_pushing("git lfs upload")
                                   : not_git();
}

}  // namespace outgate
