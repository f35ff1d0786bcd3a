#include "cli/sandbox_environment.hpp"

#include <unistd.h>

#include "service/environment.hpp"

namespace outgate {

SandboxEnvironment::SandboxEnvironment(LaunchPlan& plan, const Policy& policy, const Vault& vault,
                                       const std::vector<HostsEntry>& hosts, const std::string& host_roots,
                                       const std::string& ca_pem, std::vector<std::string> variables) {
  plan.mounts.folder = folder_.path();
  trust_.emplace(plan.mounts, host_roots, ca_pem, vault);
  plan.mounts.files.push_back({"resolv.conf", sandbox_resolv_conf(), {"/etc/resolv.conf"}});
  plan.mounts.files.push_back({"hosts", sandbox_hosts_file(hosts, policy), {"/etc/hosts"}});
  variables.insert(variables.end(), trust_->variables().begin(), trust_->variables().end());
  std::ranges::move(add_registry_files(policy, plan.mounts), std::back_inserter(variables));
  std::vector<std::string> inherited;
  for (char** entry = environ; *entry != nullptr; ++entry) inherited.emplace_back(*entry);
  plan.environment = sandbox_environment(inherited, std::move(variables), policy, vault);
}

}  // namespace outgate
