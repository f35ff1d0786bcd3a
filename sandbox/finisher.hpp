// Completes a scratch folder's files, which is slow, only when something in the sandbox opens one.
//
// A process holds a lease on each file, so the kernel makes whoever opens it wait. It then runs Outgate's
// binary afresh, with the scratch's `finishing_words` as its arguments and the files' descriptors after them.
// By then the sandbox may have planted anything, so it has no more rights than the command has, and no
// secret.
#pragma once

#include <sys/types.h>

#include "base/file.hpp"
#include "sandbox/mounts.hpp"

namespace outgate {

class Finisher {
 public:
  // Call it when the mounts are in place. Where no lease can be had, or the binary is hidden, it finishes the
  // files now.
  explicit Finisher(const MountPlan::Scratch& scratch);

  // Call it when the sandbox is locked. Gives a child of this process's parent, or 0 if none is needed.
  pid_t start(std::vector<std::string> environment);

 private:
  std::string binary_;
  std::vector<std::string> words_;
  std::vector<Fd> files_;
};

}  // namespace outgate
