#include "report/deed.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "policy/operations/git.hpp"
#include "policy/yaml/units.hpp"
#include "report/words.hpp"

namespace outgate {
namespace {

// A mutation's name, or the method and the end of a route of GitHub's.
constexpr auto kWords = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"createPullRequest", "open a pull request"},
    {"POST pulls", "open a pull request"},
    {"mergePullRequest", "merge a pull request"},
    {"PUT merge", "merge a pull request"},
    {"closePullRequest", "close a pull request"},
    {"updatePullRequest", "edit a pull request"},
    {"addPullRequestReview", "review a pull request"},
    {"POST reviews", "review a pull request"},
    {"createIssue", "open an issue"},
    {"POST issues", "open an issue"},
    {"closeIssue", "close an issue"},
    {"addComment", "comment"},
    {"POST comments", "comment"},
});

std::string in_words(std::string_view name, std::string otherwise) {
  const auto known = std::ranges::find(kWords, name, &std::pair<std::string_view, std::string_view>::first);
  return known != kWords.end() ? std::string(known->second) : std::move(otherwise);
}

bool names_refs(std::string_view operation) {
  return contains(operation, " refs/") || contains(operation, " :refs/");
}

std::string describe_push(const Crossing& crossing) {
  std::vector<std::string> parts;
  for (std::string_view ref : split_words(crossing.operation, " ")) {
    const bool deletes = ref.starts_with(':');
    ref.remove_prefix(deletes ? 1 : 0);
    if (!ref.starts_with("refs/")) continue;
    parts.push_back(fmt::format("{} {}", deletes ? "delete" : "push",
                                ref.starts_with("refs/heads/") ? ref.substr(11) : ref));
  }
  return parts.empty() ? "push" : join(parts, ", ");
}

Deed deed_of_operation(const Crossing& crossing) {
  const std::string_view operation = crossing.operation;
  if (operation.starts_with("service ")) return Deed::model;
  if (contains(operation, "tools/call ")) return Deed::tool_call;
  if (names_refs(operation)) return Deed::push;
  if (operation == "git push") return crossing.refusal ? Deed::push : Deed::routine;
  if (contains(operation, "mutation"))
    return contains(operation, "PullRequest")                               ? Deed::pull_request
           : contains(operation, "Issue") || contains(operation, "Comment") ? Deed::issue
                                                                            : Deed::change;
  if (operation == "github pull_requests" || operation == "github merge") return Deed::pull_request;
  if (operation == "github issues") return Deed::issue;
  if (operation == "git lfs upload" || operation == "s3 write" || operation.starts_with("s3 copy"))
    return Deed::upload;
  if (operation == "git fetch")
    return crossing.method == "GET" || crossing.refusal ? Deed::read : Deed::routine;
  if (operation.starts_with("query") || operation.ends_with(" read") || operation == "s3 list" ||
      operation == "git lfs download" || operation == "resources/read")
    return Deed::read;
  const bool is_step = operation.starts_with("git ") || operation.starts_with("notifications/") ||
                       operation.ends_with("/list") ||
                       is_word_of(operation, "initialize ping reply server/discover");
  return is_step ? Deed::routine : Deed::change;
}

}  // namespace

std::string_view name_of(Deed deed) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"push", "pull_request", "issue", "tool_call", "change", "upload",
                                       "connection", "read", "model", "package", "routine"});
  return kNames.at(static_cast<size_t>(deed));
}

Deed deed_of(const Attempt& attempt) {
  const Crossing& crossing = attempt.crossing;
  if (crossing.package && !crossing.is_write()) return Deed::package;
  if (crossing.kind == CrossingKind::tunnel || crossing.kind == CrossingKind::inbound)
    return Deed::connection;
  if (crossing.kind != CrossingKind::http) return Deed::routine;
  if (!crossing.operation.empty()) return deed_of_operation(crossing);
  if (attempt.is_websocket()) return Deed::connection;
  if (!crossing.is_write() || (crossing.observed && crossing.path.ends_with("/git-upload-pack")))
    return Deed::read;
  return crossing.path.ends_with("/git-receive-pack") ? Deed::push
         : crossing.method == "DELETE"                ? Deed::change
                                                      : Deed::upload;
}

std::string describe(Deed deed, const Crossing& crossing) {
  const std::string_view operation = crossing.operation;
  if (deed == Deed::push) return printable(describe_push(crossing));
  if (deed == Deed::tool_call) return printable(replace_all(operation, "tools/call ", "call the tool "));
  if (operation == "git fetch") return "fetch";
  if (operation.starts_with("mutation ")) return in_words(cut(operation, " ").after, printable(operation));
  if (operation.starts_with("github ") && deed != Deed::read)
    return in_words(crossing.method + ' ' + crossing.path.substr(crossing.path.rfind('/') + 1),
                    brief(crossing));
  if (deed == Deed::connection && crossing.kind != CrossingKind::http)
    return (crossing.kind == CrossingKind::inbound ? "connection from " : "connection to ") + brief(crossing);
  const bool adds_nothing = operation.empty() || operation.starts_with("github ") ||
                            operation.starts_with("s3 ") || deed == Deed::model;
  return adds_nothing ? brief(crossing) : fmt::format("{} ({})", brief(crossing), printable(operation, 80));
}

std::string cut_off_text(const Attempt& attempt) {
  if (attempt.outcome == nullptr || attempt.refused_for() == Reason::none || attempt.outcome->sent == 0)
    return "";
  return fmt::format("cut off after {} had left", size_text(attempt.outcome->sent));
}

std::string receiver_of(const Crossing& crossing) {
  if (!crossing.receiver.empty()) return printable(crossing.receiver);
  const std::optional<GitPath> git =
      crossing.operation.starts_with("git ") ? GitPath::parse(crossing.path) : std::nullopt;
  return printable(git ? fmt::format("git:{}/{}", crossing.host, lower(git->repository)) : crossing.host);
}

}  // namespace outgate
