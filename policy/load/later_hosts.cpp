#include "policy/load/parts.hpp"

namespace outgate {
namespace {

struct LaterHost {
  std::string_view host;
  std::string_view beside;  // One that the same list has always had.
};

constexpr auto kLaterHosts = std::to_array<LaterHost>({{"au.api.openai.com", "auth.openai.com"},
                                                       {"in.api.openai.com", "auth.openai.com"},
                                                       {"jp.api.openai.com", "auth.openai.com"},
                                                       {"index.docker.io", "registry-1.docker.io"},
                                                       {"*.api.aws", ""}});

void yield(const LaterHost& later, PolicyDraft& draft) {
  const HostPattern pattern = HostPattern::parse(later.host, Ports::standard);
  const auto is_it = [&](const HostPattern& host) { return host.fixed_part() == pattern.fixed_part(); };
  const auto is_built_in = [&](const Rule& rule) {
    return rule.governs() && std::ranges::count(rule.hosts, later.beside, &HostPattern::fixed_part) > 0;
  };
  const auto own = std::ranges::find_if(draft.allow, is_built_in);
  const auto clashes = [&](const Rule& rule) {
    if (rule.tunnel != Tunnel::none)
      return std::ranges::any_of(rule.hosts,
                                 [&](const HostPattern& host) { return host.may_overlap(pattern); });
    return own != draft.allow.end() && !is_built_in(rule) && std::ranges::any_of(rule.hosts, is_it) &&
           (rule.paths.empty() || rule.to != own->to || rule.credential != own->credential);
  };
  if (std::ranges::none_of(draft.allow, clashes)) return;
  for (Rule& rule : draft.allow) {
    if (is_built_in(rule)) std::erase_if(rule.hosts, is_it);
  }
  for (CredentialSpec& spec : draft.credentials) {
    if (!spec.hosts_are_given) std::erase_if(spec.hosts, is_it);
  }
}

}  // namespace

void yield_later_hosts(PolicyDraft& draft) {
  for (const LaterHost& later : kLaterHosts) yield(later, draft);
}

}  // namespace outgate
