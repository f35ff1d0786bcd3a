#include "files/git_finder.hpp"

#include <dirent.h>

#include <deque>

#include "base/handle.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

// One that is missed is checked like a new one, if the sandbox has changed a folder above it.
constexpr size_t kMaxFolders = 50'000;
constexpr size_t kMaxSettings = 100'000;
constexpr int kMaxDepth = 8;

void note_settings(const fs::path& file, KnownRepository& known, FilePlan& plan, int depth) {
  for (const GitSetting& setting : read_git_config(file).value_or(std::vector<GitSetting>())) {
    if (known.settings.size() == kMaxSettings) return;
    known.settings.push_back(setting);
    if (setting.is_include() && depth < kMaxDepth)
      note_settings(file.parent_path() / setting.value, known, plan, depth + 1);
    if (setting.name() == "core.hookspath" && !known.is_bare) plan.note_hook_path(setting.value);
  }
}

}  // namespace

FolderListing FolderListing::of(const fs::path& folder) {
  FolderListing listing;
  const Handle<DIR, closedir> entries(opendir(folder.c_str()));
  listing.is_too_deep = !entries && errno == ENAMETOOLONG;
  bool has_head = false;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream.
  while (const dirent* entry = entries ? readdir(entries.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    std::error_code error;
    const fs::file_type type = entry->d_type == DT_DIR       ? fs::file_type::directory
                               : entry->d_type == DT_LNK     ? fs::file_type::symlink
                               : entry->d_type == DT_UNKNOWN ? fs::symlink_status(folder / name, error).type()
                                                             : fs::file_type::regular;
    if (type == fs::file_type::directory) listing.folders.push_back(folder / name);
    if (type == fs::file_type::symlink) listing.links.push_back(folder / name);
    has_head = has_head || equals_ignoring_case(name, "HEAD");
    listing.has_git = listing.has_git || equals_ignoring_case(name, ".git");
  }
  const auto has = [&](const char* name) { return inode_at(folder / name) != 0; };
  listing.is_repository = has_head && has("HEAD") && (has("commondir") || (has("objects") && has("refs")));
  listing.has_git = listing.has_git && has(".git");
  return listing;
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error))
    paths.push_back(entry.path());
  return paths;
}

void note_repository(const fs::path& folder, FilePlan& plan) {
  if (plan.repositories.contains(folder)) return;
  KnownRepository& known = plan.repositories[folder];
  known.inode = inode_at(folder);
  known.hooks_inode = inode_at(folder / "hooks");
  const auto is_above = [&](const fs::path& root) { return root != plan.project && is_under(folder, root); };
  known.is_bare = !is_one_of(fs::path(".git"), folder) && std::ranges::none_of(plan.git_roots, is_above);
  for (const char* name : {"config", "config.worktree"}) note_settings(folder / name, known, plan, 0);
}

void note_repositories(FilePlan& plan) {
  std::deque<fs::path> waiting = {plan.project};
  for (size_t count = 0; !waiting.empty() && count < kMaxFolders; ++count) {
    const fs::path folder = std::move(waiting.front());
    waiting.pop_front();
    FolderListing listing = FolderListing::of(folder);
    if (listing.has_git) plan.trees.insert(folder);
    if (listing.is_repository) note_repository(folder, plan);
    for (fs::path& inner : listing.folders) {
      const std::string name = inner.filename();
      if (listing.is_repository ? is_word_of(name, "modules worktrees") : name != "node_modules")
        waiting.push_back(std::move(inner));
    }
  }
}

}  // namespace outgate
