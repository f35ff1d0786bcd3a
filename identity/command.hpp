#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "base/file.hpp"

namespace outgate {

// Long enough for a person to unlock a password manager.
inline constexpr std::chrono::seconds kCommandTime(60);

inline constexpr size_t kMaxSecretSize = 64 * kKiB;

enum class Asking {
  at_launch,  // The command may ask for a passphrase at the terminal.
  unattended,
};

struct CommandRoom {
  std::chrono::seconds time = kCommandTime;
  size_t output = kMaxSecretSize;
  std::vector<std::string> environment;  // Empty for Outgate's own.
  std::function<void(pid_t)> on_start;   // Runs in the new process. The command then gets no stdin.
};

// What a command outside the sandbox prints. It blocks. Throws an Error, which never holds the output.
std::string run_command(const std::vector<std::string>& words, Asking asking, const CommandRoom& room = {});

bool is_on_path(std::string_view program);

}  // namespace outgate
