#include "service/daemon_link.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.hpp"
#include "net/unix_socket.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;

// A supervisor that has died closes the channel. One that is silent has been stopped, as by Ctrl-Z.
constexpr Duration kAnswerTime = std::chrono::days(20);
// A restart that is quicker than this only delays traffic.
constexpr Duration kRestartTime = 3s;

// Of a listening socket, this is the user who made it.
std::optional<uid_t> user_at(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? std::optional(peer.uid)
                                                                        : std::nullopt;
}

}  // namespace

void DaemonLink::connect(Fd commands, Fd clerk) {
  if (commands_) commands_->shut();
  commands_ = std::make_shared<Channel>(std::move(commands));
  clerk_.emplace(std::move(clerk));
  Envelope hello{"hello"};
  hello.fds.emplace_back(static_cast<int>(syscall(SYS_pidfd_open, getpid(), 0)));
  commands_->send(std::move(hello));
  left_.reset();
  changed_.notify();
}

Task<> DaemonLink::until_abandoned() {
  for (;;) {
    while (!left_) co_await changed_.wait();
    if (struct stat status{}; fstat(door_file_.get(), &status) == 0 && status.st_nlink == 0) co_return;
    co_await sleep_for(250ms);
  }
}

void DaemonLink::outlive_daemon(Fd door, Fd door_file) {
  door_file_ = std::move(door_file);
  doorman_.reset();
  door_.emplace(std::move(door));
  doorman_.emplace(watch_door());
}

void DaemonLink::note_absence() {
  if (!door_) _exit(1);
  commands_->shut();
  clerk_->shut();
  if (!left_) left_ = steady_now();
  changed_.notify();
}

// A sandbox that could reach the door is in another network namespace.
void DaemonLink::answer_door(Duration timeout) {
  pollfd wait{.fd = door_->fd(), .events = POLLIN};
  if (poll(&wait, 1, static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(timeout).count())) != 1)
    return;
  Fd caller(accept4(door_->fd(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!caller || user_at(caller.get()) != user_at(door_->fd()) ||
      network_cookie(caller.get()) != network_cookie(door_->fd()))
    return;
  std::optional<Envelope> call = Channel(std::move(caller)).receive(1s);
  if (call && call->verb == "resume" && call->fds.size() == 2)
    connect(std::move(call->fds[0]), std::move(call->fds[1]));
}

Task<> DaemonLink::watch_door() {
  for (;;) {
    co_await door_->wait();
    answer_door({});
  }
}

Task<DaemonLink::Command> DaemonLink::next_command() {
  for (;;) {
    while (left_) co_await changed_.wait();
    const std::shared_ptr<Channel> channel = commands_;
    std::optional<Envelope> command = co_await channel->next();
    if (command) co_return Command{std::move(*command), channel};
    if (channel == commands_) note_absence();
  }
}

std::optional<Envelope> DaemonLink::ask(const Envelope& question) {
  for (;;) {
    while (left_) {
      const Duration rest = *left_ + kRestartTime - steady_now();
      if (rest <= 0s) return std::nullopt;
      answer_door(rest);
    }
    Envelope copy{question.verb, question.body, {}, kAwaitsAnswer};
    for (const Fd& fd : question.fds) copy.fds.push_back(duplicate(fd.get()));
    if (std::optional<Envelope> answer = clerk_->ask(std::move(copy), kAnswerTime)) return answer;
    note_absence();
  }
}

Envelope DaemonLink::demand(const Envelope& question) {
  std::optional<Envelope> answer = ask(question);
  if (!answer) fail("the daemon is not running");
  if (answer->verb == "failed") fail("{}", answer->body);
  return std::move(*answer);
}

}  // namespace outgate
