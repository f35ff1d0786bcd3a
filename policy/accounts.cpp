#include "policy/accounts.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace outgate {

CredentialSpec CredentialSpec::of_provider(std::string name, std::string location, const Provider& provider) {
  CredentialSpec spec{.name = std::move(name), .location = std::move(location), .provider = &provider};
  spec.hosts = provider.hosts;
  for (const std::string_view variable : split_words(provider.variables, " "))
    spec.from.words.emplace_back(variable);
  spec.header = provider.header;
  if (!provider.username.empty()) spec.username = provider.username;
  return spec;
}

bool CredentialSpec::is_self_hosted() const {
  return provider != nullptr && hosts_are_given && std::ranges::any_of(hosts, [&](const HostPattern& host) {
           const std::optional<HostName> name = HostName::parse(host.fixed_part());
           return !name || !provider->serves(*name);
         });
}

// A provider's own wildcards are known to be its own, whatever the public suffix list says of them.
bool CredentialSpec::is_bound_to(const Destination& destination) const {
  return std::ranges::any_of(hosts, [&](const HostPattern& host) {
    return host.matches_port(Scheme::opaque, destination.port) && host.matches_host(destination.host) &&
           ((provider != nullptr && provider->serves(destination.host)) || hosts_are_known ||
            !host.spans_public_suffix_of(destination.host));
  });
}

}  // namespace outgate
