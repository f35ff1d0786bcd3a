#include "files/stubs.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <ranges>

#include "base/paths.hpp"

namespace outgate {

namespace {

namespace fs = std::filesystem;

// So that the last session to use a folder removes it, whichever made it.
constexpr const char* kMark = "user.outgate.stub";

bool is_marked(const fs::path& path) { return lgetxattr(path.c_str(), kMark, nullptr, 0) >= 0; }

}  // namespace

// False if another session has just removed it.
bool Stubs::hold(const fs::path& path, bool is_own) {
  Fd lock(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  for (int tries = 0;
       tries < 100 && lock && flock(lock.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++tries)
    usleep(1000);
  if (struct stat status{}; !lock || fstat(lock.get(), &status) != 0 || status.st_nlink == 0) return false;
  stubs_.push_back({path, std::move(lock), is_own});
  return true;
}

bool Stubs::add_folder(const fs::path& path) {
  if (std::ranges::count(stubs_, path, &Stub::path) > 0) return true;
  for (int tries = 0; tries < 3; ++tries) {
    const fs::path above = path.parent_path();
    if (std::error_code error; path.has_relative_path() && (!fs::exists(above, error) || is_marked(above)))
      add_folder(above);
    const bool is_made = mkdir(path.c_str(), 0700) == 0;
    if (is_made) setxattr(path.c_str(), kMark, "", 0, 0);
    if (hold(path, is_made || is_marked(path))) return true;
  }
  return false;
}

// It is linked into place whole: git stops at an empty `commondir`.
bool Stubs::add_file(const fs::path& path, std::string_view text) {
  for (int tries = 0; tries < 3; ++tries) {
    std::string name = path.string() + ".XXXXXX";
    if (const Fd file(mkostemp(name.data(), O_CLOEXEC)); file) {
      std::error_code error;
      if (write_all(file.get(), text) && fchmod(file.get(), 0644) == 0)
        fs::create_hard_link(name, path, error);
      unlink(name.c_str());
    }
    if (hold(path, read_small_file(path, text.size()) == text)) return true;
  }
  return false;
}

std::vector<int> Stubs::descriptors() const {
  std::vector<int> all(stubs_.size());
  std::ranges::transform(stubs_, all.begin(), [](const Stub& stub) { return stub.lock.get(); });
  return all;
}

void Stubs::remove() {
  for (const Stub& stub : std::views::reverse(stubs_)) {
    flock(stub.lock.get(), LOCK_UN);
    if (!stub.is_own || flock(stub.lock.get(), LOCK_EX | LOCK_NB) != 0) continue;
    if (std::error_code error; !fs::remove(stub.path, error)) fremovexattr(stub.lock.get(), kMark);
  }
  stubs_.clear();
}

}  // namespace outgate
