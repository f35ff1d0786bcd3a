#include "files/git_sweep.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/handle.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxFolders = 2'000'000;
// What cloning, branching and git-lfs write.
constexpr std::string_view kHarmless =
    "core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase "
    "core.symlinks "
    "core.precomposeunicode core.autocrlf core.eol core.sparsecheckout core.sparsecheckoutcone index.sparse "
    "extensions.objectformat extensions.refstorage extensions.worktreeconfig extensions.partialclone "
    "remote.fetch remote.mirror remote.promisor remote.partialclonefilter remote.tagopt remote.gh-resolved "
    "branch.merge branch.rebase branch.vscode-merge-base submodule.active user.name user.email "
    "commit.gpgsign tag.gpgsign pull.rebase pull.ff push.default init.defaultbranch gc.auto "
    "lfs.repositoryformatversion lfs.access lfs.locksverify";
constexpr std::string_view kAddresses =
    "remote.url remote.pushurl branch.remote branch.pushremote submodule.url";

// The sandbox owns these files, and may have taken the rights to them away.
void open_up(const fs::path& folder) {
  if (struct stat status{};
      lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && (status.st_mode & S_IRWXU) != S_IRWXU)
    chmod(folder.c_str(), (status.st_mode & 07777) | S_IRWXU);
}

class Sweep {
 public:
  Sweep(const FilePlan& plan, WallTime start, std::vector<std::string>& notes)
      : plan_(plan), start_(start), notes_(notes) {}

  void run() {
    std::vector<fs::path> waiting = plan_.git_roots;
    for (size_t count = 0; !waiting.empty(); ++count) {
      if (count == kMaxFolders) {
        notes_.emplace_back(
            "there are too many folders to look for new repositories in; take care before you run git");
        return;
      }
      const fs::path folder = std::move(waiting.back());
      waiting.pop_back();
      visit(folder, waiting);
    }
  }

 private:
  bool is_new(const fs::path& path) const {
    struct stat status {};
    return lstat(path.c_str(), &status) == 0 && WallTime::clock::from_time_t(status.st_ctim.tv_sec) +
                                                        std::chrono::nanoseconds(status.st_ctim.tv_nsec) >=
                                                    start_;
  }

  bool is_swept(const fs::path& real) const {
    return !real.empty() &&
           std::ranges::any_of(plan_.git_roots, [&](const fs::path& root) { return is_under(real, root); });
  }

