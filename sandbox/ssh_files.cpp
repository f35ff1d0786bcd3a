#include "sandbox/ssh_files.hpp"

#include <fmt/format.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.hpp"
#include "base/handle.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxFiles = 64;
constexpr size_t kMaxFileSize = 256 * kKiB;

void add_matches(const fs::path& pattern, std::vector<std::string>& paths) {
  glob_t found{};
  const Handle<glob_t, globfree> owner(&found);
  if (glob(pattern.c_str(), 0, nullptr, &found) != 0) return;
  for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) {
    if (paths.size() < kMaxFiles) add_once(paths, std::string(path));
  }
}

// The file, and those that it includes. Only root's are read, which no sandbox can have written.
void cover(const fs::path& first, MountPlan& plan) {
  std::vector<std::string> paths = {first};
  for (size_t i = 0; i < paths.size(); ++i) {
    const std::string path = paths[i];
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != 0 ||
        (status.st_mode & 026) != 004 || static_cast<size_t>(status.st_size) > kMaxFileSize)
      continue;
    const std::string text = read_file_if_present(path, kMaxFileSize).value_or("");
    plan.provide(fmt::format("ssh-{}", plan.files.size()), text, {path});
    for (const std::string_view line : split(text, "\n")) {
      const std::vector<std::string_view> words = split_words(line, " \t=");
      if (words.empty() || !equals_ignoring_case(words.front(), "Include")) continue;
      for (const std::string_view word : std::span(words).subspan(1))
        add_matches(first.parent_path() / trim(word, "\""), paths);
    }
  }
}

}  // namespace

void add_ssh_files(MountPlan& plan) {
  if (geteuid() != 0) cover("/etc/ssh/ssh_config", plan);
}

}  // namespace outgate
