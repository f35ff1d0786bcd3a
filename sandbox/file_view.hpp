// What the sandbox may do with the host's files.
//
// A mount on a single file is lost when the host renames another over it, as every client does when it renews
// a login. So such a file's folder is covered: the sandbox gets a folder of its own there, into which the
// other entries are put back one by one.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

namespace outgate {

struct FileView {
  // Each is stricter than the last. A scratch folder starts empty, and is dropped at the end.
  enum class Access { writable, read_only, scratch, hidden };

  struct Cover {
    bool is_writable = false;                   // Whether entries can be added to it, or replaced.
    std::map<std::string, std::string> copies;  // The files that the sandbox has its own of, and their text.
    std::set<std::string> withheld;             // Entries that are neither put back, nor kept at the end.
    std::string login;                          // So are this file's temporary files and backups.

    bool withholds(const std::string& name) const;
  };

  // Paths are absolute, with no links in them.
  std::map<std::filesystem::path, Access> rules;
  std::map<std::filesystem::path, Cover> covers;

  // The longest path decides.
  Access access_at(const std::filesystem::path& path) const;
  // Of two rules for one path, the stricter holds.
  void add(const std::filesystem::path& path, Access access);
  bool is_empty() const { return rules.empty() && covers.empty(); }
};

// In the calling process's mount namespace, which must be new. `spare` is an empty folder that it may use for
// a while. Hidden files that no cover leaves out are for the caller to mask. Throws an Error.
void apply_view(const FileView& view, const std::filesystem::path& spare);

}  // namespace outgate
