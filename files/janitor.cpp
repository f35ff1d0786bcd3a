#include "files/janitor.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "files/git_sweep.hpp"
#include "sandbox/leftovers.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

constexpr int kTimeToTidyMs = 300'000;
constexpr size_t kMaxNotes = 30;
constexpr size_t kMaxComparedSize = 256 * kMiB;

// By the clock that stamps files, which lags the other. What is stamped from now on has this time or a later
// one, and nothing from before has.
WallTime next_file_time() {
  const WallTime now = wall_now();
  for (int tries = 0; tries < 100; ++tries) {
    timespec time{};
    clock_gettime(CLOCK_REALTIME_COARSE, &time);
    if (WallTime::clock::from_time_t(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec) >= now) break;
    usleep(500);
  }
  return now;
}

bool is_mount(const fs::path& path) {
  struct statx status {};
  return statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, 0, &status) != 0 ||
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

bool is_unchanged(const FileView::Cover& cover, const fs::directory_entry& entry, const fs::path& target) {
  std::error_code error;
  if (entry.is_symlink(error))
    return fs::read_symlink(entry.path(), error) == fs::read_symlink(target, error);
  const auto copy = cover.copies.find(target.filename());
  return is_mount(entry.path()) ||
         (copy != cover.copies.end() && read_small_file(entry.path(), kMaxComparedSize) == copy->second);
}

bool is_as_at_start(const FileView::Cover& cover, const fs::path& target) {
  const auto copy = cover.copies.find(target.filename());
  return copy != cover.copies.end() ? read_small_file(target, kMaxComparedSize) == copy->second
                                    : inode_at(target) == 0;
}

// What the sandbox has done in a cover is done on the host too, where the sandbox could have done it there.
void bring_back(const FilePlan& plan, const fs::path& folder, const Fd& opened,
                std::vector<std::string>& notes) {
  const FileView::Cover& cover = plan.view.covers.at(folder);
  const auto is_writable = [&](const fs::path& path) {
    return plan.view.access_at(path) == FileView::Access::writable;
  };
  const fs::path own = fmt::format("/proc/self/fd/{}/", opened.get());
  std::vector<std::string> dropped;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(own, error)) {
    const std::string name = entry.path().filename();
    const fs::path target = folder / name;
    const bool is_folder = fs::is_directory(entry.symlink_status(error));
    if (cover.withholds(name) ||
        (is_folder && fs::is_empty(entry.path(), error) && name.ends_with(".lock")) ||
        fs::is_other(entry.symlink_status(error)) || is_unchanged(cover, entry, target))
      continue;
    if (!is_writable(target) && plan.scratch.contains(target)) continue;
    if (!is_writable(target) && (!is_under(folder, plan.project) ||
                                 plan.view.access_at(plan.project) != FileView::Access::writable)) {
      if (!is_folder || !fs::is_empty(entry.path(), error)) dropped.push_back(printable(name, 60));
      continue;
    }
    const bool takes_its_place = is_writable(target) && is_as_at_start(cover, target);
    const fs::path other = name_aside(target);
    fs::copy(entry.path(), other, fs::copy_options::recursive | fs::copy_options::copy_symlinks, error);
    if (!error && takes_its_place) fs::rename(other, target, error);
    const std::string shown = printable(target.string(), 400);
    if (error) {
      notes.push_back(fmt::format("cannot keep the sandbox's {}: {}", shown, error.message()));
    } else if (!takes_its_place) {
      notes.push_back(fmt::format("{} {}; the sandbox's is {}", shown,
                                  is_writable(target) ? "was also changed outside" : "is read-only",
                                  printable(other.filename().string())));
    }
  }
  for (const auto& [name, text] : cover.copies) {
    if (!cover.withholds(name) && inode_at(own / name) == 0 && is_writable(folder / name) &&
        is_as_at_start(cover, folder / name))
      fs::remove(folder / name, error);
  }
  dropped.resize(std::min(dropped.size(), kMaxNotes));
  if (!dropped.empty())
    notes.push_back(fmt::format("{} is read-only, so what the sandbox added there is dropped: {}",
                                printable(folder.string(), 400), join(dropped, ", ")));
}

void tidy(FilePlan& plan, const Fd& space, const std::map<fs::path, Fd>& covers, WallTime start) {
  std::vector<std::string> notes;
  const auto attempt = [&notes](const std::function<void()>& step) {
    try {
      step();
    } catch (const std::exception& error) {
      notes.push_back("warning: cannot tidy up after the sandbox: " + printable(error.what(), 400));
    }
  };
  attempt([&] {
    if (!end_processes_in(space)) fail("some of its processes would not end");
  });
  for (const auto& cover : covers) attempt([&] { bring_back(plan, cover.first, cover.second, notes); });
  for (const fs::path& path : plan.unwanted) {
    if (inode_at(path) != 0) set_aside(path, "it came while the sandbox ran, and is to be read-only", notes);
  }
  for (const auto& [path, inode] : plan.exposed) {
    if (const uint64_t now = inode_at(path); now == inode || now == 0) continue;
    if (plan.allows_nesting) {
      set_aside(path, "it was replaced while the sandbox ran, and is to be read-only", notes);
    } else {
      notes.push_back(printable(path.string(), 400) +
                      " was replaced outside, and the sandbox could write it from then on");
    }
  }
  attempt([&] { sweep_repositories(plan, start, notes); });
  plan.stubs.remove();
  if (const size_t count = notes.size(); count > kMaxNotes) {
    std::ranges::stable_partition(notes, [](const std::string& note) { return note.starts_with("warning"); });
    notes.resize(kMaxNotes);
    notes.push_back(fmt::format("and {} more", count - kMaxNotes));
  }
  if (std::ranges::any_of(notes, [](const std::string& note) { return contains(note, " is now "); }))
    notes.emplace_back("if you made that yourself, or have read it and trust it, rename it back");
  for (const std::string& note : notes) write_all(STDERR_FILENO, fmt::format("outgate: {}\n", note));
}

}  // namespace

Janitor::Janitor(FilePlan& plan, pid_t sandbox) {
  const Fd space = user_namespace_of(sandbox);
  // With this open, the sandbox's mounts outlast it.
  const Fd mounts(open(fmt::format("/proc/{}/ns/mnt", sandbox).c_str(), O_RDONLY | O_CLOEXEC));
  std::map<fs::path, Fd> covers;
  for (const auto& [folder, cover] : plan.view.covers) {
    if (!cover.is_writable) continue;
    covers[folder] = Fd(open(fmt::format("/proc/{}/root{}", sandbox, folder.string()).c_str(),
                             O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!covers[folder] || !mounts) fail_errno("cannot reach the sandbox's {}", folder.string());
  }
  const WallTime start = plan.git_roots.empty() ? wall_now() : next_file_time();
  helper_.emplace([&](const MessagePipe& pipe) {
    prctl(PR_SET_NAME, "outgate-janitor");
    setsid();
    std::vector<int> kept = plan.stubs.descriptors();
    kept.insert(kept.end(), {STDERR_FILENO, pipe.fd(), space.get(), mounts.get()});
    for (const auto& cover : covers) kept.push_back(cover.second.get());
    Helper::keep_only(std::move(kept));
    pipe.receive();
    tidy(plan, space, covers, start);
    pipe.send("done");
  });
  helper_->let_go();
}

void Janitor::finish() {
  if (!helper_->ask("tidy", kTimeToTidyMs))
    write_all(STDERR_FILENO,
              "outgate: warning: the sandbox's files were not tidied; check the project before you run git "
              "in it\n");
}

}  // namespace outgate
