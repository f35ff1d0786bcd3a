#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "base/json.hpp"

namespace outgate {

using Words = std::vector<std::string>;

// The command line of Podman or Docker. Whatever fails throws an Error, after the engine's own message.
class Engine {
 public:
  // Whether a command's first word is such a program.
  static bool is_named_by(const Words& command);

  // `command` is `ENGINE [ITS OPTIONS] run …`.
  explicit Engine(const Words& command);

  bool is_podman() const { return is_podman_; }
  const Words& after_run() const { return after_run_; }
  // The program and its own options, and then `words`.
  Words command(const Words& words) const;
  // What it prints, trimmed.
  std::string call(const Words& words) const;
  Json inspect(const std::string& container) const;

  Words environment;  // Empty for Outgate's own.
  std::function<void(pid_t)> on_call;

 private:
  Words start_;
  Words after_run_;
  bool is_podman_ = false;
};

}  // namespace outgate
