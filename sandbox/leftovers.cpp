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

constexpr int kMaxChases = 100;

uint64_t newest_pid() {
  const std::string text(trim(read_small_file("/proc/loadavg", kKiB).value_or("")));
  return parse_unsigned(text.substr(text.rfind(' ') + 1)).value_or(0);
}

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

// A process that forks and exits again and again is seldom in a listing. So a round counts only if the
// machine has started no process meanwhile, and the newest are looked for by number.
bool end_processes_in(const Fd& user_namespace) {
  const ino_t wanted = inode_of(user_namespace);
  int last_seen = -kMaxRounds;
  for (int round = 0; round < kMaxRounds; ++round) {
    const auto end = [&](uint64_t pid) {
      const fs::path process = fmt::format("/proc/{}", pid);
      if (!is_inside(process, wanted)) return;
      if (!is_dead(process)) last_seen = round;
      kill(static_cast<pid_t>(pid), SIGKILL);
    };
    const uint64_t before = newest_pid();
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator("/proc", error)) {
      if (const std::optional<uint64_t> pid = parse_unsigned(entry.path().filename().string())) end(*pid);
    }
    uint64_t newest = newest_pid();
    if (last_seen != round && newest == before) return true;
    for (int tries = 0; tries < kMaxChases; ++tries) {
      end(newest);
      const uint64_t next = newest_pid();
      if (std::exchange(newest, next) == next) break;
    }
    usleep(kBetweenRounds);
  }
  return last_seen < kMaxRounds / 2;
}

}  // namespace outgate
