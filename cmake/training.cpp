// Linked only into the build that `./dev package` trains, which is never packaged. A session's process must
// live to write its counts, and be able to, so these stand in for the C library's and libseccomp's functions.
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <string>
#include <string_view>

#include "base/file.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming): the
// linker's names.
extern "C" {

void __gcov_dump();
[[noreturn]] void __real__exit(int status);
int __real_kill(pid_t pid, int number);

int __wrap_seccomp_load(void* /*filter*/) { return 0; }
int __wrap_setresuid(uid_t /*real*/, uid_t /*effective*/, uid_t /*saved*/) { return -1; }

void __wrap__exit(int status) {
  std::array<char, 16> name{};
  prctl(PR_GET_NAME, name.data());
  if (std::string_view(name.data()) == "outgate-session") __gcov_dump();
  __real__exit(status);
}

int __wrap_kill(pid_t pid, int number) {
  const std::string path = "/proc/" + std::to_string(pid) + "/comm";
  if (siginfo_t ended{};
      number == SIGKILL && outgate::read_file_if_present(path, outgate::kKiB) == "outgate-session\n")
    waitid(P_PID, static_cast<id_t>(pid), &ended, WEXITED | WNOWAIT);
  return __real_kill(pid, number);
}
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
