#include "session/denials.hpp"

#include <fmt/core.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "base/token_shape.hpp"
#include "policy/suggest.hpp"

namespace outgate {
namespace {

constexpr size_t kLongestSuggestedPath = 200;

std::string suggest_rule(const Crossing& crossing) {
  const std::optional<Destination> destination = crossing.destination();
  if (!crossing.unlisted || !destination || destination->host.is_local()) return {};
  if (crossing.kind == CrossingKind::dns) return crossing.host;
  if (crossing.kind != CrossingKind::http) return narrowest_rule(*destination, "", "");
  if (crossing.path.size() > kLongestSuggestedPath || contains(crossing.path, kMasked)) return {};
  return narrowest_rule(*destination, crossing.method, crossing.path.starts_with('/') ? crossing.path : "");
}

}  // namespace

std::string subject_of(const Crossing& crossing) {
  if (crossing.is_tally()) return "further traffic";
  if (crossing.kind == CrossingKind::dns) {
    return crossing.host.empty() ? "a DNS message" : "the lookup of " + printable(crossing.host, 260);
  }
  const std::optional<Destination> destination = crossing.destination();
  std::string place = destination ? destination->authority() : printable(crossing.host);
  if (crossing.port == 0) place = printable(crossing.host);
  const std::string to = place.empty() ? "" : " to " + place;
  if (crossing.kind == CrossingKind::packet) return fmt::format("{} packets{}", upper(crossing.protocol), to);
  if (crossing.kind == CrossingKind::lookup)
    return (crossing.package ? "a lookup of package metadata" : "a verifier's request") + to;
  if (crossing.kind == CrossingKind::inbound)
    return fmt::format("a connection to the sandbox's port {}", crossing.port);
  if (crossing.kind != CrossingKind::http) return "a connection" + to;
  if (crossing.method.empty()) return "a request" + to;
  return fmt::format("{} {}{}{}", printable(crossing.method),
                     crossing.scheme == Scheme::http ? "http://" : "", place, printable(crossing.path));
}

Denial explain(const Crossing& crossing) {
  return {crossing.id, subject_of(crossing), crossing.refusal, suggest_rule(crossing)};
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
