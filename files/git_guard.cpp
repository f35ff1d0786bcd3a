// What is closed before the sandbox starts. git_sweep.cpp looks for what no mount could close.
#include "files/git_finder.hpp"

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;
using Access = FileView::Access;

constexpr size_t kMaxRepositories = 512;
constexpr int kMaxDepth = 8;

void guard_hooks(const fs::path& folder, FilePlan& plan) {
  plan.protect(folder);
  for (const fs::path& hook : entries_of(folder)) {
    if (std::error_code error; fs::is_symlink(hook, error)) plan.protect(hook);
  }
}

// Other files that a configuration makes git read or run.
void guard_named(const fs::path& config, const fs::path& top, FilePlan& plan, int depth = 0) {
  for (const GitSetting& setting : read_git_config(config).value_or(std::vector<GitSetting>())) {
    const std::string path =
        setting.value.starts_with("~/") ? expand_path(setting.value).value_or("") : setting.value;
    if (path.empty()) continue;
    if (setting.name() == "core.hookspath") {
      const fs::path hooks = top / path;
      plan.note_hook_path(path);
      guard_hooks(hooks.filename() == "_" ? hooks.parent_path() : hooks, plan);  // Husky's call those above.
    } else if (setting.is_include() && depth < kMaxDepth &&
               plan.pinned.size() < kMaxDepth * kMaxRepositories) {
      plan.protect(config.parent_path() / path);
      guard_named(config.parent_path() / path, top, plan, depth + 1);
    }
  }
}

void guard_folder(const fs::path& folder, const fs::path& top, FilePlan& plan, int depth);

// A submodule's name can have slashes.
void guard_modules(const fs::path& folder, const fs::path& top, FilePlan& plan, int depth) {
  for (const fs::path& inner : entries_of(folder)) {
    if (std::error_code error; depth > kMaxDepth || !fs::is_directory(fs::symlink_status(inner, error)))
      continue;
    inode_at(inner / "HEAD") != 0 ? guard_folder(inner, top, plan, depth)
                                  : guard_modules(inner, top, plan, depth + 1);
  }
}

void guard_folder(const fs::path& folder, const fs::path& top, FilePlan& plan, int depth) {
  if (plan.repositories.size() == kMaxRepositories)
    fail("`guard_git` can guard {} submodules and working trees at most", kMaxRepositories);
  note_repository(folder, plan);
  KnownRepository& known = plan.repositories.at(folder);
  known.is_bare = false;
  fs::path own_top = top;
  for (const GitSetting& setting : known.settings) {
    if (setting.name() == "core.worktree") own_top = folder / setting.value;
  }
  // Git takes its settings from wherever this file leads. With this text it leads here.
  if (plan.view.access_at(folder) == Access::writable) plan.stubs.add_file(folder / "commondir", "./\n");
  if (follow_git_pointer(folder / "commondir") == folder) {
    plan.stubs.add_folder(folder / "hooks");
    guard_hooks(folder / "hooks", plan);
    known.hooks_inode = inode_at(folder / "hooks");
    plan.protect(folder / "config");
    guard_named(folder / "config", own_top, plan);
  }
  plan.protect(folder / "commondir");
  plan.protect(folder / "config.worktree");
  guard_named(folder / "config.worktree", own_top, plan);
  guard_modules(folder / "modules", top, plan, depth + 1);
  guard_modules(folder / "worktrees", top, plan, depth + 1);
}

void guard_own(const Repository& repository, FilePlan& plan) {
  if (!is_under(repository.common, plan.project)) {
    // Commits go there, unless a rule says otherwise.
    if (plan.view.access_at(repository.common) == Access::hidden) return;
    if (plan.view.rules.contains(repository.common) &&
        plan.view.rules.at(repository.common) != Access::writable)
      return;
    plan.view.rules[repository.common] = Access::writable;
    plan.git_roots.push_back(repository.common);
  }
  if (repository.folder != repository.top / ".git") {
    plan.pinned.push_back(repository.top / ".git");
    if (std::error_code error; !fs::is_directory(repository.top / ".git", error))
      plan.protect(repository.top / ".git");
  }
  guard_folder(repository.common, repository.top, plan, 0);
  plan.notes.emplace_back(
      ".git/config is read-only in the sandbox, since git runs programs that it names. `git push` works; "
      "git cannot save a branch's upstream or a new remote");
  if (plan.view.access_at(repository.top) != Access::writable) {
    plan.notes.push_back(
        fmt::format("the rest of {} is read-only; to merge or switch branches, start Outgate there",
                    printable(repository.top.string())));
  }
}

}  // namespace

void guard_git(FilePlan& plan) {
  if (plan.view.access_at(plan.project) != Access::writable) return;
  plan.git_roots.push_back(plan.project);
  const std::optional<Repository> repository = Repository::around(plan.project);
  if (repository) guard_own(*repository, plan);
  note_repositories(plan);
  for (const char* own : {"~/.gitconfig", "~/.config/git/config", "$XDG_CONFIG_HOME/git/config"}) {
    if (const std::optional<std::string> path = expand_path(own))
      guard_named(*path, repository ? repository->top : plan.project, plan);
  }
}

}  // namespace outgate
