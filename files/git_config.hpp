// Reading a repository without running git, which would run what its settings name.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace outgate {

struct GitSetting {
  std::string header;   // The line of its section, as it stands.
  std::string line;     // Likewise.
  std::string section;  // In lower case. Empty if git might read this line in some other way.
  std::string subsection;
  std::string key;  // In lower case.
  std::string value;

  std::string name() const { return section + '.' + key; }
  bool is_include() const { return key == "path" && (section == "include" || section == "includeif"); }
};

// Every line that is no header, comment or blank. Nothing if the file is missing, no regular one, or huge.
std::optional<std::vector<GitSetting>> read_git_config(const std::filesystem::path& file);

// What a `.git` or `commondir` file names, and where that leads. Empty if it is no such file.
std::string git_pointer_in(const std::filesystem::path& file);
std::filesystem::path follow_git_pointer(const std::filesystem::path& file);

// Those of the files or folders that seem to be in the index of the first one's repository.
std::vector<std::filesystem::path> tracked_among(const std::vector<std::filesystem::path>& paths);

struct Repository {
  std::filesystem::path top;     // Of its working tree.
  std::filesystem::path folder;  // Its `.git`, or where that leads.
  std::filesystem::path common;  // The same, except in a linked working tree.

  // The one that the folder is in, short of the home folder. A `.git` file is followed only to a folder that
  // owns it, since it may have come with the project.
  static std::optional<Repository> around(const std::filesystem::path& folder);
};

}  // namespace outgate
