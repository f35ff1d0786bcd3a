#include "identity/credential_names.hpp"

#include <algorithm>

namespace outgate {

std::vector<const Provider*> providers_at(const Policy& policy, const Destination& destination) {
  std::vector<const Provider*> found;
  for (const std::deque<Provider>* providers : {&built_in_providers(), &policy.known->own_providers()}) {
    for (const Provider& provider : *providers) {
      const auto binds = [&](const CredentialSpec& credential) {
        return credential.provider == &provider && credential.is_bound_to(destination);
      };
      if (provider.serves(destination.host) || std::ranges::any_of(policy.credentials, binds))
        found.push_back(&provider);
    }
  }
  return found;
}

bool lists(Providers providers, std::string Provider::*list, std::string_view name) {
  for (const Provider* provider : providers) {
    for (Halves rest = cut(provider->*list, " "); !rest.before.empty(); rest = cut(rest.after, " ")) {
      if (reads_as_field(name, rest.before)) return true;
    }
  }
  return false;
}

bool is_credential_header(std::string_view name, Providers providers) {
  return std::ranges::any_of(kCredentialHeaders,
                             [&](std::string_view known) { return reads_as_field(name, known); }) ||
         lists(providers, &Provider::headers, name);
}

}  // namespace outgate
