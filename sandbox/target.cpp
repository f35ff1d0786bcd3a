#include "sandbox/target.hpp"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "net/socket.hpp"

namespace outgate {
namespace {

ino_t inode_of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

bool has_exited(int process) {
  pollfd wait{.fd = process, .events = POLLIN};
  return poll(&wait, 1, 0) == 1;
}

}  // namespace

void Target::open(const std::string& path) {
  network_ = Fd(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat status {};
  if (!network_ || fstat(network_.get(), &status) != 0) fail_errno("cannot open {}", printable(path));
  if (!S_ISREG(status.st_mode) || ioctl(network_.get(), NS_GET_NSTYPE) != CLONE_NEWNET)
    fail("{} is not a network namespace", printable(path));
  inode_ = status.st_ino;
}

// The process is held by a descriptor first. If it is still alive afterwards, its number was not given to
// another.
Target Target::of_process(uint64_t pid) {
  Target target;
  if (pid <= INT32_MAX) target.process_ = Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (!target.process_ && errno == EMFILE) fail_errno("cannot watch the process {}", pid);
  if (target.process_ && !has_exited(target.process_.get())) target.open(fmt::format("/proc/{}/ns/net", pid));
  if (!target.process_ || has_exited(target.process_.get())) fail("there is no running process {}", pid);
  return target;
}

Target Target::of_path(std::string path) {
  Target target;
  target.open(path);
  target.path_ = std::move(path);
  return target;
}

bool Target::is_outgates_own() const { return inode_ == inode_of("/proc/self/ns/net"); }

Task<> Target::until_gone() {
  if (!process_) {
    while (inode_of(path_) == inode_) co_await sleep_for(std::chrono::seconds(1));
    co_return;
  }
  network_.close();
  Inbox exit(std::move(process_));
  while (!has_exited(exit.fd())) co_await exit.wait();
}

// Without root, joining is permitted only from the user namespace that owns the network. That is not always
// the sandbox's own.
bool join_network(int network) {
  if (setns(network, CLONE_NEWNET) == 0) return true;
  const Fd user(ioctl(network, NS_GET_USERNS));
  const bool joined = user && setns(user.get(), CLONE_NEWUSER) == 0 && setns(network, CLONE_NEWNET) == 0;
  errno = EPERM;
  return joined;
}

}  // namespace outgate
