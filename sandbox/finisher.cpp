#include "sandbox/finisher.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"
#include "base/text.hpp"
#include "sandbox/helper.hpp"

namespace outgate {
namespace {

constexpr const char* kOwnBinary = "/proc/self/exe";
constexpr int kFinishMs = 30'000;

// Empty if the sandbox cannot see it. It is run by this name: /proc/self/exe leads to the host's mount,
// through which the command could then write it.
std::string binary_in_sight() {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::read_symlink(kOwnBinary, error);
  return std::filesystem::equivalent(path, kOwnBinary, error) ? path.string() : "";
}

// Every signal is blocked here, as in the process that it comes from.
[[noreturn]] void await_opening(pid_t parent, const std::vector<int>& files, const std::string& binary,
                                char* const* words, char* const* environment) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, words[0]);
  Helper::keep_only(files);
  sigset_t opened;
  sigemptyset(&opened);
  sigaddset(&opened, SIGIO);
  if (int number = 0; getppid() == parent && sigwait(&opened, &number) == 0) {
    for (const int fd : files) fcntl(fd, F_SETFD, 0);
    execve(binary.c_str(), words, environment);
  }
  _exit(1);
}

}  // namespace

Finisher::Finisher(const MountPlan::Scratch& scratch)
    : binary_(binary_in_sight()), words_(scratch.finishing_words) {
  bool can_wait = !binary_.empty();
  for (const MountPlan::File& file : scratch.files) {
    const Fd& fd = files_.emplace_back(open((scratch.folder / file.name).c_str(), O_RDWR | O_CLOEXEC));
    if (!fd) {  // The folder is hidden.
      files_.clear();
      return;
    }
    can_wait = can_wait && fcntl(fd.get(), F_SETLEASE, F_WRLCK) == 0;
    words_.push_back(std::to_string(fd.get()));
  }
  if (can_wait) return;
  files_.clear();
  // Apart from this process, whose settings the command inherits. Its end of the pipe closes when it is done.
  Helper([&scratch](const MessagePipe& /*pipe*/) { scratch.finish(); }).pipe().receive(kFinishMs);
}

pid_t Finisher::start(std::vector<std::string> environment) {
  if (files_.empty()) return 0;
  std::vector<int> files;
  std::ranges::transform(files_, std::back_inserter(files), &Fd::get);
  const std::vector<char*> words = pointers_to(words_), variables = pointers_to(environment);
  const pid_t parent = getppid();
  // Until it runs the binary, its memory is a copy of Outgate's. And the command must have no child to begin
  // with.
  prctl(PR_SET_DUMPABLE, 0);
  const auto child = static_cast<pid_t>(syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0));
  if (child == 0) await_opening(parent, files, binary_, words.data(), variables.data());
  prctl(PR_SET_DUMPABLE, 1);
  if (child < 0) fail_errno("cannot start a process");
  for (const Fd& file : std::exchange(files_, {})) fcntl(file.get(), F_SETOWN, child);
  return child;
}

}  // namespace outgate