  void visit(const fs::path& folder, std::vector<fs::path>& waiting) {
    if (access(folder.c_str(), R_OK | X_OK) != 0 && is_new(folder)) open_up(folder);
    const Handle<DIR, closedir> entries(opendir(folder.c_str()));
    if (!entries && errno == ENAMETOOLONG)
      set_aside(folder.parent_path(), "it is nested too deeply to be checked", notes_);
    bool has_head = false;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): this process has one thread.
    while (const dirent* entry = entries ? readdir(entries.get()) : nullptr) {
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      std::error_code error;
      const bool is_folder =
          entry->d_type == DT_DIR ||
          (entry->d_type == DT_UNKNOWN && fs::is_directory(fs::symlink_status(folder / name, error)));
      has_head = has_head || equals_ignoring_case(name, "HEAD");
      if (is_folder) waiting.push_back(folder / name);
      if (!is_folder && equals_ignoring_case(name, ".git")) check_pointer(folder / name);
    }
    const bool is_known = plan_.repositories.contains(folder);
    // Through a `commondir`, a folder with no HEAD can give another its settings.
    const bool has_objects = inode_at(folder / "objects") != 0 && inode_at(folder / "refs") != 0;
    if (is_known || has_objects || (has_head && inode_at(folder / "commondir") != 0))
      check_repository(folder);
  }

  void check_pointer(const fs::path& path) {
    std::error_code error;
    if (is_new(path) &&
        !is_swept(fs::is_directory(path, error) ? fs::canonical(path, error) : follow_git_pointer(path)))
      set_aside(path, "it leads git out of the project", notes_);
  }

  void check_repository(const fs::path& folder) {
    const auto known = plan_.repositories.find(folder);
    const KnownRepository before = known != plan_.repositories.end() ? known->second : KnownRepository();
    if (inode_at(folder / "commondir") != 0) check_pointer(folder / "commondir");
    check_settings(folder / "config", before);
    check_settings(folder / "config.worktree", before);
    for (const char* name : {"rebase-merge/git-rebase-todo", "sequencer/todo"}) check_steps(folder / name);
    const fs::path hooks = folder / "hooks";
    std::error_code error;
    if (inode_at(hooks) == before.hooks_inode) return;
    if (fs::is_symlink(hooks, error) && is_new(hooks))
      return set_aside(hooks, "git would run what is in it", notes_);
    if (is_new(hooks)) open_up(hooks);
    std::vector<fs::path> found;
    for (const fs::directory_entry& hook : fs::directory_iterator(hooks, error)) found.push_back(hook.path());
    for (const fs::path& hook : found) {
      if (!contains(hook.filename().string(), ".") && (is_new(hook) || is_new(fs::canonical(hook, error))))
        set_aside(hook, "git would run it", notes_);
    }
  }

  void check_steps(const fs::path& list) {
    if (!is_new(list)) return;
    const std::optional<std::string> text = read_small_file(list, 16 * kMiB);
    const auto runs = [](std::string_view line) {
      return is_word_of(line.substr(0, find_any(line, " \t")), "x exec");
    };
    if (!text || std::ranges::any_of(split_words(*text, "\n"), runs))
      set_aside(list, "`git rebase --continue` would run commands from it", notes_);
  }

  bool is_harmless(const GitSetting& setting, const fs::path& folder) const {
    std::error_code error;
    if (setting.name() == "core.worktree")
      return is_swept(fs::weakly_canonical(folder / setting.value, error));
    // A push to a folder runs that repository's hooks.
    if (is_word_of(setting.name(), kAddresses)) {
      const std::string& url = setting.value;
      const bool is_remote = url.starts_with("https://") || url.starts_with("http://") ||
                             url.starts_with("ssh://") || url.starts_with("git@");
      return is_remote ||
             (!contains(url, ":") && !url.starts_with('~') && !contains(url, "#") && !contains(url, ";") &&
              is_swept(fs::weakly_canonical(folder.parent_path() / url, error)));
    }
    return is_word_of(setting.name(), kHarmless);
  }

  void check_settings(const fs::path& file, const KnownRepository& before) {
    std::error_code error;
    if (!is_new(file) && !is_new(fs::canonical(file, error))) return;
    const std::optional<std::vector<GitSetting>> settings = read_git_config(file);
    std::string kept, header,
        cause = settings && !(is_new(file) && fs::is_symlink(file, error)) ? "" : "what it holds";
    for (const GitSetting& setting : settings.value_or(std::vector<GitSetting>())) {
      const auto is_same = [&](const GitSetting& old) {
        return old.header == setting.header && old.line == setting.line;
      };
      if (!is_harmless(setting, file.parent_path()) && std::ranges::none_of(before.settings, is_same)) {
        if (cause.empty())
          cause = '`' + printable(setting.section.empty() ? setting.line : setting.name(), 60) + '`';
        continue;
      }
      if (std::exchange(header, setting.header) != setting.header) kept += header + '\n';
      if (setting.line != header) kept += '\t' + setting.line + '\n';
    }
    if (cause.empty()) return;
    set_aside(file,
              fmt::format("{} is new, and could make git run a program; the other settings stay", cause),
              notes_);
    const Fd fresh(open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
    write_all(fresh.get(), kept);
  }

  const FilePlan& plan_;
  WallTime start_;
  std::vector<std::string>& notes_;
};

}  // namespace

fs::path name_aside(const fs::path& path) {
  fs::path name = path.string() + ".from-sandbox";
  for (int number = 2; inode_at(name) != 0; ++number)
    name = fmt::format("{}.from-sandbox-{}", path.string(), number);
  return name;
}

void set_aside(const fs::path& path, std::string_view why, std::vector<std::string>& notes) {
  open_up(path.parent_path());
  const fs::path other = name_aside(path);
  const std::string shown = printable(path.string(), 400);
  notes.push_back(
      rename(path.c_str(), other.c_str()) == 0
          ? fmt::format("{} is now {}: {}", shown, printable(other.filename().string()), why)
          : fmt::format("warning: remove {} yourself ({}): {}", shown, describe_errno(errno), why));
}

void sweep_repositories(const FilePlan& plan, WallTime start, std::vector<std::string>& notes) {
  Sweep(plan, start, notes).run();
}

}  // namespace outgate
