// The changes that a sandbox sees in the file system.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sandbox/file_view.hpp"

namespace outgate {

struct MountPlan {
  struct File {
    std::string name;
    std::string content;
    std::vector<std::string> covers;  // Files of the host that it also stands in for, where they exist.
  };

  // A folder of the host that is covered by a private one, which the sandbox can write.
  struct Scratch {
    std::filesystem::path folder;
    std::vector<File> files;
    // Either completes the files once they are in place; see Finisher.
    std::function<void()> finish;
    std::vector<std::string> finishing_words;
  };

  // An empty folder of the host. Inside, it holds `files`, read-only.
  std::filesystem::path folder;
  std::vector<File> files;
  std::optional<Scratch> scratch;
  std::vector<std::filesystem::path>
      hidden;  // Files, sockets and folders; those that do not exist are passed over.
  std::vector<std::filesystem::path> kept;       // Sockets that stay, even in a hidden folder.
  std::vector<std::filesystem::path> read_only;  // Files.
  // Files that the next launch will trust, so that none may be swapped by replacing a folder or link above
  // it.
  std::vector<std::filesystem::path> pinned;

  FileView view;  // It comes first.
  // Whether the sandbox is kept from shedding its mounts in a namespace of its own, as bubblewrap does.
  bool forbids_nesting = false;
  // Whether it is kept from the processes outside, since one of them will tidy up after it.
  bool shields_others = false;
  bool hides_terminals = false;  // All but its own.
  bool covers_nothing = false;   // The sandbox's files are not the host's.

  // Adds a file, and gives the path by which the sandbox should know it.
  std::string provide(std::string name, std::string content, std::vector<std::string> covers);
};

// In the calling process's mount namespace, which must be new. Throws an Error.
void apply_mounts(const MountPlan& plan);

}  // namespace outgate
