#include "identity/login_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr Duration kLongestWait = 40s;
// A folder that serves as a lock is touched while it is held, and one that is not has been abandoned.
constexpr Duration kTouchEvery = 2s;
constexpr auto kAbandonedAfter = 30s;
constexpr size_t kRoomForNewTokens = 32 * kKiB;

}  // namespace

LoginLock::LoginLock(const RenewalSpec& spec) : spec_(spec.login) {
  const fs::path given = LoginFile::path_of(spec);
  std::error_code error;
  folder_ = given.parent_path();
  path_ = fs::weakly_canonical(given, error);
}

LoginLock::~LoginLock() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
  if (has_folder_) rmdir((folder_ / spec_.lock_folder).c_str());
}

bool LoginLock::try_folder() {
  const fs::path lock = folder_ / spec_.lock_folder;
  has_folder_ = mkdir(lock.c_str(), 0777) == 0;
  if (!has_folder_ && errno != EEXIST) fail_errno("cannot lock {}", lock.string());
  struct stat status {};
  if (!has_folder_ && stat(lock.c_str(), &status) == 0 &&
      wall_now() - WallTime::clock::from_time_t(status.st_mtime) > kAbandonedAfter)
    rmdir(lock.c_str());
  return has_folder_;
}

bool LoginLock::try_all() {
  file_ = Fd(open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file_) fail_errno("cannot open {} ({})", path_.string(), spec_.how_to_log_in);
  // Whoever held it may have put a new file in its place.
  struct stat held {
  }, named{};
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 || fstat(file_.get(), &held) != 0 ||
      stat(path_.c_str(), &named) != 0 || held.st_ino != named.st_ino)
    return false;
  if (!spec_.lock_file.empty()) {
    const fs::path lock = folder_ / spec_.lock_file;
    lock_file_ = Fd(open(lock.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (!lock_file_) fail_errno("cannot lock {}", lock.string());
    if (flock(lock_file_.get(), LOCK_EX | LOCK_NB) != 0) return false;
  }
  return spec_.lock_folder.empty() || try_folder();
}

Task<> LoginLock::acquire() {
  const Instant limit = steady_now() + kLongestWait;
  while (!try_all()) {
    file_.close();
    lock_file_.close();
    if (steady_now() > limit) fail("another program has been renewing {} for too long", path_.string());
    co_await sleep_for(50ms);
  }
  if (has_folder_) touching_.emplace(show_life());
}

Task<> LoginLock::show_life() const {
  for (;;) {
    co_await sleep_for(kTouchEvery);
    utimensat(AT_FDCWD, (folder_ / spec_.lock_folder).c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
  }
}

void LoginLock::reserve() {
  std::string name = path_.string() + ".XXXXXX";
  next_ = Fd(mkostemp(name.data(), O_CLOEXEC));
  if (next_) temporary_ = name;
  struct stat old {};
  if (!next_ || fstat(file_.get(), &old) != 0 ||
      !write_all(next_.get(), std::string(static_cast<size_t>(old.st_size) + kRoomForNewTokens, ' ')) ||
      (old.st_uid != geteuid() && fchown(next_.get(), old.st_uid, old.st_gid) != 0))
    fail_errno("cannot write beside {}, so new tokens could not be saved", path_.string());
}

void LoginLock::replace(const Secret& text) {
  const int fd = next_.get();
  if (lseek(fd, 0, SEEK_SET) != 0 || !write_all(fd, text.expose()) ||
      ftruncate(fd, static_cast<off_t>(text.expose().size())) != 0 || fsync(fd) != 0)
    fail_errno("cannot save the new tokens in {} ({})", path_.string(), spec_.how_to_log_in);
  const std::string saved = std::exchange(temporary_, "");
  if (rename(saved.c_str(), path_.c_str()) != 0)
    fail_errno("the new login is in {}; move it to {}, which Outgate could not", saved, path_.string());
  fsync(Fd(open(path_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).get());
}

}  // namespace outgate
