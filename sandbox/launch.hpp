// The one way in which a sandboxed command is started. Set-up succeeds completely, or the command never runs.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>
#include <vector>

#include "base/handle.hpp"
#include "sandbox/fence.hpp"
#include "sandbox/mounts.hpp"
#include "sandbox/pipe.hpp"

namespace outgate {

struct LaunchPlan {
  std::vector<std::string> command;
  std::vector<std::string> environment;  // `NAME=VALUE`. OUTGATE_PROXY is added when its port is known.
  MountPlan mounts;
  std::vector<uint16_t> forwarded;
  bool raises_fence = true;  // If not, the sandbox has no network until a daemon attaches it.
  bool is_sandboxed = true;  // If not, it is an engine's client, whose container has the fence.
};

// A child process behind a new fence, which waits for release() before it runs the command.
class Launch : NonMovable {
 public:
  // Call it before any thread or loop exists. From then on this process has its signals blocked, for a
  // Supervisor to read. Throws an Error that names the step that failed.
  explicit Launch(LaunchPlan plan);
  // A child that was never released is killed.
  ~Launch();

  pid_t pid() const { return pid_; }
  FenceSockets take_sockets() { return std::move(sockets_); }
  void release();

 private:
  void abandon();

  pid_t pid_ = 0;
  bool released_ = false;
  MessagePipe pipe_;
  FenceSockets sockets_;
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
