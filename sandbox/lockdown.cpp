#include "sandbox/setup.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "sandbox/call_filter.hpp"

namespace outgate {
namespace {

bool is_unix_socket(int fd) {
  int domain = 0;
  socklen_t size = sizeof domain;
  return getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && domain == AF_UNIX;
}

bool is_among(const struct stat& file, const std::vector<std::filesystem::path>& paths) {
  return std::ranges::any_of(paths, [&](const std::filesystem::path& path) {
    struct stat other {};
    return stat(path.c_str(), &other) == 0 && other.st_dev == file.st_dev && other.st_ino == file.st_ino;
  });
}

// Landlock can do this from Linux 6.12. Debian 12's headers are older.
void keep_signals_inside() {
  constexpr uint64_t kScopeSignal = 2;
  const std::array<uint64_t, 3> wanted = {0, 0, kScopeSignal};
  const Fd rules(static_cast<int>(syscall(SYS_landlock_create_ruleset, wanted.data(), sizeof wanted, 0)));
  if (rules && syscall(SYS_landlock_restrict_self, rules.get(), 0) != 0) fail_errno("cannot confine signals");
}

}  // namespace

void filter_system_calls(const MountPlan& plan) {
  CallFilter filter(SCMP_ACT_ALLOW, "the sandbox's");
  filter.set(SCMP_FLTATR_CTL_NNP, 0);  // Root inside may still use setuid programs.
  if (seccomp_arch_native() == SCMP_ARCH_X86_64) {
    filter.add_architecture(SCMP_ARCH_X86);
    filter.add_architecture(SCMP_ARCH_X32);
  } else if (seccomp_arch_native() == SCMP_ARCH_AARCH64) {
    filter.add_architecture(SCMP_ARCH_ARM);
  }
  filter.add(SCMP_ACT_ERRNO(EAFNOSUPPORT), SCMP_SYS(socket), {argument_is(0, AF_VSOCK)});
  filter.add(SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(io_uring_setup));
  filter.add(SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), {argument_is(1, TIOCSTI)});
  filter.add(SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), {argument_is(1, TIOCLINUX)});
  // What is no mount point in the caller's own namespace can be renamed or removed, with its mounts
  // elsewhere.
  if (plan.forbids_nesting) {
    for (const int call : {SCMP_SYS(umount), SCMP_SYS(umount2), SCMP_SYS(pivot_root), SCMP_SYS(open_tree)})
      filter.add(SCMP_ACT_ERRNO(EPERM), call);
  }
  if (plan.shields_others) {
    keep_signals_inside();
    filter.add(SCMP_ACT_ERRNO(EPERM), SCMP_SYS(prlimit64), {{0, SCMP_CMP_NE, 0, 0}, {2, SCMP_CMP_NE, 0, 0}});
  }
  filter.load();
}

void seal_inherited_descriptors(const MountPlan& plan) {
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const auto fd = static_cast<int>(parse_unsigned(entry.path().filename().string()).value());
    struct stat status {};
    if (fstat(fd, &status) != 0) continue;
    if (fd > STDERR_FILENO) {
      const bool is_plain = S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode) || isatty(fd) != 0;
      if (!is_plain || is_among(status, plan.pinned)) fcntl(fd, F_SETFD, FD_CLOEXEC);
    } else if (S_ISDIR(status.st_mode) || (S_ISSOCK(status.st_mode) && !is_unix_socket(fd))) {
      fail(
          "descriptor {} is a network socket or a folder, which would lead out of the sandbox; put a pipe "
          "between",
          fd);
    } else if (S_ISREG(status.st_mode) && is_among(status, plan.hidden)) {
      fail(
          "descriptor {} is a secret file or the audit log, and the command would get it; use another "
          "descriptor",
          fd);
    }
  }
}

void forbid_core_dumps() {
  // A limit of one byte also stops a dump to a pipe, which a limit of zero does not.
  rlimit limit{};
  getrlimit(RLIMIT_CORE, &limit);
  limit.rlim_cur = limit.rlim_max = std::min<rlim_t>(limit.rlim_max, 1);
  if (setrlimit(RLIMIT_CORE, &limit) != 0) fail_errno("cannot turn off core dumps");
}

}  // namespace outgate
