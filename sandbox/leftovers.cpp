#include "sandbox/leftovers.hpp"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxRounds = 500;
constexpr useconds_t kBetweenRounds = 2000;

ino_t inode_of(const Fd& file) {
  struct stat status {};
  return fstat(file.get(), &status) == 0 ? status.st_ino : 0;
}

// A process whose first thread has ended looks dead, and may have others.
bool is_dead(const fs::path& process) {
  const std::string status = read_small_file(process / "status", 64 * kKiB).value_or("");
  return contains(status, "\nState:\tZ") && contains(status, "\nThreads:\t1\n");
}

bool is_inside(const fs::path& process, ino_t wanted) {
  for (Fd space(open((process / "ns/user").c_str(), O_RDONLY | O_CLOEXEC)); space;
       space = Fd(ioctl(space.get(), NS_GET_PARENT))) {
    if (inode_of(space) == wanted) return true;
  }
  return false;
}

}  // namespace

Fd user_namespace_of(pid_t pid) {
  Fd space(open(fmt::format("/proc/{}/ns/user", pid).c_str(), O_RDONLY | O_CLOEXEC));
  if (!space) fail_errno("cannot find the sandbox's namespace");
  return space;
}

bool end_processes_in(const Fd& user_namespace) {
  const ino_t wanted = inode_of(user_namespace);
  for (int round = 0; round < kMaxRounds; ++round) {
    bool has_any = false;
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator("/proc", error)) {
      const std::optional<uint64_t> pid = parse_unsigned(entry.path().filename().string());
      if (!pid || !is_inside(entry.path(), wanted) || is_dead(entry.path())) continue;
      kill(static_cast<pid_t>(*pid), SIGKILL);
      has_any = true;
    }
    if (!has_any) return true;
    usleep(kBetweenRounds);
  }
  return false;
}

}  // namespace outgate
