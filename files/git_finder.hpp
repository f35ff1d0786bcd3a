#pragma once

#include "files/file_plan.hpp"

namespace outgate {

// What a folder holds, as far as git would care.
struct FolderListing {
  std::vector<std::filesystem::path> folders, links;
  bool is_repository = false;  // Git could take it for a repository's own folder.
  bool has_git = false;        // It has a `.git`.
  bool is_too_deep = false;

  static FolderListing of(const std::filesystem::path& folder);
};

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);

// Notes the repositories that the project has before the sandbox starts, and their settings.
void note_repositories(FilePlan& plan);
void note_repository(const std::filesystem::path& folder, FilePlan& plan);

}  // namespace outgate
