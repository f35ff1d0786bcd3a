#pragma once

#include "sandbox/fence.hpp"
#include "sandbox/helper.hpp"
#include "sandbox/target.hpp"

namespace outgate {

// Raises fences in other network namespaces. Only a process with one thread can enter one, so a helper that
// was forked at the start, and never sees a secret, forks again for each.
//
// A confined daemon can start no process, so the helper has a twin. When either dies, the other forks a new
// one.
class Fencer {
 public:
  // Call it before any thread exists, or any secret is read. Throws an Error.
  Fencer();

  // Throws an Error that names the cause. The namespace is unchanged if it has another way out, or a live
  // fence.
  Task<FenceSockets> raise(const Target& target, std::string guest);

  // False if its twin has gone too, so that no fence can be raised again.
  Task<bool> until_helper_dies();

 private:
  Helper helper_;
};

}  // namespace outgate
