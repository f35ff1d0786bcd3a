#include "cli/sandbox_environment.hpp"

#include "base/text.hpp"
#include "cli/control_client.hpp"
#include "cli/control_sockets.hpp"
#include "identity/sources.hpp"
#include "sandbox/host_sockets.hpp"
#include "service/logs.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

// Kubernetes keeps the versions of a secret in entries that start with two dots.
bool holds_only(const fs::path& folder, const std::vector<fs::path>& files) {
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    const auto is_it = [&](const fs::path& file) { return fs::equivalent(entry.path(), file, error); };
    if (!entry.path().filename().string().starts_with("..") && std::ranges::none_of(files, is_it))
      return false;
  }
  return !fs::equivalent(folder, ".", error);
}

// A secret that is refreshed is often replaced by renaming a new file over it, which would lift a mask on the
// file.
void hide_secrets(const Policy& policy, MountPlan& plan, std::vector<std::string>& notes) {
  std::vector<fs::path> files;
  for (const SecretSource* source : secret_sources(policy)) {
    if (source->kind == SecretSource::Kind::file) files.push_back(source_file(*source));
    // It runs outside, so the sandbox must not get to rewrite it.
    if (source->kind == SecretSource::Kind::command && contains(source->words.front(), "/"))
      plan.read_only.emplace_back(source->words.front());
  }
  plan.pinned.insert(plan.pinned.end(), files.begin(), files.end());
  for (const CredentialSpec& spec : policy.credentials) {
    if (!spec.refresh || spec.from.kind != SecretSource::Kind::file) continue;
    const fs::path folder = fs::absolute(source_file(spec.from)).parent_path();
    if (holds_only(folder, files)) {
      plan.hidden.push_back(folder);
    } else {
      notes.push_back(fmt::format(
          "{}: the sandbox can read the file of `{}` once it is replaced; keep it in a folder of its own",
          spec.location, spec.name));
    }
  }
}

}  // namespace

MountPlan plan_mounts(const RunOptions& options, const LoadedPolicy& loaded, const std::string& log_path,
                      std::vector<std::string>& notes) {
  MountPlan plan{.hidden = host_socket_paths(),
                 .pinned = {log_path == "-" ? state_folder() : fs::path(log_path)}};
  for (const std::string& path : options.kept_sockets) {
    if (std::error_code error; !fs::is_socket(path, error))
      fail("--keep-socket: there is no socket at {}", path);
    plan.kept.emplace_back(path);
  }
  hide_secrets(*loaded.policy, plan, notes);
  if (options.session.ca.key) plan.pinned.emplace_back(*options.session.ca.key);
  if (options.session.proofs.key) plan.pinned.emplace_back(*options.session.proofs.key);
  // A log in the state folder is hidden with its folder, so the folder is what must stay in place.
  if (fs::path(log_path).parent_path() == state_folder() && !options.session.audit)
    plan.pinned.front() = state_folder();
  plan.hidden.insert(plan.hidden.end(), plan.pinned.begin(), plan.pinned.end());
  plan.hidden.push_back(state_folder());
  plan.hidden.emplace_back(ControlClient(options.session.control).path());
  std::ranges::move(control_folders(), std::back_inserter(plan.hidden));
  if (loaded.policy->asks()) {
    std::ranges::move(terminal_socket_paths(), std::back_inserter(plan.hidden));
    plan.hides_terminals = true;
  }
  if (const std::vector<std::string>& notify = loaded.policy->approvals.notify;
      !notify.empty() && contains(notify.front(), "/"))
    plan.read_only.emplace_back(notify.front());

  plan.read_only.insert(plan.read_only.end(), options.session.upstream.ca_files.begin(),
                        options.session.upstream.ca_files.end());
  for (const std::string& file : loaded.paths) {
    plan.read_only.emplace_back(file);
    if (tracked_among({file}).empty()) continue;
    notes.push_back(
        fmt::format("{} is read-only in the sandbox, so that it cannot widen its next policy; a merge or "
                    "checkout that changes it must be done outside",
                    file));
  }
  plan.pinned.insert(plan.pinned.end(), plan.read_only.begin(), plan.read_only.end());
  return plan;
}

}  // namespace outgate
