#pragma once

#include "files/file_plan.hpp"
#include "sandbox/helper.hpp"

namespace outgate {

// A process that tidies the host's files when the sandbox has ended, even if Outgate was killed. It first
// ends whatever the sandbox left running.
class Janitor : NonMovable {
 public:
  // `sandbox` must be set up, and not yet running its command. Call it before any thread exists. Throws an
  // Error.
  Janitor(FilePlan& plan, pid_t sandbox);

  // Has it start, and waits.
  void finish();

 private:
  std::optional<Helper> helper_;
};

}  // namespace outgate
