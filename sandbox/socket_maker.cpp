#include "sandbox/socket_maker.hpp"

#include <linux/nsfs.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "base/error.hpp"
#include "net/socket.hpp"
#include "sandbox/target.hpp"

namespace outgate {
namespace {

constexpr int kAnswerMs = 5000;

void serve(const MessagePipe& pipe, int member) {
  if (!join_network(Fd(ioctl(member, SIOCGSKNS)).get())) return;
  Helper::close_other_descriptors(pipe);
  pipe.send("ready");
  while (const std::optional<MessagePipe::Message> request = pipe.receive()) {
    const Fd made = open_client_socket(request->text == "6" ? AF_INET6 : AF_INET);
    pipe.send("socket", {&made, made ? 1U : 0U});
  }
}

}  // namespace

SocketMaker::SocketMaker(int member) : helper_([member](const MessagePipe& pipe) { serve(pipe, member); }) {
  if (!helper_.pipe().receive(kAnswerMs))
    fail("cannot enter the sandbox's network namespace to publish a port");
}

Fd SocketMaker::open(int family) {
  std::optional<MessagePipe::Message> answer = helper_.ask(family == AF_INET6 ? "6" : "4", kAnswerMs);
  return answer && !answer->fds.empty() ? std::move(answer->fds.front()) : Fd();
}

}  // namespace outgate
