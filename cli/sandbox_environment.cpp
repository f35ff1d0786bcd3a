#include "cli/sandbox_environment.hpp"

#include <unistd.h>

#include <sys/stat.h>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "cli/own_settings.hpp"
#include "sandbox/ssh_files.hpp"
#include "service/environment.hpp"

namespace outgate {

namespace {

uint64_t inode_of_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) ? status.st_ino : 0;
}

void add_git_settings(const Policy& policy, const Vault& vault, std::vector<std::string>& variables) {
  // With these, git has no need to write its settings in order to push or to switch to a branch.
  constexpr std::string_view kWithoutUpstreams =
      " 'push.default=current' 'push.autoSetupRemote=false' 'branch.autoSetupMerge=false'";
  const std::string own = environment_value("GIT_CONFIG_PARAMETERS");
  const std::string settings(
      trim(git_remote_settings(policy).append(policy.sandbox.guards_git ? kWithoutUpstreams : "")));
  if (settings.empty()) return;
  variables.push_back("GIT_CONFIG_PARAMETERS=" + (own.empty() || vault.is_revealed_by(own) ? "" : own + ' ') +
                      settings);
}

void add_own_variables(const Policy& policy, std::vector<std::string>& variables) {
  // The sandbox has the login's file, which a client would pass over for the variable.
  for (const CredentialSpec& spec : policy.credentials) {
    if (spec.login() == nullptr || !spec.env.empty()) continue;
    std::erase_if(variables,
                  [&](const std::string& one) { return cut(one, "=").before == spec.login()->variable; });
  }
  for (const auto& [name, value] : policy.sandbox.variables) {
    if (std::ranges::none_of(variables,
                             [&key = name](const std::string& one) { return cut(one, "=").before == key; }))
      variables.push_back(name + '=' +
                          (value.starts_with("~/") ? expand_path(value).value_or(value) : value));
  }
}

}  // namespace

SandboxEnvironment::SandboxEnvironment(const RunOptions& options, LaunchPlan& plan, const Policy& policy,
                                       const Vault& vault, const std::vector<HostsEntry>& hosts,
                                       const std::string& host_roots, const std::string& ca_pem,
                                       std::vector<std::string> variables) {
  for (const std::filesystem::path& path : plan.mounts.read_only) {
    if (const uint64_t inode = inode_of_file(path)) trusted_.emplace_back(path, inode);
  }
  plan.mounts.folder = folder_.path();
  trust_.emplace(plan.mounts, host_roots, ca_pem, vault);
  plan.mounts.files.push_back({"resolv.conf", sandbox_resolv_conf(), {"/etc/resolv.conf"}});
  plan.mounts.files.push_back({"hosts", sandbox_hosts_file(hosts, policy), {"/etc/hosts"}});
  variables.insert(variables.end(), trust_->variables().begin(), trust_->variables().end());
  std::ranges::move(add_registry_files(policy, plan.mounts), std::back_inserter(variables));
  add_ssh_files(plan.mounts);
  add_git_settings(policy, vault, variables);
  add_own_variables(policy, variables);
  for (const std::string& name : options.kept_variables) {
    if (!is_made_of(name, "_")) fail("--keep-env takes the name of a variable, such as JAVA_TOOL_OPTIONS");
    std::erase_if(variables, [&](const std::string& variable) { return cut(variable, "=").before == name; });
  }
  yield_to_own_settings(variables);
  std::vector<std::string> inherited;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name = cut(*entry, "=").before;
    if (!any_matches(policy.sandbox.removed, upper(name)) || is_one_of(name, options.kept_variables))
      inherited.emplace_back(*entry);
  }
  plan.environment = sandbox_environment(inherited, std::move(variables), policy, vault);
}

void SandboxEnvironment::plan_files(LaunchPlan& plan, const Policy& policy, const Vault& vault,
                                    const std::map<std::string, std::string>& placeholders,
                                    std::vector<std::string>& notes) {
  using Access = FileView::Access;
  outgate::plan_files(policy, vault, placeholders, files_);
  MountPlan& mounts = plan.mounts;
  FileView& view = mounts.view = files_.view;
  for (const auto& [path, access] : files_.view.rules) {
    std::error_code error;
    if (access == Access::hidden && !std::filesystem::is_directory(path, error) &&
        !view.covers.contains(path.parent_path()))
      mounts.hidden.push_back(path);
  }
  // Only what is closed inside a writable folder can be renamed.
  mounts.forbids_nesting =
      !files_.allows_nesting && (!files_.git_roots.empty() || !files_.unwanted.empty() ||
                                 std::ranges::any_of(files_.exposed, [&](const auto& one) {
                                   return is_under(one.first, files_.project);
                                 }));
  mounts.shields_others = files_.needs_tidying();
  // A mask would also cover the copy with placeholders.
  std::erase_if(mounts.hidden, [&](const std::filesystem::path& path) {
    const auto cover = view.covers.find(path.parent_path());
    return cover != view.covers.end() && cover->second.login == path.filename();
  });
  mounts.pinned.insert(mounts.pinned.end(), files_.pinned.begin(), files_.pinned.end());
  // Outgate's own folder, and the sockets that the user keeps, may be under a hidden one.
  for (const std::filesystem::path& path : mounts.kept) {
    if (const auto real = std::filesystem::canonical(path); view.access_at(real) == Access::hidden) {
      view.rules[real] = Access::read_only;
    }
  }
  if (const auto own = std::filesystem::canonical(folder_.path()); view.access_at(own) >= Access::scratch)
    view.rules[own] = Access::scratch;
  notes.insert(notes.end(), files_.notes.begin(), files_.notes.end());
}

void SandboxEnvironment::watch_over(pid_t sandbox) {
  if (files_.needs_tidying()) janitor_.emplace(files_, sandbox);
}

void SandboxEnvironment::tidy() {
  if (janitor_) janitor_->finish();
}

// Mounts pin a folder only for those who share the mount namespace.
SandboxEnvironment::~SandboxEnvironment() {
  if (!janitor_) files_.stubs.remove();
  for (const auto& [path, inode] : trusted_) {
    if (inode_of_file(path) == inode) continue;
    write_all(STDERR_FILENO,
              fmt::format("outgate: {} was replaced while the sandbox ran; unless you did that, read it "
                          "before you use it again\n",
                          path));
  }
}

}  // namespace outgate
