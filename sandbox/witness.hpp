#pragma once

#include <sys/types.h>

#include "base/handle.hpp"
#include "sandbox/pipe.hpp"

namespace outgate {

// A tiny process in Outgate's process group, which the command shares. The kernel does not say whether a
// signal was sent to one process or to its group; if the witness got it too, so did the command, and passing
// it on would deliver it twice.
class Witness : Pinned {
 public:
  // The supervised signals must be blocked.
  explicit Witness(pid_t command);
  ~Witness();

  pid_t pid() const { return pid_; }
  bool also_got(int signal);

  // Outgate is about to stop because the command has. If only the command is continued, the witness continues
  // Outgate.
  void watch_over_stop() const;

 private:
  pid_t pid_ = 0;
  MessagePipe pipe_;
};

}  // namespace outgate
