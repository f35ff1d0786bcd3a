#include "sandbox/mounts.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMaskName = ".hidden";
constexpr std::string_view kEmptyName = ".empty";
constexpr std::string_view kPinsName = ".pins";
constexpr int kMaxLinks = 8;
constexpr unsigned long kInert = MS_NOSUID | MS_NODEV | MS_NOEXEC;

// Empty if there is nothing there that this user can reach.
fs::path real_path(const fs::path& path) {
  std::error_code error;
  return fs::canonical(path, error);
}

void mount_tmpfs(const fs::path& folder) {
  if (mount("outgate", folder.c_str(), "tmpfs", kInert, "mode=0755,size=32m") != 0) {
    fail_errno("cannot mount over {}", folder.string());
  }
}

void seal_tmpfs(const fs::path& folder) {
  if (mount(nullptr, folder.c_str(), nullptr, MS_REMOUNT | MS_RDONLY | kInert, nullptr) != 0) {
    fail_errno("cannot make {} read-only", folder.string());
  }
}

void create_file(const fs::path& path, std::string_view content, mode_t mode) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, mode));
  if (!file || !write_all(file.get(), content)) fail_errno("cannot write {} in the sandbox", path.string());
}

Fd clone_tree(const fs::path& source) {
  Fd tree(open_tree(AT_FDCWD, source.c_str(),
                    OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_SYMLINK_NOFOLLOW));
  if (!tree) fail_errno("cannot bind {}", source.string());
  return tree;
}

// If `target` is a symbolic link, this covers the link itself, so a link that dangles or changes is no
// matter.
void attach(const Fd& tree, const fs::path& target) {
  if (move_mount(tree.get(), "", AT_FDCWD, target.c_str(), MOVE_MOUNT_F_EMPTY_PATH) != 0) {
    fail_errno("cannot mount over {}", target.string());
  }
}

void bind_read_only(const fs::path& source, const fs::path& target) {
  attach(clone_tree(source), target);
  // The kernel refuses a remount that would drop a flag of the host's mount.
  struct statvfs host {};
  if (statvfs(target.c_str(), &host) != 0 ||
      mount(nullptr, target.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | (host.f_flag & kInert),
            nullptr) != 0) {
    fail_errno("cannot make {} read-only", target.string());
  }
}

void provide_files(const MountPlan& plan) {
  mount_tmpfs(plan.folder);
  create_file(plan.folder / kMaskName, "", 0);
  create_file(plan.folder / kEmptyName, "", 0444);
  fs::create_directory(plan.folder / kPinsName);
  for (const MountPlan::File& file : plan.files) create_file(plan.folder / file.name, file.content, 0644);
  seal_tmpfs(plan.folder);
  for (const MountPlan::File& file : plan.files) {
    for (const std::string& target : file.covers) {
      if (struct stat status{}; lstat(target.c_str(), &status) == 0)
        attach(clone_tree(plan.folder / file.name), target);
    }
  }
}

void provide_scratch(const MountPlan::Scratch& scratch) {
  mount_tmpfs(scratch.folder);
  for (const MountPlan::File& file : scratch.files)
    create_file(scratch.folder / file.name, file.content, 0600);
}

// An empty folder outlasts a mask on one file, which is lost when the host renames a new file over it.
void hide_folder(const fs::path& folder, const std::vector<fs::path>& kept) {
  std::vector<std::pair<fs::path, Fd>> survivors;
  for (const fs::path& path : kept) {
    if (is_under(path, folder)) survivors.emplace_back(path, clone_tree(path));
  }
  mount_tmpfs(folder);
  for (const auto& [path, tree] : survivors) {
    create_file(path, "", 0);
    attach(tree, path);
  }
  seal_tmpfs(folder);
}

void hide(const MountPlan& plan) {
  std::vector<fs::path> kept;
  std::ranges::transform(plan.kept, std::back_inserter(kept), real_path);
  std::set<fs::path> done;
  for (const fs::path& given : plan.hidden) {
    const fs::path path = real_path(given);
    if (path.empty() || is_one_of(path, kept) || !done.insert(path).second) continue;
    if (fs::is_directory(path)) {
      hide_folder(path, kept);
    } else if (!fs::is_character_file(path)) {
      // A tool that reads every file of a folder, as git does, would stop at one that it cannot open.
      attach(clone_tree(plan.folder / (fs::is_regular_file(path) ? kEmptyName : kMaskName)), path);
    }
  }
}

