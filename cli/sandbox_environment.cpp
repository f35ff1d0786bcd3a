#include "cli/sandbox_environment.hpp"

#include <unistd.h>

#include <sys/stat.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/own_settings.hpp"
#include "sandbox/ssh_files.hpp"
#include "service/environment.hpp"

namespace outgate {

namespace {

uint64_t inode_at(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) ? status.st_ino : 0;
}

void add_git_settings(const Policy& policy, const Vault& vault, std::vector<std::string>& variables) {
  const std::string settings = git_remote_settings(policy), own = environment_value("GIT_CONFIG_PARAMETERS");
  if (settings.empty()) return;
  variables.push_back("GIT_CONFIG_PARAMETERS=" + (own.empty() || vault.is_revealed_by(own) ? "" : own + ' ') +
                      settings);
}

}  // namespace

SandboxEnvironment::SandboxEnvironment(const RunOptions& options, LaunchPlan& plan, const Policy& policy,
                                       const Vault& vault, const std::vector<HostsEntry>& hosts,
                                       const std::string& host_roots, const std::string& ca_pem,
                                       std::vector<std::string> variables) {
  for (const std::filesystem::path& path : plan.mounts.read_only) {
    if (const uint64_t inode = inode_at(path)) trusted_.emplace_back(path, inode);
  }
  plan.mounts.folder = folder_.path();
  trust_.emplace(plan.mounts, host_roots, ca_pem, vault);
  plan.mounts.files.push_back({"resolv.conf", sandbox_resolv_conf(), {"/etc/resolv.conf"}});
  plan.mounts.files.push_back({"hosts", sandbox_hosts_file(hosts, policy), {"/etc/hosts"}});
  variables.insert(variables.end(), trust_->variables().begin(), trust_->variables().end());
  std::ranges::move(add_registry_files(policy, plan.mounts), std::back_inserter(variables));
  add_ssh_files(plan.mounts);
  add_git_settings(policy, vault, variables);
  for (const std::string& name : options.kept_variables) {
    if (!is_made_of(name, "_")) fail("--keep-env takes the name of a variable, such as JAVA_TOOL_OPTIONS");
    std::erase_if(variables, [&](const std::string& variable) { return cut(variable, "=").before == name; });
  }
  yield_to_own_settings(variables);
  std::vector<std::string> inherited;
  for (char** entry = environ; *entry != nullptr; ++entry) inherited.emplace_back(*entry);
  plan.environment = sandbox_environment(inherited, std::move(variables), policy, vault);
}

// Mounts pin a folder only for those who share the mount namespace.
SandboxEnvironment::~SandboxEnvironment() {
  for (const auto& [path, inode] : trusted_) {
    if (inode_at(path) == inode) continue;
    write_all(STDERR_FILENO,
              fmt::format("outgate: {} was replaced while the sandbox ran; unless you did that, read it "
                          "before you use it again\n",
                          path));
  }
}

}  // namespace outgate
