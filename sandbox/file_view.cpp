#include "sandbox/file_view.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <vector>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;
using Access = FileView::Access;

constexpr size_t kMaxEntries = 8192;

void make_read_only(int mount, const char* name, unsigned flags, const fs::path& shown) {
  mount_attr change{.attr_set = MOUNT_ATTR_RDONLY};
  if (mount_setattr(mount, name, flags, &change, sizeof change) == 0) return;
  if (errno == ENOSYS) fail("`files` needs Linux 5.12 or later");
  fail_errno("cannot make {} read-only", shown.string());
}

class Builder {
 public:
  // The host's files stay in reach through a second view of them, which the sandbox never gets.
  Builder(const FileView& view, const fs::path& spare)
      : view_(view), host_(open_tree(AT_FDCWD, "/", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE)) {
    if (!host_) fail_errno("cannot set up the sandbox's files");
    if (view.access_at("/") != Access::writable) make_read_only(AT_FDCWD, "/", AT_RECURSIVE, "/");
    if (move_mount(host_.get(), "", AT_FDCWD, spare.c_str(), MOVE_MOUNT_F_EMPTY_PATH) != 0)
      fail_errno("cannot mount over {}", spare.string());
  }

  void build() {
    std::set<fs::path> paths;  // A folder comes before what is in it.
    for (const auto& [path, access] : view_.rules) paths.insert(path);
    for (const auto& [path, cover] : view_.covers) paths.insert(path);
    paths.erase("/");
    for (const fs::path& path : paths) add(path);
    for (const Fd& folder : to_seal_) make_read_only(folder.get(), "", AT_EMPTY_PATH, "a hidden folder");
    if (umount2(on_host("/").c_str(), MNT_DETACH) != 0) fail_errno("cannot set up the sandbox's files");
  }

 private:
  fs::path on_host(const fs::path& path) const {
    return fs::path(fmt::format("/proc/self/fd/{}", host_.get())) / path.relative_path();
  }

  // Inside a folder of the sandbox's own, the place to mount on must first be made.
  static void make_place(const fs::path& path, bool is_folder) {
    std::error_code error;
    if (fs::exists(fs::symlink_status(path, error))) return;
    fs::create_directories(is_folder ? path : path.parent_path(), error);
    if (!is_folder) mknod(path.c_str(), S_IFREG | 0600, 0);
  }

  void put_back(const fs::path& path, Access access, bool is_folder) {
    const Fd tree(open_tree(host_.get(), path.relative_path().c_str(),
                            OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_SYMLINK_NOFOLLOW));
    if (!tree && errno == ENOENT) return;  // It has just been removed.
    if (!tree) fail_errno("cannot bind {}", path.string());
    if (access != Access::writable) make_read_only(tree.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, path);
    make_place(path, is_folder);
    if (move_mount(tree.get(), "", AT_FDCWD, path.c_str(), MOVE_MOUNT_F_EMPTY_PATH) != 0)
      fail_errno("cannot mount over {}", path.string());
  }

  void mount_empty(const fs::path& path, bool is_writable) {
    struct stat status {};
    const mode_t mode = stat(on_host(path).c_str(), &status) == 0 ? status.st_mode & 0755 : 0700;
    make_place(path, true);
    if (mount("outgate", path.c_str(), "tmpfs", MS_NOSUID | MS_NODEV,
              fmt::format("mode={:o},size=1g", mode).c_str()) != 0)
      fail_errno("cannot mount over {}", path.string());
    if (!is_writable) to_seal_.emplace_back(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  }

  void add(const fs::path& path) {
    if (const auto found = view_.covers.find(path); found != view_.covers.end())
      return cover(path, found->second);
    const auto above = view_.covers.find(path.parent_path());
    const std::string name = path.filename();
    if (above != view_.covers.end() && (above->second.copies.contains(name) || above->second.withholds(name)))
      return;
    std::error_code error;
    const fs::file_status status = fs::symlink_status(on_host(path), error);
    const Access access = view_.rules.at(path);
    if (access == Access::scratch || (access == Access::hidden && fs::is_directory(status))) {
      mount_empty(path, access == Access::scratch);
    } else if (access != Access::hidden && fs::exists(status)) {
      put_back(path, access, fs::is_directory(status));
    }
  }

  void cover(const fs::path& folder, const FileView::Cover& cover) {
    mount_empty(folder, cover.is_writable);
    for (const auto& [name, text] : cover.copies) {
      struct stat status {};
      const mode_t mode = stat(on_host(folder / name).c_str(), &status) == 0 ? status.st_mode & 0777 : 0600;
      const Fd file(open((folder / name).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, mode));
      if (!file || !write_all(file.get(), text))
        fail_errno("cannot write {} in the sandbox", (folder / name).string());
    }
    const Access access = view_.access_at(folder);
    if (access > Access::read_only) return;
    std::error_code error;
    size_t count = 0;
    for (const fs::directory_entry& entry : fs::directory_iterator(on_host(folder), error)) {
      const std::string name = entry.path().filename();
      const fs::path path = folder / name;
      if (++count > kMaxEntries)
        fail("{} has more than {} entries, so the secrets in it cannot be hidden", folder.string(),
             kMaxEntries);
      if (cover.copies.contains(name) || cover.withholds(name) || view_.rules.contains(path) ||
          view_.covers.contains(path))
        continue;
      entry.is_symlink(error) ? fs::copy_symlink(entry.path(), path, error)
                              : put_back(path, access, entry.is_directory(error));
    }
  }

  const FileView& view_;
  Fd host_;
  std::vector<Fd> to_seal_;
};

}  // namespace

// A database and its journal must not be half the host's and half the sandbox's.
bool FileView::Cover::withholds(const std::string& name) const {
  return withheld.contains(name) ||
         (!login.empty() && (name.starts_with(login) || name.starts_with('.' + login))) ||
         (is_writable && contains(name, ".sqlite"));
}

Access FileView::access_at(const fs::path& path) const {
  for (fs::path above = path;; above = above.parent_path()) {
    if (const auto found = rules.find(above); found != rules.end()) return found->second;
    if (!above.has_relative_path()) return Access::writable;
  }
}

void FileView::add(const fs::path& path, Access access) {
  Access& own = rules.try_emplace(path, access).first->second;
  own = std::max(own, access);
}

void apply_view(const FileView& view, const fs::path& spare) {
  if (!view.is_empty()) Builder(view, spare).build();
}

}  // namespace outgate
