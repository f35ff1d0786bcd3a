#include "sandbox/fenced_network.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>

#include "base/error.hpp"
#include "sandbox/setup.hpp"

namespace outgate {
namespace {

constexpr std::string_view kRaised = "raised";
constexpr int kRaiseMs = 30'000;

void make(const MessagePipe& pipe, const std::vector<uint16_t>& forwarded) {
  try {
    // A process that cannot be dumped may not write its own id maps.
    prctl(PR_SET_DUMPABLE, 1);
    enter_user_namespace(CLONE_NEWNET);
    prctl(PR_SET_DUMPABLE, 0);
    raise_fence({.forwarded = forwarded}, [&pipe](FenceSockets sockets) {
      std::vector<Fd> fds = std::move(sockets).to_list();
      for (const char* path : {"/proc/self/ns/user", "/proc/self/ns/net"}) {
        if (!fds.emplace_back(open(path, O_RDONLY | O_CLOEXEC))) fail_errno("cannot open {}", path);
      }
      pipe.send(kRaised, fds);
    });
  } catch (const std::exception& error) {
    pipe.send(error.what());
  }
}

}  // namespace

FencedNetwork::FencedNetwork(const std::vector<uint16_t>& forwarded)
    : helper_([&forwarded](const MessagePipe& pipe) { make(pipe, forwarded); }) {}

FenceSockets FencedNetwork::enter() const {
  std::optional<MessagePipe::Message> answer = helper_.pipe().receive(kRaiseMs);
  if (!answer) fail("the fence's set-up ended without a word");
  if (answer->text != kRaised) fail("{}", answer->text);
  std::vector<Fd>& fds = answer->fds;
  if (fds.size() < 2 || setns(fds.end()[-2].get(), CLONE_NEWUSER) != 0 ||
      setns(fds.back().get(), CLONE_NEWNET) != 0)
    fail_errno("cannot enter the sandbox's namespaces");
  fds.resize(fds.size() - 2);
  return FenceSockets::from_list(std::move(fds));
}

}  // namespace outgate
