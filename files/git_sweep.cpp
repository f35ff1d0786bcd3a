#include "files/git_sweep.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "files/git_finder.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxFolders = 2'000'000;
constexpr size_t kMaxHookSize = kMiB;
constexpr int kMaxDepth = 8;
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

// Empty if a link is on the way, since that may lead elsewhere for git, as /proc/self/cwd does.
fs::path follow_plainly(const fs::path& path) {
  fs::path so_far;
  for (const fs::path& name : path) {
    if (name.empty() || name == ".") continue;
    so_far = name == ".." ? so_far.parent_path() : so_far / name;
    if (std::error_code error; fs::is_symlink(so_far, error)) return {};
  }
  return so_far;
}

class Sweep {
 public:
  Sweep(const FilePlan& plan, WallTime start, std::vector<std::string>& notes)
      : plan_(plan), start_(start), notes_(notes) {}

  void run() {
    // Each comes with the repository's folder that it is inside, if any.
    std::vector<std::pair<fs::path, fs::path>> waiting;
    waiting.reserve(plan_.git_roots.size());
    for (const fs::path& root : plan_.git_roots) waiting.emplace_back(root, "");
    for (size_t count = 0; !waiting.empty(); ++count) {
      if (count == kMaxFolders) fail("there are too many folders to look for repositories in");
      auto [folder, inside] = std::move(waiting.back());
      waiting.pop_back();
      if (access(folder.c_str(), R_OK | X_OK) != 0 && is_moved(folder)) open_up(folder);
      const FolderListing listing = FolderListing::of(folder);
      if (listing.is_too_deep)
        set_aside(folder.parent_path(), "it is nested too deeply to be checked", notes_);
      const bool is_repository =
          listing.is_repository || (plan_.repositories.contains(folder) && folder.filename() == ".git");
      // The project keeps its links even if it has been made to look like a repository.
      if (is_repository && folder != plan_.project) inside = folder;
      if (listing.has_git) check_tree(folder);
      if (is_repository) check_repository(folder);
      if (is_repository && folder == plan_.project && is_new(folder / "HEAD") &&
          !plan_.repositories.contains(folder))
        set_aside(folder / "HEAD", "it makes the project look like a bare repository", notes_);
      if (!inside.empty()) remove_links(listing, inside);
      for (const fs::path& inner : listing.folders) waiting.emplace_back(inner, inside);
    }
  }

 private:
  bool is_new(const fs::path& path) const {
    struct stat status {};
    return lstat(path.c_str(), &status) == 0 && WallTime::clock::from_time_t(status.st_ctim.tv_sec) +
                                                        std::chrono::nanoseconds(status.st_ctim.tv_nsec) >=
                                                    start_;
  }

  // Whether it may have been brought here in a folder, which leaves its own time as it was.
  bool is_moved(fs::path path) const {
    for (; is_swept(path) && !is_one_of(path, plan_.git_roots); path = path.parent_path()) {
      if (is_new(path)) return true;
    }
    return false;
  }

  bool is_swept(const fs::path& real) const {
    return std::ranges::any_of(plan_.git_roots, [&](const fs::path& root) { return is_under(real, root); });
  }

  // Git writes through a link, so one among its logs could lead to ~/.bashrc.
  void remove_links(const FolderListing& listing, const fs::path& repository) {
    for (const fs::path& link : listing.links) {
      const fs::path folder = link.parent_path();
      const bool is_usual =
          plan_.repositories.contains(repository) && (folder == repository || folder == repository / "hooks");
      if ((is_usual ? !is_new(link) : !is_moved(link)) ||
          plan_.view.access_at(link) != FileView::Access::writable)
        continue;
      std::error_code error;
      const std::string target = fs::read_symlink(link, error);
      open_up(folder);
      notes_.push_back(fmt::format("{} {}, a link to {}: git would write through it",
                                   fs::remove(link, error) ? "removed" : "warning: remove",
                                   printable(link.string(), 400), printable(target)));
    }
  }

  // Gives where it leads, if it may stay.
  fs::path check_pointer(const fs::path& path, bool is_suspect) {
    if (!is_suspect) return {};
    std::error_code error;
    const std::string text = git_pointer_in(path);
    fs::path target =
        text.empty() || fs::is_symlink(path, error) ? fs::path() : follow_plainly(path.parent_path() / text);
    const auto known = plan_.repositories.find(target);
    // A bare one that came with the project has settings that nobody has vouched for.
    if (is_swept(target) && target != plan_.project &&
        (known == plan_.repositories.end() || !known->second.is_bare))
      return target;
    set_aside(path, "it leads git to settings that were not checked", notes_);
    return {};
  }

  void check_tree(const fs::path& top) {
    const fs::path git = top / ".git";
    const bool is_suspect = is_new(git) || (!plan_.trees.contains(top) && is_moved(top));
    if (std::error_code error; !fs::is_directory(fs::symlink_status(git, error)))
      check_pointer(git, is_suspect);
    for (const fs::path& relative : plan_.hook_paths) {
      const fs::path hooks = top / relative;
      std::error_code error;
      if (inode_at(hooks) == 0 ||
          plan_.view.access_at(fs::weakly_canonical(hooks, error)) != FileView::Access::writable)
        continue;
      if (follow_plainly(hooks).empty()) {
        if (is_moved(hooks))
          set_aside(top / *relative.begin(), "git would run hooks from where it leads", notes_);
        continue;
      }
      for (const fs::path& hook : entries_of(hooks)) {
        const auto text = read_small_file(hook, kMaxHookSize);
        const bool is_projects =
            top != plan_.project && text &&
            text == read_small_file(plan_.project / relative / hook.filename(), kMaxHookSize);
        if (!is_projects && !fs::is_directory(fs::symlink_status(hook, error)) &&
            !contains(hook.filename().string(), ".from-sandbox") &&
            (is_new(hook) || (!plan_.trees.contains(top) && is_moved(hook))))
          set_aside(hook, "git would run it", notes_);
      }
    }
  }

