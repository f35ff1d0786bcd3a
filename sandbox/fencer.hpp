#pragma once

#include "sandbox/fence.hpp"
#include "sandbox/forking_helper.hpp"
#include "sandbox/target.hpp"

namespace outgate {

// Raises fences in other network namespaces. Only a process with one thread can enter one, so a helper that
// was forked at the start, and never sees a secret, forks again for each.
class Fencer {
 public:
  // Call it before any thread exists, or any secret is read. Throws an Error.
  Fencer();

  // Throws an Error that names the cause. The namespace is unchanged if it has another way out, or a live
  // fence.
  Task<FenceSockets> raise(const Target& target, std::string guest, std::vector<uint16_t> forwarded);

  ForkingHelper& helper() { return helper_; }

 private:
  ForkingHelper helper_;
};

}  // namespace outgate
