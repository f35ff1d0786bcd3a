#pragma once

#include <chrono>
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

// What a command outside the sandbox prints. It blocks. Throws an Error, which never holds the output.
std::string run_command(const std::vector<std::string>& words, Asking asking);

bool is_on_path(std::string_view program);

}  // namespace outgate
