#pragma once

#include "sandbox/fence.hpp"
#include "sandbox/helper.hpp"

namespace outgate {

// A sandbox's user and network namespaces, with the fence raised. A process of its own makes them, while this
// one prepares the rest of the launch.
class FencedNetwork {
 public:
  // Call it before any thread exists.
  explicit FencedNetwork(const std::vector<uint16_t>& forwarded);

  // Moves a fork of this process into them, as soon as they are made. Throws an Error that names the step
  // that failed.
  FenceSockets enter() const;

 private:
  Helper helper_;
};

}  // namespace outgate
