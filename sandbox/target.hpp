#pragma once

#include <sys/types.h>
#include <string>

#include "base/file.hpp"
#include "net/task.hpp"

namespace outgate {

// An existing sandbox's network namespace, and the means to tell when the sandbox has gone.
class Target {
 public:
  // Each throws an Error that names the cause.
  static Target of_process(uint64_t pid);
  static Target of_path(std::string path);

  const Fd& network() const { return network_; }
  bool is_outgates_own() const;

  // Until the process has exited, or the path names this namespace no longer.
  Task<> until_gone();

 private:
  void open(const std::string& path);

  Fd network_;
  ino_t inode_ = 0;
  Fd process_;
  std::string path_;
};

// Moves the calling process, which must have one thread, into a network namespace. False, with errno set, if
// it may not.
bool join_network(int network);

}  // namespace outgate
