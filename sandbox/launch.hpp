// The one way in which a sandboxed command is started. Set-up succeeds completely, or the command never runs.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>
#include <vector>

#include "base/handle.hpp"
#include "sandbox/fenced_network.hpp"
#include "sandbox/mounts.hpp"
#include "sandbox/pipe.hpp"

namespace outgate {

struct LaunchPlan {
  std::vector<std::string> command;
  std::vector<std::string> environment;  // `NAME=VALUE`. OUTGATE_PROXY is added when its port is known.
  MountPlan mounts;
  const FencedNetwork* network = nullptr;  // Without it, the sandbox has none until a daemon attaches it.
  bool is_sandboxed = true;                // If not, it is an engine's client, whose container has the fence.
};

// A child process behind a new fence, which waits for release() before it runs the command.
class Launch : NonMovable {
 public:
  // Call it before any thread or loop exists. From then on this process has its signals blocked, for a
  // Supervisor to read.
  explicit Launch(LaunchPlan plan);
  // A child that was never released is killed.
  ~Launch();

  pid_t pid() const { return pid_; }
  // Waits until the child is set up. Gives the sockets of the plan's network, if it has one. Throws an Error
  // that names the step that failed.
  FenceSockets await_ready();
  void release();
  // Once the command has ended.
  void dismiss_finisher() const;

 private:
  bool has_network_;
  pid_t pid_ = 0;
  pid_t finisher_ = 0;
  bool released_ = false;
  MessagePipe pipe_;
};

// A new, empty folder for MountPlan::folder. It is removed with this object.
class MountFolder : NonMovable {
 public:
  MountFolder();
  ~MountFolder();
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace outgate
