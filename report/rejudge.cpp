#include "report/replay.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "policy/operations/git.hpp"

namespace outgate {
namespace {

Principals principals_of(const Policy& policy, const std::optional<Identity>& identity) {
  Principals who;
  if (!identity || identity->kind == Identity::Kind::anonymous) return who;
  if (identity->kind == Identity::Kind::foreign) who.all.emplace_back();
  for (const std::string_view name : split_words(identity->name, ",")) {
    const VerifierSpec* verifier =
        identity->kind == Identity::Kind::account ? policy.verifier(name) : nullptr;
    const CredentialSpec* own = identity->name == name && identity->kind == Identity::Kind::account
                                    ? nullptr
                                    : policy.credential(name);
    who.all.push_back(verifier != nullptr ? Principal::of_account(policy, *verifier, identity->account)
                                          : Principal{own != nullptr ? own->name : ""});
  }
  return who;
}

// The start of a push of the refs that the record names.
std::string ref_updates(std::string_view refs) {
  std::string body;
  for (const std::string_view ref : split_words(refs, " ")) {
    const bool deletes = ref.starts_with(':');
    const std::string line = fmt::format("{} {} {}", std::string(40, '1'),
                                         std::string(40, deletes ? '0' : '2'), ref.substr(deletes ? 1 : 0));
    body += fmt::format("{:04x}{}", line.size() + 4, line);
  }
  return body + "0000";
}

// A refusal for something that the record does not hold may come again, or may not.
bool is_explained_by_record(const Crossing& crossing) {
  constexpr std::array kReasons = {Reason::none,
                                   Reason::host_not_allowed,
                                   Reason::denied_by_rule,
                                   Reason::foreign_credential,
                                   Reason::account_not_allowed,
                                   Reason::credential_required,
                                   Reason::package_not_allowed,
                                   Reason::ambiguous_path};
  const Refusal& refusal = crossing.refusal;
  if (refusal.reason == Reason::package_not_allowed) return !contains(refusal.detail, "metadata");
  return is_one_of(refusal.reason, kReasons) || crossing.unlisted ||
         (crossing.package && crossing.is_write()) ||
         (refusal.reason == Reason::operation_not_allowed && crossing.operation.starts_with("git push ") &&
          !contains(refusal.detail, "options"));
}

std::string_view what_it_depends_on(const Policy& policy, const Decision& decision, const Crossing& crossing,
                                    const Destination& destination) {
  if (decision.need) return "whose token a verifier says it is";
  if (decision.wants != Wants::nothing) return "its body";
  if (decision.asks != nullptr) return "someone's approval";
  const std::vector<Download>& downloads = decision.downloads;
  if (!downloads.empty())
    return downloads.front().min_age() && downloads.front().must_be_listed() ? "the package's age" : "";
  if (decision.allowed())
    return std::ranges::all_of(decision.rules, [](const Rule* rule) { return rule->query.has_value(); })
               ? "its query"
               : "";
  // The query says what such a request does, and records lack it.
  const bool is_told_by_query =
      crossing.operation.starts_with("s3 ")
          ? (crossing.method == "POST" || crossing.operation == "s3 list") && !decision.receiver.empty()
          : crossing.receiver.starts_with("github:") && contains(decision.refusal.detail, "its query");
  if (is_told_by_query && !crossing.refusal) return "its query";
  if (decision.refusal.reason != Reason::request_not_allowed || crossing.refusal) return "";
  const bool may_be_listed = crossing.package && decision.package;
  return may_be_listed || !policy.redirects.for_host(destination.host).empty()
             ? "whether a reply handed out its URL"
             : "";
}

Rejudged rejudge_request(const Policy& policy, const Attempt& attempt, const Destination& destination) {
  const Crossing& crossing = attempt.crossing;
  const bool is_push = crossing.operation.starts_with("git push");
  Request request{.method = attempt.is_websocket() ? "GET" : crossing.method, .target = crossing.path};
  request.framing.has_body = crossing.is_write() && !attempt.is_websocket();
  if (attempt.is_websocket()) request.upgrade = kWebSocket;
  if (const std::optional<GitPath> git = GitPath::parse(crossing.path); git && git->rest == "info/refs")
    request.target += is_push || contains(crossing.refusal.detail, "not pushed to")
                          ? "?service=git-receive-pack"
                          : "?service=git-upload-pack";

  const Principals who = principals_of(policy, crossing.identity);
  Decision decision = evaluate_request(policy, destination, request, who);
  if (decision.wants == Wants::start && is_push && crossing.operation.size() < kMaxOperationNameLength) {
    const std::string updates = ref_updates(cut(crossing.operation, "push").after);
    const Body body(updates);
    decision = evaluate_request(policy, destination, request, who, &body);
  }
  return {decision.refusal, what_it_depends_on(policy, decision, crossing, destination)};
}

}  // namespace

std::optional<Rejudged> rejudge(const Policy& policy, const Attempt& attempt) {
  const Crossing& crossing = attempt.crossing;
  if (crossing.is_tally()) return Rejudged{.depends_on = "what was tried"};
  const std::optional<Destination> destination = crossing.destination();
  if (!destination || destination->host.is_internal()) return std::nullopt;
  Rejudged result;
  if (crossing.kind == CrossingKind::dns) {
    result.refusal = evaluate_name(policy, destination->host).refusal;
  } else if (crossing.kind == CrossingKind::http && crossing.path.starts_with('/') &&
             crossing.scheme != Scheme::opaque) {
    result = rejudge_request(policy, attempt, *destination);
  } else if (crossing.kind == CrossingKind::tunnel || crossing.kind == CrossingKind::http) {
    const Decision decision = evaluate_connection(policy, *destination);
    result.refusal = decision.refusal;
    if (decision.allowed() && decision.tunnel() == Tunnel::none) result.depends_on = "the requests inside it";
    if (decision.asks != nullptr) result.depends_on = "someone's approval";
  } else {
    return std::nullopt;
  }
  if (!result.refusal && !is_explained_by_record(crossing))
    result.depends_on = "what it was refused for, which the record lacks";
  return result;
}

}  // namespace outgate
