#include "sandbox/forking_helper.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.hpp"

namespace outgate {
namespace {

using Work = std::function<void(MessagePipe::Message)>;

constexpr std::string_view kReady = "ready";
constexpr int kStartTimeMs = 60'000;

// False when Outgate has gone, and true when the twin has.
bool serve_beside(const MessagePipe& pipe, MessagePipe& twin, const Work& work) {
  for (;;) {
    std::array<pollfd, 2> waits{{{.fd = pipe.fd(), .events = POLLIN}, {.fd = twin.fd(), .events = POLLIN}}};
    if (poll(waits.data(), waits.size(), -1) < 0) continue;
    if (waits[0].revents == 0) return true;
    std::optional<MessagePipe::Message> request = pipe.receive();
    if (!request) return false;
    if (fork() != 0) continue;
    twin.close();
    close(pipe.fd());
    work(std::move(*request));
    _exit(0);
  }
}

void serve(const char* name, const MessagePipe& pipe, const std::function<void()>& prepare,
           const Work& work) {
  prctl(PR_SET_NAME, name);
  Helper::close_other_descriptors(pipe, Helper::Stdio::kept);
  const int nothing = open("/dev/null", O_RDWR);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) dup2(nothing, fd);
  close(nothing);
  // It ends when the pipe does. Signals for the whole group are Outgate's to handle.
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGPIPE, SIGUSR2, SIGXFSZ})
    signal(number, SIG_IGN);
  try {
    if (prepare) prepare();
  } catch (const Error& error) {
    pipe.send(error.what());
    return;
  }
  while (pipe.send(kReady)) {
    auto [mine, theirs] = MessagePipe::open();
    const pid_t twin = fork();
    (twin == 0 ? mine : theirs).close();
    if (twin == 0) {
      theirs.receive();  // Nothing is sent, so this waits for the other to die.
    } else {
      if (twin < 0) mine.close();  // It goes on alone.
      if (!serve_beside(pipe, mine, work)) return;
    }
  }
}

}  // namespace

ForkingHelper::ForkingHelper(const char* name, const std::function<void()>& prepare, const Work& work)
    : helper_([&](const MessagePipe& pipe) { serve(name, pipe, prepare, work); }) {
  const std::optional<MessagePipe::Message> answer = helper_.pipe().receive(kStartTimeMs);
  if (!answer) fail("a helper ended without a word");
  if (answer->text != kReady) fail("{}", answer->text);
}

Task<bool> ForkingHelper::until_it_dies() {
  for (bool has_news = false; !has_news;)
    has_news = co_await helper_.pipe().until_readable(std::chrono::hours(1));
  co_return helper_.pipe().receive(0).has_value();
}

}  // namespace outgate
