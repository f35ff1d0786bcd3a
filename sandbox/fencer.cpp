#include "sandbox/fencer.hpp"

#include <poll.h>
#include <unistd.h>
#include <csignal>

#include "base/error.hpp"
#include "sandbox/setup.hpp"

namespace outgate {
namespace {

constexpr std::string_view kReady = "ready";
constexpr std::string_view kReplaced = "replaced";
constexpr Duration kRaiseTime = std::chrono::seconds(30);

[[noreturn]] void raise_in(const Fd& network, const MessagePipe& answers, const std::string& guest) {
  try {
    if (!join_network(network.get()))
      fail_errno("cannot enter the namespace; run Outgate as its owner, or as root");
    require_no_way_out(guest);
    raise_fence({.is_attached = true, .guest = guest},
                [&](FenceSockets sockets) { answers.send(kReady, std::move(sockets).to_list()); });
  } catch (const std::exception& error) {
    answers.send(error.what());
  }
  _exit(0);
}

// False when Outgate has gone, and true when the twin has.
bool serve_beside(const MessagePipe& pipe, MessagePipe& twin) {
  for (;;) {
    std::array<pollfd, 2> waits{{{.fd = pipe.fd(), .events = POLLIN}, {.fd = twin.fd(), .events = POLLIN}}};
    if (poll(waits.data(), waits.size(), -1) < 0) continue;
    if (waits[0].revents == 0) return true;
    std::optional<MessagePipe::Message> request = pipe.receive();
    if (!request) return false;
    if (request->fds.size() == 2 && fork() == 0) {
      twin.close();
      raise_in(request->fds[0], MessagePipe(std::move(request->fds[1])), request->text.substr(1));
    }
  }
}

void serve(const MessagePipe& pipe) {
  Helper::close_other_descriptors(pipe);
  // It ends when the pipe does. Signals for the whole group are Outgate's to handle.
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGTERM}) signal(number, SIG_IGN);
  for (;;) {
    auto [mine, theirs] = MessagePipe::open();
    const pid_t twin = fork();
    (twin == 0 ? mine : theirs).close();
    if (twin == 0) {
      theirs.receive();  // Nothing is sent, so this waits for the other to die.
    } else {
      if (twin < 0) mine = MessagePipe();  // It goes on alone.
      if (!serve_beside(pipe, mine)) return;
    }
    if (!pipe.send(kReplaced)) return;
  }
}

}  // namespace

Fencer::Fencer() : helper_(serve) {}

Task<bool> Fencer::until_helper_dies() {
  for (bool has_news = false; !has_news;)
    has_news = co_await helper_.pipe().until_readable(std::chrono::hours(1));
  co_return helper_.pipe().receive(0).has_value();
}

Task<FenceSockets> Fencer::raise(const Target& target, std::string guest) {
  if (target.is_outgates_own())
    fail(
        "that is Outgate's own network namespace. If you gave a pid, its sandbox has none of its own, or it "
        "is now another process's");
  auto [mine, theirs] = MessagePipe::open();
  const std::array fds = {duplicate(target.network().get()), duplicate(theirs.fd())};
  if (!helper_.pipe().send('+' + guest, fds)) fail_errno("cannot reach the helper that raises fences");
  theirs.close();
  co_await mine.until_readable(kRaiseTime);
  std::optional<MessagePipe::Message> answer = mine.receive(0);
  if (!answer) fail("the fence's set-up ended without a word");
  if (answer->text != kReady) fail("{}", answer->text);
  co_return FenceSockets::from_list(std::move(answer->fds));
}

}  // namespace outgate