// Whoever can open a terminal can draw on it, and make it answer as if a key were pressed. As under
// bubblewrap, the sandbox's own is then known as /dev/console.
void hide_terminals() {
  std::array<char, 64> own{};
  for (const int fd : {STDERR_FILENO, STDOUT_FILENO, STDIN_FILENO}) {
    if (ttyname_r(fd, own.data(), own.size()) != 0 || !fs::exists("/dev/console")) continue;
    attach(clone_tree(own.data()), "/dev/console");
    break;
  }
  if (fs::is_directory("/dev/pts") && mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
                                            "newinstance,ptmxmode=0666,mode=0620") != 0)
    fail_errno("cannot hide the user's terminals");
}

void protect(const fs::path& given) {
  const fs::path path = real_path(given);
  if (!path.empty() && fs::is_regular_file(path)) bind_read_only(path, path);
}

// Adds each folder and symbolic link on the way to `path` that this user could rename or replace.
void find_movable_steps(const fs::path& path, std::set<fs::path>& steps, int links_left = kMaxLinks) {
  fs::path folder;
  for (const fs::path& name : fs::absolute(path)) {
    const fs::path step = (folder / name).lexically_normal();
    const bool is_link = fs::is_symlink(step);
    if (is_under(step, "/proc") || step == "/dev/fd" || (is_link && folder == "/dev")) {
      // The path names a descriptor, so only where it ends up can matter.
      if (const fs::path real = real_path(path); !real.empty() && links_left > 0)
        find_movable_steps(real, steps, 0);
      return;
    }
    const bool is_step = name != "." && name != ".." && step != folder && !folder.empty();
    if (is_step && (is_link || fs::is_directory(step)) && access(folder.c_str(), W_OK) == 0)
      steps.insert(step);
    if (is_link && links_left > 0) find_movable_steps(folder / fs::read_symlink(step), steps, links_left - 1);
    folder = real_path(step);
    if (folder.empty()) return;
  }
}

// What is a mount point anywhere in the namespace cannot be renamed or removed. So each step becomes one in a
// private view of its parent, and the path that the user sees gains no boundary, across which link() and
// rename() would fail. A step that is under a hidden folder is out of reach already.
void pin(const std::set<fs::path>& steps, const MountPlan& plan) {
  std::vector<std::pair<fs::path, Fd>> views;
  for (const fs::path& step : steps) {
    if (struct stat status{}; lstat(step.c_str(), &status) == 0)
      views.emplace_back(step, clone_tree(step.parent_path()));
  }
  if (views.empty()) return;
  const fs::path pins = plan.folder / kPinsName;
  mount_tmpfs(pins);
  for (size_t i = 0; i < views.size(); ++i) {
    const fs::path view = pins / std::to_string(i), step = view / views[i].first.filename();
    fs::create_directory(view);
    attach(views[i].second, view);
    fs::is_directory(fs::symlink_status(step)) ? mount_tmpfs(step)
                                               : attach(clone_tree(plan.folder / kMaskName), step);
  }
  mount_tmpfs(pins);
  seal_tmpfs(pins);
}

}  // namespace

void apply_mounts(const MountPlan& plan) {
  if (mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0)
    fail_errno("cannot set up the sandbox's mounts");
  std::error_code error;
  const fs::path working_folder = fs::current_path(error);
  const mode_t mask = umask(022);
  std::set<fs::path> steps;
  for (const fs::path& path : plan.pinned) find_movable_steps(path, steps);
  apply_view(plan.view, plan.folder);
  provide_files(plan);
  if (plan.scratch && fs::is_directory(plan.scratch->folder)) provide_scratch(*plan.scratch);
  for (const fs::path& path : plan.read_only) protect(path);
  hide(plan);
  if (plan.hides_terminals) hide_terminals();
  pin(steps, plan);  // Last, so that the private views have the masks too.
  umask(mask);

  // The old working folder may lie under a mask. One that this user could not enter by name is left as it is.
  if (!error && chdir(working_folder.c_str()) != 0 && errno != EACCES) {
    fail_errno("cannot work in {}, which is hidden from the sandbox", working_folder.string());
  }
}

// A system's own path is preferred: a file-system sandbox inside often replaces /tmp, and seldom /etc.
std::string MountPlan::provide(std::string name, std::string content, std::vector<std::string> covers) {
  std::erase_if(covers,
                [&](const std::string& path) { return covers_nothing || access(path.c_str(), F_OK) != 0; });
  std::string path = covers.empty() ? (folder / name).string() : covers.front();
  files.push_back({std::move(name), std::move(content), std::move(covers)});
  return path;
}

}  // namespace outgate
