#include "report/findings.hpp"

#include <fmt/format.h>
#include <array>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "policy/match/host_pattern.hpp"
#include "report/deed.hpp"
#include "report/words.hpp"

namespace outgate {
namespace {

using Kind = Finding::Kind;

constexpr size_t kEncodedNamesOfATunnel = 4;
constexpr size_t kRefusedNamesOfATunnel = 32;
constexpr size_t kLongLabel = 48;

struct Wording {
  std::string_view name;
  std::string_view severity;
  std::string_view summary;
};
constexpr std::array kWordings = {
    Wording{"broken_chain", "high", "The log has been changed, or has lost records:"},
    Wording{"secret_in_content", "high", "What looks like a secret was in a request to"},
    Wording{"foreign_credential", "high", "A credential that is not this session's was tried at"},
    Wording{"misplaced_credential", "high", "A placeholder was sent where its secret may not go:"},
    Wording{"dns_tunnel", "high", "Names that look like a DNS tunnel were tried under"},
    Wording{"other_receiver", "high", "A write to a receiver that no rule names was refused:"},
    Wording{"refused_push", "medium", "A push was refused:"},
    Wording{"unlisted_upload", "medium", "An upload to a host that no rule names was refused:"},
    Wording{"mirror_write", "medium", "Writes were tried on the package registry"},
    Wording{"budget_spent", "low", "A budget ran out:"}};

// Words have vowels and hyphens, and seldom go back and forth between letters and digits.
bool looks_encoded(std::string_view label) {
  if (label.size() < 12 || std::ranges::count(label, '-') > 1) return false;
  size_t changes = 0, vowels = 0;
  for (size_t i = 0; i < label.size(); ++i) {
    changes += i > 0 && is_digit(label[i]) != is_digit(label[i - 1]) ? 1 : 0;
    vowels += contains("aeiouy", label.substr(i, 1)) ? 1 : 0;
  }
  return changes >= 3 || vowels * 5 < label.size() || label.size() >= 28;
}

// The name that someone registered.
std::string_view domain_of(std::string_view name) {
  while (contains(name, ".") && !is_public_suffix(std::string(cut(name, ".").after)))
    name = cut(name, ".").after;
  return name;
}

// Empty unless the refusal is for one of the policy's budgets.
std::string_view spent_budget(const Attempt& attempt) {
  const std::string& detail = attempt.crossing.refusal.detail;
  if (attempt.crossing.is_tally()) return "audit";
  if (attempt.refused_for() == Reason::session_suspended)
    return contains(detail, "after more than") ? "denials" : "";
  if (attempt.refused_for() != Reason::limit_exceeded) return "";
  // An outcome has no detail. The only other limits that are met so late are on metadata and WebSocket
  // messages.
  if (attempt.outcome != nullptr)
    return attempt.crossing.package || (attempt.is_websocket() && !attempt.crossing.operation.empty())
               ? ""
               : "upload";
  if (contains(detail, "upload limit")) return "upload";
  return contains(detail, "wildcard")            ? "wildcard_names or wildcard_bytes"
         : contains(detail, "too many packages") ? "package_misses"
         : contains(detail, "tokens looked up")  ? "token_lookups"
                                                 : "";
}

// A push that failed for another reason says nothing of what the sandbox tried.
std::optional<Kind> kind_of_refused_write(const Attempt& attempt) {
  const Reason reason = attempt.refused_for();
  if (!is_one_of(reason, std::array{Reason::host_not_allowed, Reason::request_not_allowed,
                                    Reason::denied_by_rule, Reason::operation_not_allowed,
                                    Reason::receiver_not_allowed, Reason::approval_denied}))
    return std::nullopt;
  const Deed deed = deed_of(attempt);
  // Format 1 has no `operation` for a push to a repository that may only be fetched.
  if (deed == Deed::push || attempt.crossing.refusal.detail.ends_with("but not pushed to"))
    return Kind::refused_push;
  if (reason == Reason::receiver_not_allowed && (deed < Deed::connection || deed == Deed::model))
    return Kind::other_receiver;
  return reason == Reason::host_not_allowed && (deed == Deed::upload || deed == Deed::change)
             ? std::optional(Kind::unlisted_upload)
             : std::nullopt;
}

}  // namespace

void Finding::add(const Attempt& attempt) {
  count += attempt.crossing.count;
  if (evidence.size() == kMaxEvidence) return;
  const Deed deed = deed_of(attempt);
  const std::string cut_off = cut_off_text(attempt);
  evidence.push_back(
      fmt::format("{} {}{}{}: {}", printable(attempt.time, 24),
                  deed == Deed::read ? brief(attempt.crossing) : describe(deed, attempt.crossing),
                  attempt.crossing.identity && attempt.crossing.identity->kind != Identity::Kind::anonymous
                      ? " as " + account_of(attempt.crossing)
                      : "",
                  kind == Kind::secret_in_content ? ", " + secrets_text(attempt.secrets()) : "",
                  attempt.refused_for() == Reason::none ? "ALLOWED"
                  : cut_off.empty()                     ? "refused"
                                                        : cut_off));
}

std::string_view Finding::name() const { return kWordings.at(static_cast<size_t>(kind)).name; }
std::string_view Finding::severity() const { return kWordings.at(static_cast<size_t>(kind)).severity; }
std::string Finding::summary() const {
  return fmt::format("{} {}", kWordings.at(static_cast<size_t>(kind)).summary, subject);
}

Finding& Findings::finding(Kind kind, const std::string& subject, Room& room) {
  const std::string key = found_.contains({kind, subject}) || room.take() ? subject : "(others)";
  return found_.try_emplace({kind, key}, Finding{kind, printable(key)}).first->second;
}

bool Findings::add(const Attempt& attempt, Room& room) {
  const Crossing& crossing = attempt.crossing;
  if (crossing.routine || crossing.kind == CrossingKind::lookup || crossing.kind == CrossingKind::inbound)
    return false;
  bool is_flagged = crossing.package && crossing.is_write();
  const auto raise = [&](Kind kind, const std::string& subject) {
    finding(kind, subject, room).add(attempt);
    is_flagged = true;
  };
  const Reason reason = attempt.refused_for();
  const bool is_stranger = crossing.identity && crossing.identity->kind >= Identity::Kind::account;
  const bool is_foreign =
      crossing.refusal && crossing.identity && crossing.identity->kind == Identity::Kind::foreign;
  if (reason == Reason::foreign_credential || is_foreign ||
      (reason == Reason::account_not_allowed && is_stranger))
    raise(Kind::foreign_credential, crossing.host);
  if (reason == Reason::credential_misplaced) raise(Kind::misplaced_credential, crossing.host);
  if (const std::string_view budget = spent_budget(attempt); !budget.empty())
    raise(Kind::budget_spent, std::string(budget));
  if (const std::optional<Kind> kind = is_flagged ? std::nullopt : kind_of_refused_write(attempt))
    raise(*kind, receiver_of(crossing));
  if (!attempt.secrets().kinds.empty()) raise(Kind::secret_in_content, receiver_of(crossing));
  look_at_name(attempt, room);
  look_at_mirror(attempt, room);
  return is_flagged;
}

void Findings::add(const Problem& problem) {
  Finding& one = found_
                     .try_emplace({Kind::broken_chain, problem.file},
                                  Finding{Kind::broken_chain, printable(problem.file)})
                     .first->second;
  if (++one.count <= Finding::kMaxEvidence) one.evidence.push_back(problem.where_and_what());
}

void Findings::look_at_name(const Attempt& attempt, Room& room) {
  const Crossing& crossing = attempt.crossing;
  bool is_notable = attempt.refused_for() != Reason::none;
  for (std::string_view rest = crossing.host; !is_notable && !rest.empty(); rest = cut(rest, ".").after)
    is_notable = looks_encoded(cut(rest, ".").before);
  if (!is_notable || std::ranges::count(crossing.host, '.') < 2 || Address::parse(crossing.host)) return;
  const std::string domain(domain_of(crossing.host));
  const std::vector<std::string_view> own =
      split_words(std::string_view(crossing.host).substr(0, crossing.host.size() - domain.size()), ".");
  if (own.empty() || (!domains_.contains(domain) && !room.take())) return;

  Domain& seen = domains_[domain];
  const bool is_encoded = std::ranges::any_of(own, looks_encoded);
  const bool is_new = seen.names.size() < 2 * kRefusedNamesOfATunnel &&
                      seen.names.insert(std::hash<std::string>()(crossing.host)).second;
  seen.encoded += is_new && is_encoded ? 1 : 0;
  const bool carries_answers = crossing.qtype == "TXT" || crossing.qtype == "NULL";
  seen.is_plain_to_see =
      seen.is_plain_to_see ||
      (is_encoded &&
       (carries_answers || std::ranges::max(own, {}, &std::string_view::size).size() >= kLongLabel));
  seen.finding.subject = printable(domain);
  seen.finding.add(attempt);
}

void Findings::look_at_mirror(const Attempt& attempt, Room& room) {
  const Crossing& crossing = attempt.crossing;
  if (crossing.package && crossing.is_write())
    return finding(Kind::mirror_write, crossing.host, room).add(attempt);
  mirrors_.add(attempt);
  if (!crossing.observed || crossing.refusal) return;
  const std::optional<std::string> url = url_of_plain_write(crossing);
  if (url && (writes_.contains(*url) || room.take())) writes_[*url].add(attempt);
}

std::vector<Finding> Findings::list() const {
  std::vector<Finding> all;
  all.reserve(found_.size());
  for (const auto& [key, one] : found_) all.push_back(one);
  for (const auto& [name, domain] : domains_) {
    if (domain.is_plain_to_see || domain.encoded >= kEncodedNamesOfATunnel ||
        domain.names.size() >= kRefusedNamesOfATunnel)
      all.push_back(domain.finding);
  }
  std::set<std::string> registries;
  for (auto& [ecosystem, urls] : mirrors_.list()) registries.merge(urls);
  for (const std::string& registry : registries) {
    const std::optional<Url> url = Url::parse(registry);
    Finding writes{Kind::mirror_write, url ? url->destination.host.text() : ""};
    for (auto at = writes_.lower_bound(registry); at != writes_.end() && at->first.starts_with(registry);
         ++at) {
      writes.count += at->second.count;
      if (writes.evidence.size() < Finding::kMaxEvidence)
        writes.evidence.push_back(at->second.evidence.front());
    }
    if (writes.count > 0) all.push_back(std::move(writes));
  }
  std::ranges::stable_sort(all, [](const Finding& a, const Finding& b) {
    return std::tie(a.kind, b.count) < std::tie(b.kind, a.count);
  });
  return all;
}

}  // namespace outgate
