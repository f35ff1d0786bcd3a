#include "files/places.hpp"

#include <glob.h>
#include <sys/stat.h>

#include "base/paths.hpp"
#include "base/text.hpp"
#include "policy/catalog/definitions.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 8;

std::vector<std::string> spellings_of(const std::string& text, bool with_usual) {
  static const std::vector<Node> folders = catalog_entries("folders");
  std::vector<std::string> all;
  for (const Node& folder : folders) {
    if (!(text + '/').starts_with(folder.key() + '/')) continue;
    const std::string moved = expand_path(folder.text()).value_or("");
    // A variable that lists several folders, as GOPATH can, is passed over.
    if (moved.starts_with('/') && !contains(moved, ":"))
      all.push_back(moved + text.substr(folder.key().size()));
  }
  if (const std::optional<std::string> usual = expand_path(text); usual && (with_usual || all.empty()))
    all.push_back(*usual);
  return all;
}

// Anyone can put a link into /tmp.
bool is_strangers_link(const fs::path& path) {
  std::error_code error;
  const fs::path whole = path.has_filename() ? path : path.parent_path();
  return fs::is_symlink(whole, error) &&
         (fs::status(whole.parent_path(), error).permissions() & fs::perms::sticky_bit) != fs::perms::none;
}

}  // namespace

uint64_t inode_at(const fs::path& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

fs::path real_path(const fs::path& path) {
  fs::path real = path;
  for (int links = 0; links < kMaxLinks; ++links) {
    std::error_code error;
    const fs::path resolved = fs::weakly_canonical(real, error);
    real = error ? real.lexically_normal() : resolved;
    if (!real.has_filename() && real.has_relative_path()) real = real.parent_path();
    if (!fs::is_symlink(real, error)) break;
    real = real.parent_path() / fs::read_symlink(real, error);
  }
  return real;
}

std::vector<Place> places_of(const std::string& text, const fs::path& project, bool with_usual) {
  std::vector<Place> places;
  for (const std::string& spelling : spellings_of(text, with_usual)) {
    std::vector<std::string> names = {spelling};
    if (contains(text, "*")) {
      glob_t found{};
      glob(spelling.c_str(), 0, nullptr, &found);
      names.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
      globfree(&found);
    }
    for (const std::string& name : names) {
      if (!is_strangers_link(project / name))
        places.push_back({project / name, real_path(project / name), text.ends_with('/')});
    }
  }
  return places;
}

}  // namespace outgate
