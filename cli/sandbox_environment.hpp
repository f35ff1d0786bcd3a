#pragma once

#include "dns/host_config.hpp"
#include "sandbox/launch.hpp"
#include "service/trust_setup.hpp"

namespace outgate {

// What a sandbox is given. It must outlive the command.
class SandboxEnvironment {
 public:
  SandboxEnvironment(LaunchPlan& plan, const Policy& policy, const Vault& vault,
                     const std::vector<HostsEntry>& hosts, const std::string& host_roots,
                     const std::string& ca_pem, std::vector<std::string> variables);

 private:
  MountFolder folder_;
  std::optional<TrustSetup> trust_;
};

}  // namespace outgate
