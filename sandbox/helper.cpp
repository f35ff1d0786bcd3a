#include "sandbox/helper.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"

namespace outgate {

Helper::Helper(const std::function<void(const MessagePipe&)>& work) {
  auto [mine, theirs] = MessagePipe::open();
  pid_ = fork();
  if (pid_ < 0) fail_errno("cannot start a process");
  if (pid_ == 0) {
    mine.close();
    try {
      work(theirs);
    } catch (const std::exception&) {
      _exit(1);  // It must not unwind into its copy of Outgate.
    }
    _exit(0);
  }
  pipe_ = std::move(mine);
}

Helper::~Helper() {
  // One that has become another user may be out of reach, and ends with its pipe.
  if (!is_let_go_ && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
}

std::optional<MessagePipe::Message> Helper::ask(std::string_view question, int timeout_ms) {
  pipe_.send(question);
  std::optional<MessagePipe::Message> answer = pipe_.receive(timeout_ms);
  if (!answer) pipe_.close();
  return answer;
}

void Helper::close_other_descriptors(const MessagePipe& pipe, Stdio stdio) {
  keep_only(stdio == Stdio::kept ? std::vector{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, pipe.fd()}
                                 : std::vector{pipe.fd()});
}

void Helper::keep_only(std::vector<int> descriptors) {
  std::ranges::sort(descriptors);
  unsigned next = 0;
  for (const int fd : descriptors) {
    if (std::cmp_less(next, fd)) close_range(next, static_cast<unsigned>(fd) - 1, 0);
    next = static_cast<unsigned>(fd + 1);
  }
  close_range(next, ~0U, 0);
}

}  // namespace outgate
