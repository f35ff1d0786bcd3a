#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "dns/host_config.hpp"
#include "files/janitor.hpp"
#include "sandbox/launch.hpp"
#include "sandbox/mounts.hpp"
#include "service/trust_setup.hpp"

namespace outgate {

// What a sandbox is given. It must outlive the command.
class SandboxEnvironment {
 public:
  SandboxEnvironment(const RunOptions& options, LaunchPlan& plan, const Policy& policy, const Vault& vault,
                     const std::vector<HostsEntry>& hosts, const std::string& host_roots,
                     const std::string& ca_pem, std::vector<std::string> variables);

  // Adds the policy's `files` and logins to the plan, and a line to `notes` for what the user should know.
  void plan_files(LaunchPlan& plan, const Policy& policy, const Vault& vault,
                  const std::map<std::string, std::string>& placeholders, std::vector<std::string>& notes);
  bool needs_watching() const { return files_.needs_tidying(); }
  // Once the sandbox is set up, and before any thread exists.
  void watch_over(pid_t sandbox);
  // Once its command has ended.
  void tidy();

  // Says on stderr if a file that the next launch will trust is no longer the same.
  ~SandboxEnvironment();

 private:
  std::vector<std::pair<std::string, uint64_t>> trusted_;  // Paths and their inodes.
  MountFolder folder_;
  std::optional<TrustSetup> trust_;
  FilePlan files_;
  std::optional<Janitor> janitor_;
};

// What `run` hides from its sandbox, and keeps it from changing. It adds a line to `notes` for what it
// cannot.
MountPlan plan_mounts(const RunOptions& options, const LoadedPolicy& loaded, const std::string& log_path,
                      std::vector<std::string>& notes);

}  // namespace outgate
