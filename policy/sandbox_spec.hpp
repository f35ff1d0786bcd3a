// What a policy says of the sandbox's files and variables. Only `run` can apply it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "policy/match/glob.hpp"

namespace outgate {

enum class FileAccess { writable, read_only, hidden };  // Each is stricter than the last.

struct FileRule {
  FileAccess access;
  std::string path;  // As it was written.
  std::string location;
};

struct SandboxSpec {
  std::vector<FileRule> files;
  std::vector<std::string> scratch;
  std::vector<std::string> redacted;  // Each is also hidden.
  bool guards_git = false;
  std::optional<bool> allows_nesting;
  std::vector<Glob> removed;  // Variables, in capitals.
  std::map<std::string, std::string> variables;

  // Where the first of these stands outside a profile, and the profiles that have any.
  std::string own_location;
  std::vector<std::string> profiles;
};

// For a sandbox whose files are its runtime's. Throws an Error if anything but a profile has such keys.
void reject_sandbox_keys(const SandboxSpec& spec);

}  // namespace outgate
