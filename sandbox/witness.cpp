#include "sandbox/witness.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr std::string_view kWatch = "watch";
constexpr int kAnswerMs = 500;
constexpr int kLookEveryMs = 100;

// `pkill -f outgate` must reach Outgate alone, or it would look like a signal to the whole group.
void change_name() {
  prctl(PR_SET_NAME, "signal-witness");
  const size_t length = read_file_if_present("/proc/self/cmdline", 8 * kMiB).value_or("").size();
  if (length == 0) return;
  std::memset(program_invocation_name, 0, length);
  std::string_view("signal-witness").copy(program_invocation_name, length - 1);
}

bool is_stopped(pid_t pid) {
  const std::string status =
      read_file_if_present(fmt::format("/proc/{}/status", pid), 64 * kKiB).value_or("");
  return contains(status, "\nState:\tT") || contains(status, "\nState:\tt");
}

bool take_pending(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  const timespec no_wait{};
  return sigtimedwait(&set, nullptr, &no_wait) == signal;
}

void serve(const MessagePipe& pipe, pid_t outgate, pid_t command) {
  change_name();
  Helper::close_other_descriptors(pipe);
  for (bool watching = false; getppid() == outgate;) {
    const std::optional<MessagePipe::Message> message = pipe.receive(watching ? kLookEveryMs : -1);
    if (message) {
      watching = message->text == kWatch;
      if (!watching) pipe.send(take_pending(message->text.front()) ? "yes" : "no");
    } else if (!watching) {
      break;
    } else if (!is_stopped(command)) {
      watching = !is_stopped(outgate);
      if (!watching) kill(outgate, SIGCONT);
    }
  }
}

}  // namespace

Witness::Witness(pid_t command)
    : helper_([outgate = getpid(), command](const MessagePipe& pipe) { serve(pipe, outgate, command); }) {}

// Without an answer the signal is passed on: twice is better than never.
bool Witness::also_got(int signal) {
  const std::optional<MessagePipe::Message> answer =
      helper_.ask(std::string(1, static_cast<char>(signal)), kAnswerMs);
  return answer && answer->text == "yes";
}

void Witness::watch_over_stop() const { helper_.pipe().send(kWatch); }

}  // namespace outgate
