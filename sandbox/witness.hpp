#pragma once

#include <csignal>

#include "sandbox/helper.hpp"

namespace outgate {

// A tiny process in Outgate's process group, which the command shares. The kernel does not say whether a
// signal was sent to one process or to its group; if the witness got it too, so did the command, and passing
// it on would deliver it twice.
class Witness {
 public:
  // The supervised signals must be blocked.
  explicit Witness(pid_t command);

  pid_t pid() const { return helper_.pid(); }
  bool also_got(int signal);

  // Outgate is about to stop because the command has. If only the command is continued, the witness continues
  // Outgate.
  void watch_over_stop() const;
  // Ends it now, so that destroying this need not wait.
  void dismiss() const { kill(helper_.pid(), SIGKILL); }

 private:
  Helper helper_;
};

}  // namespace outgate
