// From a policy's `files` and logins to the sandbox's view, and to what must be tidied after it.
#pragma once

#include "files/git_config.hpp"
#include "files/places.hpp"
#include "files/stubs.hpp"
#include "policy/policy.hpp"
#include "sandbox/file_view.hpp"
#include "session/vault.hpp"

namespace outgate {

// A repository's folder that was there before the sandbox.
struct KnownRepository {
  std::vector<GitSetting> settings;
  uint64_t inode = 0;
  uint64_t hooks_inode = 0;
  bool is_bare = false;  // Then git may have checked it out, like any file of the project's.
};

struct FilePlan {
  std::filesystem::path project;  // The folder in which `run` was started.
  FileView view;
  std::vector<std::filesystem::path> pinned;  // No folder or link on the way to these may be swapped.
  Stubs stubs;
  std::vector<std::string> notes;

  std::set<std::filesystem::path> scratch;  // What the user expects to be dropped.

  // Read-only paths that are missing, in a folder that can be written. No mount can keep them so.
  std::vector<std::filesystem::path> unwanted;
  // Those that are there, and their inodes. A mount is lost if the host replaces the file, or a nested
  // sandbox does.
  std::map<std::filesystem::path, uint64_t> exposed;
  bool allows_nesting = false;
  // Under `guard_git`: where the sandbox can write repositories that git will find.
  std::vector<std::filesystem::path> git_roots;
  std::map<std::filesystem::path, KnownRepository> repositories;
  std::set<std::filesystem::path> trees;       // The folders that have a `.git`.
  std::set<std::filesystem::path> hook_paths;  // Relative ones, which hold in every working tree.

  bool needs_tidying() const;
  // From `core.hooksPath`.
  void note_hook_path(const std::string& path);
  // Makes a path read-only, unless it is closed already.
  void protect(const std::filesystem::path& path);
};

// `placeholders` has those of the logins. Throws an Error that names the cause.
void plan_files(const Policy& policy, const Vault& vault,
                const std::map<std::string, std::string>& placeholders, FilePlan& plan);

// Lets git work in the project, and closes whatever in its repository names a program to run.
void guard_git(FilePlan& plan);

}  // namespace outgate
