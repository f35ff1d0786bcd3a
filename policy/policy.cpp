#include "policy/policy.hpp"

#include <algorithm>

#include "base/crypto.hpp"
#include "base/error.hpp"
#include "policy/conflicts.hpp"

namespace outgate {

bool CredentialSpec::is_bound_to(const Destination& destination) const {
  return std::ranges::any_of(hosts, [&](const HostPattern& host) {
    return host.matches_port(Scheme::opaque, destination.port) && host.matches_host(destination.host) &&
           !host.spans_public_suffix_of(destination.host);
  });
}

void PolicyDraft::add_flag(Effect effect, std::string_view text) {
  const std::string place = fmt::format("--{} '{}'", effect == Effect::allow ? "allow" : "deny", text);
  try {
    (effect == Effect::allow ? allow : deny).push_back(parse_short_rule(text, effect, place));
  } catch (const Error& error) {
    fail("{}: {}", place, error.what());
  }
  source += '\n' + place;
}

Policy::Policy(PolicyDraft draft)
    : credentials(std::move(draft.credentials)),
      allow(std::move(draft.allow)),
      deny(std::move(draft.deny)),
      limits(draft.limits),
      sha256(sha256_hex(draft.source)) {
  reject_conflicts(*this);
}

const CredentialSpec* Policy::credential(std::string_view name) const {
  const auto found = std::ranges::find(credentials, name, &CredentialSpec::name);
  return found == credentials.end() ? nullptr : &*found;
}

}  // namespace outgate
