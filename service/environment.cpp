#include "service/environment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/address_class.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

bool is_proxy_setting(std::string_view variable) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"all_proxy", "ftp_proxy", "grpc_proxy", "no_grpc_proxy", "socks_proxy", "ws_proxy", "wss_proxy",
       "pip_proxy", "rsync_proxy", "yarn_proxy", "npm_config_proxy", "npm_config_noproxy", "outgate_proxy"});
  const std::string name = lower(variable);
  return is_one_of(name, kNames) || name.ends_with("http_proxy") || name.ends_with("https_proxy") ||
         name == "no_proxy" || name.ends_with("_no_proxy");
}

bool belongs_to_a_credential(std::string_view variable, const Policy& policy) {
  return std::ranges::any_of(policy.credentials, [&](const CredentialSpec& spec) {
    const SecretSource& source = spec.renewal && spec.renewal->secret ? *spec.renewal->secret : spec.from;
    return (source.kind == SecretSource::Kind::env && is_one_of(variable, source.words)) ||
           (spec.provider != nullptr && (is_one_of(variable, split(spec.provider->variables, " ")) ||
                                         is_word_of(variable, spec.provider->own_host_variables)));
  });
}

std::string_view name_of(std::string_view entry) { return cut(entry, "=").before; }

// npm reads its variables in either case.
bool is_same_variable(std::string_view a, std::string_view b) {
  return b.starts_with("npm_config_") ? equals_ignoring_case(a, b) : a == b;
}

}  // namespace

std::vector<std::string> session_variables(const std::string& session, const Policy& policy,
                                           const Vault& vault) {
  std::vector<std::string> variables = registry_variables(policy);
  variables.push_back("OUTGATE_SESSION=" + session);

  for (const Vault::Entry& entry : vault.entries()) {
    if (entry.is_retired) continue;
    const CredentialSpec& spec = *policy.credential(entry.name);
    std::string_view name = spec.env;
    if (name.empty() && spec.login() != nullptr) {
      name = spec.login()->variable;
    } else if (name.empty() && spec.provider != nullptr) {
      const std::vector<std::string_view> usual = split(spec.provider->variables, " ");
      name = !spec.signs() && is_one_of(entry.value.variable, usual) ? entry.value.variable : usual.front();
      for (const std::string_view other : split_words(spec.provider->also_sets, " ")) {
        if (other != name) variables.push_back(fmt::format("{}={}", other, entry.placeholder));
      }
      if (spec.signs()) variables.push_back(fmt::format("{}={}", usual.at(1), entry.signing_key));
    }
    if (spec.is_self_hosted() && spec.env.empty() && !spec.provider->own_host_variables.empty())
      variables.push_back(
          fmt::format("{}={}", cut(spec.provider->own_host_variables, " ").before, entry.placeholder));
    if (!name.empty()) variables.push_back(fmt::format("{}={}", name, entry.placeholder));
  }
  return variables;
}

std::vector<std::string> sandbox_environment(const std::vector<std::string>& inherited,
                                             std::vector<std::string> added, const Policy& policy,
                                             const Vault& vault) {
  std::vector<std::string> environment;
  for (const std::string& entry : inherited) {
    const Halves variable = cut(entry, "=");
    // A client may write a registry's URL into a lockfile, so the user's own spelling of it stays.
    for (std::string& other : added) {
      if (contains(other, "://") && trim(other, "/") == trim(entry, "/")) other = entry;
    }
    const auto replaces = [&](const std::string& other) {
      return is_same_variable(variable.before, name_of(other));
    };
    if (!is_proxy_setting(variable.before) && !belongs_to_a_credential(variable.before, policy) &&
        !vault.is_revealed_by(trim(variable.after)) && std::ranges::none_of(added, replaces)) {
      environment.push_back(entry);
    }
  }
  std::ranges::move(added, std::back_inserter(environment));
  return environment;
}

// With ndots:0 a name is asked for as it stands, before any suffix that the C library takes from the host
// name.
std::string sandbox_resolv_conf() {
  return "# Written by Outgate for this sandbox.\nnameserver 127.0.0.1\noptions ndots:0\n";
}

std::string sandbox_hosts_file(const std::vector<HostsEntry>& hosts, const Policy& policy) {
  std::string text = "# Written by Outgate for this sandbox.\n127.0.0.1 localhost\n::1 localhost\n";
  const auto add = [&](std::string_view address, const HostName& name) {
    const Decision decision = evaluate_name(policy, name);
    if (name.text() != "localhost" &&
        (decision.refusal || (decision.is_observed() && decision.is_opened_by_asking())))
      text += fmt::format("{} {}\n", address, name.text());
  };
  for (const HostsEntry& entry : hosts) {
    if (is_loopback(entry.address)) add(entry.address.text(), entry.name);
  }
  // Many programs look up the machine's own name before they do anything else.
  const std::optional<HostName> name = machine_name();
  if (name && !contains(text, ' ' + name->text() + '\n')) add("127.0.1.1", *name);
  return text;
}

}  // namespace outgate
