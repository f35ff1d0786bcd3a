#include "sandbox/supervisor.hpp"

#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.hpp"
#include "net/socket.hpp"

namespace outgate {
namespace {

void suffer(int signal) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  ::signal(signal, SIG_DFL);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &one, nullptr);
  sigprocmask(SIG_BLOCK, &one, nullptr);
}

void pass_on(const signalfd_siginfo& info, pid_t command, Witness& witness) {
  const auto signal = static_cast<int>(info.ssi_signo);
  const auto sender = static_cast<pid_t>(info.ssi_pid);
  const bool command_has_it = witness.also_got(signal) && getpgid(command) == getpgrp();
  // Outgate's own SIGPIPE or SIGXFSZ is not for the command, and neither is what the command sends its
  // parent.
  if (!command_has_it && sender != getpid() && sender != witness.pid() && sender != command)
    kill(command, signal);
}

}  // namespace

sigset_t supervised_signals() {
  sigset_t set;
  sigfillset(&set);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) sigdelset(&set, signal);
  return set;
}

Task<int> supervise(pid_t command, Witness& witness) {
  const sigset_t set = supervised_signals();
  Fd fd(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!fd) fail_errno("cannot watch for signals");
  Inbox signals(std::move(fd));
  for (;;) {
    signalfd_siginfo info{};
    if (read(signals.fd(), &info, sizeof info) != sizeof info) {
      co_await signals.wait();
    } else if (info.ssi_signo != SIGCHLD) {
      pass_on(info, command, witness);
      co_await Loop::current().end_of_turn().wait();
    } else if (int status = 0; waitpid(command, &status, WNOHANG | WUNTRACED) == command) {
      if (!WIFSTOPPED(status)) co_return status;
      witness.watch_over_stop();
      suffer(WSTOPSIG(status));
    }
  }
}

int mirror_status(int status) {
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  suffer(WTERMSIG(status));
  return 128 + WTERMSIG(status);
}

}  // namespace outgate
