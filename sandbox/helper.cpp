#include "sandbox/helper.hpp"

#include <sys/wait.h>
#include <unistd.h>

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
  if (kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
}

std::optional<MessagePipe::Message> Helper::ask(std::string_view question, int timeout_ms) {
  pipe_.send(question);
  std::optional<MessagePipe::Message> answer = pipe_.receive(timeout_ms);
  if (!answer) pipe_.close();
  return answer;
}

void Helper::close_other_descriptors(const MessagePipe& pipe, Stdio stdio) {
  const auto fd = static_cast<unsigned>(pipe.fd());
  close_range(stdio == Stdio::kept ? STDERR_FILENO + 1 : 0, fd - 1, 0);
  close_range(fd + 1, ~0U, 0);
}

}  // namespace outgate
