#include "identity/command.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

// The command keeps Outgate's stderr and terminal, so that it can ask for a passphrase. Stdin is the
// sandbox's.
pid_t spawn(std::vector<std::string> words, std::vector<std::string> environment, int output, Asking asking) {
  const std::vector<char*> arguments = pointers_to(words);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  if (asking == Asking::unattended || isatty(STDIN_FILENO) == 0)
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // Outgate may have its own signals blocked by now.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  errno = posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments.data(),
                       environment.empty() ? environ : pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (errno != 0) fail_errno("cannot run `{}`", words[0]);
  return pid;
}

// The new process calls `on_start` itself, so that it is known even if Outgate is killed at that moment.
pid_t spawn_announced(std::vector<std::string> words, const CommandRoom& room, int output) {
  std::vector<std::string> environment = room.environment;
  const std::vector<char*> arguments = pointers_to(words), variables = pointers_to(environment);
  const Fd nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const pid_t pid = fork();
  if (pid < 0) fail_errno("cannot run `{}`", words[0]);
  if (pid > 0) return pid;
  room.on_start(getpid());
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  if (dup2(output, STDOUT_FILENO) >= 0 && dup2(nothing.get(), STDIN_FILENO) >= 0)
    execvpe(arguments[0], arguments.data(), environment.empty() ? environ : variables.data());
  _exit(127);
}

}  // namespace

std::string run_command(const std::vector<std::string>& words, Asking asking, const CommandRoom& room) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("cannot run `{}`", words[0]);
  const Fd reading(ends[0]);
  const pid_t pid = room.on_start ? spawn_announced(words, room, Fd(ends[1]).get())
                                  : spawn(words, room.environment, Fd(ends[1]).get(), asking);
  fcntl(reading.get(), F_SETFL, O_NONBLOCK);

  // The command's exit ends the output, not the pipe's end: an agent that it started may keep the pipe open.
  const Instant deadline = steady_now() + room.time;
  std::string output(room.output + 1, '\0');
  size_t size = 0;
  int status = 0;
  for (bool exited = false; !exited;) {
    exited = waitpid(pid, &status, WNOHANG) != 0;
    const ssize_t got = read(reading.get(), &output[size], output.size() - size);
    size += static_cast<size_t>(std::max<ssize_t>(got, 0));
    if (size > room.output || (!exited && steady_now() > deadline)) {
      if (!exited && kill(pid, SIGKILL) == 0) waitpid(pid, &status, 0);
      if (size > room.output) fail("`{}` printed more than {} KiB", words[0], room.output / kKiB);
      fail("`{}` did not finish within {} seconds", words[0], room.time.count());
    }
    pollfd wait{.fd = got == 0 ? -1 : reading.get(), .events = POLLIN};
    if (!exited) poll(&wait, 1, got == 0 ? 1 : 50);
  }
  if (!WIFEXITED(status)) fail("`{}` was killed by signal {}", words[0], WTERMSIG(status));
  if (WEXITSTATUS(status) != 0) fail("`{}` failed with exit status {}", words[0], WEXITSTATUS(status));
  output.resize(size);
  return output;
}

bool is_on_path(std::string_view program) {
  const std::string path = environment_value("PATH");
  return std::ranges::any_of(split_words(path, ":"), [&](std::string_view folder) {
    return access(fmt::format("{}/{}", folder, program).c_str(), X_OK) == 0;
  });
}

}  // namespace outgate