  void check_repository(const fs::path& folder) {
    const auto known = plan_.repositories.find(folder);
    const KnownRepository before = known != plan_.repositories.end() ? known->second : KnownRepository();
    const bool is_strange =
        known == plan_.repositories.end() ? is_moved(folder) : before.inode != inode_at(folder);
    if (const fs::path pointer = folder / "commondir"; inode_at(pointer) != 0) {
      const fs::path common = check_pointer(pointer, is_strange || is_new(pointer));
      if (!common.empty() && !FolderListing::of(common).is_repository)
        set_aside(pointer, "it leads git to no repository", notes_);
    }
    for (const char* name : {"config", "config.worktree"})
      check_settings(folder / name, before, is_strange, 0);
    for (const char* name :
         {"rebase-merge/git-rebase-todo", "rebase-merge/strategy", "sequencer/todo", "sequencer/opts"})
      check_steps(folder / name);
    const fs::path hooks = folder / "hooks";
    if (plan_.view.access_at(hooks) != FileView::Access::writable && plan_.hook_paths.empty() &&
        inode_at(hooks / "pre-push") == 0 && !entries_of(folder / "lfs/objects").empty())
      notes_.emplace_back(
          "warning: git-lfs could not add its hook, so a push has left its files out; outside, run "
          "`git lfs install` and `git lfs push --all origin`");
    const bool is_same = !is_strange && inode_at(hooks) == before.hooks_inode;
    std::error_code error;
    if ((is_same && plan_.view.access_at(hooks) != FileView::Access::writable) ||
        fs::is_symlink(hooks, error))
      return;
    const bool is_swapped = is_strange || (known != plan_.repositories.end() && !is_same);
    if (is_swapped || is_new(hooks)) open_up(hooks);
    for (const fs::path& hook : entries_of(hooks)) {
      if (!contains(hook.filename().string(), ".") &&
          (is_swapped || is_new(hook) || is_new(fs::canonical(hook, error))))
        set_aside(hook, "git would run it", notes_);
    }
  }

  // A strategy is a program, which a slash makes a path.
  void check_steps(const fs::path& file) {
    if (inode_at(file) == 0 || !(is_new(file) || is_new(file.parent_path()))) return;
    const std::optional<std::string> text = read_small_file(file, 16 * kMiB);
    const bool is_list = contains(file.filename().string(), "todo");
    const auto runs = [&](std::string_view line) {
      return is_list ? is_word_of(line.substr(0, find_any(line, " \t")), "x exec") : contains(line, "/");
    };
    if (!text || std::ranges::any_of(split_words(*text, "\n"), runs))
      set_aside(file, "git would run a command from it, when it is told to continue", notes_);
  }

  bool is_harmless(const GitSetting& setting, const fs::path& folder) const {
    const std::string& value = setting.value;
    const bool is_path =
        find_any(value, ":#;") == std::string::npos && !value.starts_with('~') && !value.starts_with('%');
    if (setting.name() == "core.worktree") return is_path && is_swept(follow_plainly(folder / value));
    if (!is_word_of(setting.name(), kAddresses)) return is_word_of(setting.name(), kHarmless);
    // A push to a folder runs that repository's hooks.
    if (is_path) return is_swept(follow_plainly(folder.parent_path() / value));
    const Halves halves = cut(value, ":");
    return halves.after.starts_with("//")
               ? is_word_of(halves.before, "https http ssh git")
               : is_made_of(halves.before, "@.-_") && !halves.after.starts_with(':') && halves.found;
  }

  void check_settings(const fs::path& file, const KnownRepository& before, bool is_strange, int depth) {
    std::error_code error;
    if (inode_at(file) == 0 || fs::is_directory(file, error)) return;
    const std::optional<std::vector<GitSetting>> settings = read_git_config(file);
    const bool is_changed = is_strange || is_new(file) || is_new(fs::canonical(file, error));
    const bool is_plain =
        settings && fs::hard_link_count(file, error) == 1 && !(fs::is_symlink(file, error) && is_new(file));
    std::string kept, header, cause = is_plain ? "" : "what it holds";
    for (const GitSetting& setting : settings.value_or(std::vector<GitSetting>())) {
      const auto is_same = [&](const GitSetting& old) {
        return old.header == setting.header && old.line == setting.line;
      };
      if (is_changed && !is_harmless(setting, file.parent_path()) &&
          std::ranges::none_of(before.settings, is_same)) {
        if (cause.size() < 300)
          cause += (cause.empty() ? "`" : ", `") +
                   printable(setting.section.empty() ? setting.line : setting.name(), 60) + '`';
        continue;
      }
      if (std::exchange(header, setting.header) != setting.header) kept += header + '\n';
      if (setting.line != header) kept += '\t' + setting.line + '\n';
      const fs::path included =
          setting.is_include() ? fs::weakly_canonical(file.parent_path() / setting.value, error) : "";
      if (is_swept(included) && depth < kMaxDepth) check_settings(included, before, false, depth + 1);
    }
    if (!is_changed || cause.empty()) return;
    set_aside(file,
              fmt::format(
                  "{} came while the sandbox ran, and could make git run a program; the other settings stay",
                  cause),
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
