#include "policy/operations/git.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "policy/operations/git_push.hpp"
#include "policy/packages/parts.hpp"

namespace outgate {
namespace {

Ruling reading(std::string name) { return {.name = std::move(name), .is_read = true}; }

Ruling not_git() {
  return Ruling::unknown("only git's smart protocol and LFS are allowed for this repository");
}

}  // namespace

std::optional<GitPath> GitPath::parse(std::string_view path) {
  // Nothing here has another reading, so the path that is judged is the one that any server sees.
  if (!path.starts_with('/') || !is_made_of(path, "/-._~=") || contains(path, "//") ||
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

Ruling GitAccess::evaluate(const Request& request, const Body* body) const {
  const std::optional<GitPath> path = GitPath::parse(request.path());
  if (!path) return Ruling::unknown("only git is allowed on this host");
  if (!repository_.matches(lower(path->repository))) return Ruling::unknown("no rule allows this repository");
  const std::string call = fmt::format("{} {}{}{}", request.method, path->rest,
                                       contains(request.target, "?") ? "?" : "", request.query());
  if (call == "GET info/refs?service=git-upload-pack" || call == "POST git-upload-pack")
    return reading("git fetch");
  if (call == "GET info/refs?service=git-receive-pack") return if_pushing("git push");
  if (call != "POST git-receive-pack") return evaluate_lfs(request, path->rest, body);
  Ruling ruling = body != nullptr ? evaluate_push(*body) : Ruling{.wants = Wants::ref_updates};
  return ruling.refusal || ruling.wants != Wants::nothing || !push.empty() ? ruling : if_pushing("");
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

Ruling GitAccess::if_pushing(std::string name) const {
  if (!push.empty()) return {.name = std::move(name)};
  return Ruling::refused("this repository may be fetched, but not pushed to",
                         "to allow a push, list its refs under the rule's `push` in a policy file");
}

Ruling GitAccess::check_ref(std::string_view ref) const {
  if (push.empty() || any_matches(push, ref)) return if_pushing("");
  std::vector<std::string> patterns;
  patterns.reserve(push.size());
  for (const Glob& pattern : push) patterns.push_back(pattern.text());
  return Ruling::refused(
      fmt::format("{} may not be pushed to, only {}", printable(ref, 100), join(patterns, ", ")),
      "to allow it, list it under the rule's `push`");
}

Ruling GitAccess::evaluate_push(const Body& body) const {
  const Push parsed = Push::parse(body.bytes());
  Ruling ruling{.refusal = parsed.fault, .name = "git push"};
  // With one, a push to a branch can have the server merge it into another.
  if (parsed.has_options) ruling.refusal = Ruling::refused("push options are not allowed").refusal;
  for (const Push::Update& update : parsed.updates) {
    if (ruling.name.size() < kMaxOperationNameLength)
      ruling.name += (update.deletes ? " :" : " ") + update.ref;
    if (!ruling.refusal) ruling.refusal = check_ref(update.ref).refusal;
    if (ruling.refusal || !update.deletes || may_delete) continue;
    ruling.refusal = Ruling::refused(fmt::format("{} may not be deleted", printable(update.ref, 100)),
                                     "to allow that, give the rule `delete: true`")
                         .refusal;
  }
  return ruling;
}

Ruling GitAccess::evaluate_batch(const Request& request, const Body& body) const {
  Ruling ruling;
  if (!media_type(request, ruling.refusal).ends_with("json"))
    ruling.refusal = unreadable("its Content-Type is not JSON");
  const Json root = ruling.refusal ? Json() : body.json(ruling.refusal);
  const std::string operation = sole_member(root, "operation", ruling.refusal).text();
  const std::string ref = root["ref"]["name"].text();
  if (ruling.refusal) return ruling;
  if (operation == "download") return reading("git lfs download");
  if (operation != "upload") return {unreadable("its `operation` is neither download nor upload")};
  // git-lfs uploads before git pushes, so this keeps a push that will be refused from leaving its files
  // behind.
  ruling = is_ref_name(ref) ? check_ref(ref) : if_pushing("");
  ruling.name = "git lfs upload";
  return ruling;
}

Ruling GitAccess::evaluate_lfs(const Request& request, std::string_view rest, const Body* body) const {
  const Halves halves = cut(rest, "lfs/");
  if (halves.before != "info/" && halves.before != "gitlab-") return not_git();
  const bool is_get = request.method == "GET" || request.method == "HEAD";
  if (halves.after == "locks" && is_get) return reading("git lfs locks");
  if (contains(request.target, "?")) return not_git();
  if (request.method == "POST") {
    if (halves.after == "objects/batch")
      return body != nullptr ? evaluate_batch(request, *body) : Ruling{.wants = Wants::body, .is_read = true};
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
