#include "sandbox/confinement.hpp"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/nsfs.h>
#include <pwd.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <array>
#include <string>

#include "base/text.hpp"
#include "sandbox/call_filter.hpp"

namespace outgate {
namespace {

// A name that this machine's processor lacks is passed over.
constexpr std::string_view kAlways =
    "read readv pread64 write writev lseek flock ftruncate fdatasync close fcntl fstat newfstatat statx "
    "memfd_create "
    "accept4 bind connect listen shutdown getsockname getpeername getsockopt setsockopt "
    "recvfrom recvmsg sendto sendmsg pipe2 splice "
    "epoll_create1 epoll_ctl epoll_wait epoll_pwait poll ppoll eventfd2 timerfd_create timerfd_settime "
    "brk munmap mremap madvise futex rseq set_robust_list sched_yield sched_getaffinity "
    "clock_gettime clock_nanosleep gettimeofday time getrandom uname sysinfo "
    "getpid gettid getppid getpgid getpgrp getuid geteuid getgid getegid "
    "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall exit exit_group";
constexpr std::string_view kToSupervise =
    "stat lstat fstatfs access faccessat faccessat2 readlink readlinkat getcwd getdents64 "
    "rmdir "
    "socketpair signalfd4 pidfd_open pidfd_send_signal kill tgkill wait4";
constexpr std::string_view kToWriteFiles =
    "open openat mkdir mkdirat chmod fchmod fchmodat fchown fsync utimensat unlink unlinkat rename renameat "
    "renameat2";
// Libraries look for their settings, and do without.
constexpr std::string_view kToFindFiles =
    "open openat stat lstat access faccessat faccessat2 readlink readlinkat";
constexpr uint32_t kGetTerminal2 = 0x802c542a;  // TCGETS2, whose header clashes with the C library's.

#ifdef OUTGATE_SANITIZED
// So that the tests find a call that is missing from the lists. Those of the tests' own tools are added.
constexpr uint32_t kOtherwise = SCMP_ACT_KILL_PROCESS;
constexpr std::string_view kForTools = "clone ptrace prctl getdents getrlimit nanosleep unlink";
#else
constexpr uint32_t kOtherwise = SCMP_ACT_ERRNO(ENOSYS);  // A newer library then tries the older way.
constexpr std::string_view kForTools;
#endif

scmp_arg_cmp argument_lacks(unsigned index, uint32_t flags) { return {index, SCMP_CMP_MASKED_EQ, flags, 0}; }

}  // namespace

void confine_process(Files files) {
  CallFilter filter(kOtherwise, "Outgate's own");
  filter.set(SCMP_FLTATR_CTL_TSYNC, 1);
  const auto add = [&filter](uint32_t action, std::string_view names) {
    for (const std::string_view name : split_words(names, " ")) {
      if (const int call = seccomp_syscall_resolve_name(std::string(name).c_str()); call >= 0)
        filter.add(action, call);
    }
  };
  const auto allow = [&filter](int call, scmp_arg_cmp when) { filter.add(SCMP_ACT_ALLOW, call, {when}); };
  add(SCMP_ACT_ALLOW, kAlways);
  add(SCMP_ACT_ALLOW, kForTools);
  if (files == Files::none) {
    add(SCMP_ACT_ERRNO(ENOENT), kToFindFiles);
    allow(SCMP_SYS(pidfd_open), argument_is(0, static_cast<uint32_t>(getpid())));
  } else {
    add(SCMP_ACT_ALLOW, kToSupervise);
    allow(SCMP_SYS(socket), argument_is(0, AF_UNIX));
  }
  if (files == Files::writable) add(SCMP_ACT_ALLOW, kToWriteFiles);
  allow(SCMP_SYS(prlimit64), argument_is(0, 0));
  if (files == Files::read_only) {
    allow(SCMP_SYS(openat), argument_lacks(2, O_ACCMODE | O_CREAT | O_TRUNC));
    allow(SCMP_SYS(open), argument_lacks(1, O_ACCMODE | O_CREAT | O_TRUNC));
    allow(SCMP_SYS(unlinkat), argument_is(2, AT_REMOVEDIR));
  }
  allow(SCMP_SYS(mmap), argument_lacks(2, PROT_EXEC));
  allow(SCMP_SYS(mprotect), argument_lacks(2, PROT_EXEC));
  // Threads, but no processes. The flags of clone3() cannot be seen, so the C library is sent to clone().
  allow(SCMP_SYS(clone), {0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD});
  if (kOtherwise != SCMP_ACT_ERRNO(ENOSYS)) filter.add(SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3));
  for (const uint32_t family : {AF_INET, AF_INET6}) allow(SCMP_SYS(socket), argument_is(0, family));
  for (const uint32_t request : std::initializer_list<uint32_t>{TCGETS, kGetTerminal2, FIONREAD, FIONBIO,
                                                                SIOCGIFINDEX, SIOCGIFNAME, NS_GET_NSTYPE})
    allow(SCMP_SYS(ioctl), argument_is(1, request));
  filter.load();
}

bool drop_privileges(const std::optional<std::string>& user) {
  const passwd* found = user || geteuid() == 0 ? getpwnam(user.value_or("outgate").c_str()) : nullptr;
  if (found == nullptr && user) fail("--user: there is no user `{}`", *user);
  if (found == nullptr && geteuid() == 0) found = getpwnam("nobody");
  if (found != nullptr && found->pw_uid != geteuid()) {
    const bool changed = setgroups(0, nullptr) == 0 &&
                         setresgid(found->pw_gid, found->pw_gid, found->pw_gid) == 0 &&
                         setresuid(found->pw_uid, found->pw_uid, found->pw_uid) == 0;
    if (!changed && user) fail_errno("--user: cannot become `{}`", *user);
  }
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  if (syscall(SYS_capset, &header, none.data()) != 0) fail_errno("cannot give up capabilities");
  prctl(PR_SET_DUMPABLE, 0);  // A change of user sets it afresh.
  return geteuid() != 0;
}

}  // namespace outgate
