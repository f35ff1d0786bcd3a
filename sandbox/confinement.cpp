#include "sandbox/confinement.hpp"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <string>

#include "base/text.hpp"
#include "sandbox/call_filter.hpp"

namespace outgate {
namespace {

// A name that this machine's processor lacks is passed over.
constexpr std::string_view kAlways =
    "read readv pread64 write writev lseek close fcntl flock ftruncate fstat newfstatat stat lstat statx "
    "fstatfs "
    "access faccessat faccessat2 readlink readlinkat getcwd getdents64 rmdir "
    "accept4 bind connect listen shutdown socketpair getsockname getpeername getsockopt setsockopt "
    "recvfrom recvmsg sendto sendmsg "
    "epoll_create1 epoll_ctl epoll_wait epoll_pwait poll ppoll eventfd2 signalfd4 pidfd_open "
    "timerfd_create timerfd_settime "
    "brk munmap mremap madvise futex rseq set_robust_list sched_yield sched_getaffinity "
    "clock_gettime clock_nanosleep gettimeofday time getrandom uname sysinfo prlimit64 "
    "getpid gettid getppid getpgid getpgrp getuid geteuid getgid getegid "
    "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall kill tgkill wait4 exit exit_group";
constexpr std::string_view kToWriteFiles = "open openat mkdir mkdirat chmod fchmod fchmodat unlink unlinkat";
constexpr uint32_t kGetTerminal2 = 0x802c542a;  // TCGETS2, whose header clashes with the C library's.

#ifdef OUTGATE_SANITIZED
// So that the tests find a call that is missing from the lists. Those of the tests' own tools are added.
constexpr uint32_t kOtherwise = SCMP_ACT_KILL_PROCESS;
constexpr std::string_view kForTools = "clone ptrace prctl getdents getrlimit nanosleep pipe2 unlink";
#else
constexpr uint32_t kOtherwise = SCMP_ACT_ERRNO(ENOSYS);  // A newer library then tries the older way.
constexpr std::string_view kForTools;
#endif

scmp_arg_cmp argument_lacks(unsigned index, uint32_t flags) { return {index, SCMP_CMP_MASKED_EQ, flags, 0}; }

}  // namespace

void confine_process(Files files) {
  CallFilter filter(kOtherwise, "Outgate's own");
  filter.set(SCMP_FLTATR_CTL_TSYNC, 1);
  for (const std::string_view names : {kAlways, kForTools, files == Files::writable ? kToWriteFiles : ""}) {
    for (const std::string_view name : split_words(names, " ")) {
      if (const int call = seccomp_syscall_resolve_name(std::string(name).c_str()); call >= 0)
        filter.add(SCMP_ACT_ALLOW, call);
    }
  }
  const auto allow = [&filter](int call, scmp_arg_cmp when) { filter.add(SCMP_ACT_ALLOW, call, {when}); };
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
  for (const uint32_t family : {AF_INET, AF_INET6, AF_UNIX}) allow(SCMP_SYS(socket), argument_is(0, family));
  for (const uint32_t request : std::initializer_list<uint32_t>{TCGETS, kGetTerminal2, FIONREAD, FIONBIO,
                                                                SIOCGIFINDEX, SIOCGIFNAME, NS_GET_NSTYPE})
    allow(SCMP_SYS(ioctl), argument_is(1, request));
  filter.load();
}

}  // namespace outgate
