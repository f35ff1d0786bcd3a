#include "session/denials.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "base/token_shape.hpp"
#include "policy/evaluate/hints.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxSuggestedPathLength = 200;

Hint hint_for(const Policy& policy, const Crossing& crossing) {
  std::optional<Destination> destination = crossing.destination();
  if (!crossing.unlisted || !destination || destination->host.is_local()) return {};
  if (crossing.refusal.reason == Reason::receiver_not_allowed && !crossing.refusal.remedy.empty()) return {};
  if (crossing.kind == CrossingKind::dns)
    destination = {Scheme::https, destination->host, default_port(Scheme::https)};
  if (crossing.kind != CrossingKind::http) return hint_for(policy, *destination, "", "");
  if (crossing.path.size() > kMaxSuggestedPathLength || contains(crossing.path, kMasked)) return {};
  return hint_for(policy, *destination, crossing.method, crossing.path.starts_with('/') ? crossing.path : "",
                  crossing.operation);
}

}  // namespace

std::string subject_of(const Crossing& crossing) {
  if (crossing.is_tally()) return "further traffic";
  if (crossing.kind == CrossingKind::dns) {
    return crossing.host.empty() ? "a DNS message" : "the lookup of " + printable(crossing.host, 260);
  }
  const std::optional<Destination> destination = crossing.destination();
  std::string host = destination ? destination->authority() : printable(crossing.host);
  if (crossing.port == 0) host = printable(crossing.host);
  const std::string to = host.empty() ? "" : " to " + host;
  if (crossing.kind == CrossingKind::packet) return fmt::format("{} packets{}", upper(crossing.protocol), to);
  if (crossing.kind == CrossingKind::lookup)
    return (crossing.package ? "a lookup of package metadata" : "Outgate's own request") + to;
  if (crossing.kind == CrossingKind::inbound)
    return fmt::format("a connection to the sandbox's port {}", crossing.port);
  if (crossing.kind != CrossingKind::http) return "a connection" + to;
  if (crossing.method.empty()) return "a request" + to;
  return fmt::format("{} {}{}{}", printable(crossing.method),
                     crossing.scheme == Scheme::http ? "http://" : "", host, printable(crossing.path));
}

Denial explain(const Policy& policy, const Crossing& crossing) {
  Hint hint = hint_for(policy, crossing);
  Denial denial{crossing.id, subject_of(crossing), crossing.refusal, std::move(hint.rule)};
  if (denial.refusal.remedy.empty()) denial.refusal.remedy = std::move(hint.advice);
  return denial;
}

std::string notice_of(const Denial& denial) {
  const Refusal& refusal = denial.refusal;
  std::string text =
      fmt::format("{} {}: {} ({})", is_failure(refusal.reason) ? "could not complete" : "refused",
                  denial.subject, printable(refusal.detail, 400), describe(refusal.reason).code);
  if (!denial.rule.empty()) text += fmt::format("\nto allow it: --allow '{}'", denial.rule);
  if (!refusal.remedy.empty()) text += '\n' + refusal.remedy;
  return text;
}

void Denials::add(Denial denial, uint64_t count) {
  if (!is_failure(denial.refusal.reason)) count_ += count;
  if (on_denial) on_denial(denial);
  std::erase_if(recent_, [&](const Denial& old) {
    return old.refusal.reason == denial.refusal.reason && old.subject == denial.subject;
  });
  if (recent_.size() == kKept) recent_.pop_front();
  recent_.push_back(std::move(denial));
}

}  // namespace outgate
