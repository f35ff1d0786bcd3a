#include "session/leaks.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace outgate {
namespace {

std::optional<std::string> notice_of_kinds(const FoundSecrets& secrets) {
  if (secrets.kinds.empty()) return std::nullopt;
  return fmt::format(
      "a request with what looks like a secret ({}) was allowed; `outgate audit report` names it",
      join(secrets.kinds, ", "));
}

}  // namespace

std::optional<std::string> notice_of_leak(const Crossing& crossing) {
  return crossing.refusal ? std::nullopt : notice_of_kinds(crossing.secrets);
}

std::optional<std::string> notice_of_leak(const Outcome& outcome) {
  return outcome.reason == Reason::secret_in_content ? std::nullopt : notice_of_kinds(outcome.secrets);
}

}  // namespace outgate
