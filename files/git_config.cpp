#include "files/git_config.hpp"

#include "base/file.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

void read_header(std::string_view line, GitSetting& setting) {
  const Halves halves = cut(line.substr(1, line.size() - 2), " ");
  const std::string_view inner = trim(halves.after, "\"");
  const bool is_plain = line.ends_with(']') && is_made_of(halves.before, "-") &&
                        (!halves.found || (halves.after == '"' + std::string(inner) + '"' &&
                                           find_any(inner, "\"\\") == std::string_view::npos));
  setting = {std::string(line), "", is_plain ? lower(halves.before) : "", std::string(inner)};
}

}  // namespace

std::optional<std::vector<GitSetting>> read_git_config(const fs::path& file) {
  const std::optional<std::string> text = read_small_file(file, 4 * kMiB);
  if (!text) return std::nullopt;
  std::vector<GitSetting> settings;
  GitSetting place;
  for (const std::string_view line : split_words(without_bom(*text), "\n")) {
    if (line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[')) read_header(line, place);
    if (line.starts_with('[') && !place.section.empty()) continue;
    const Halves halves = cut(line, "=");
    GitSetting& setting = settings.emplace_back(place);
    setting.line = line;
    setting.key = lower(trim(halves.before));
    setting.value = replace_all(trim(halves.after), "\"", "");
    if (!is_made_of(setting.key, "-") || contains(line, "\\") || contains(line, {"\0", 1}))
      setting.section.clear();
  }
  return settings;
}

std::string git_pointer_in(const fs::path& file) {
  const std::string text = read_small_file(file, 8 * kKiB).value_or("");
  const std::string rest = text.substr(file.filename() == ".git" && text.starts_with("gitdir: ") ? 8 : 0);
  return contains(rest, {"\0", 1}) ? "" : rest.substr(0, rest.find_last_not_of("\r\n") + 1);
}

fs::path follow_git_pointer(const fs::path& file) {
  const std::string path = git_pointer_in(file);
  std::error_code error;
  return path.empty() ? fs::path() : fs::canonical(file.parent_path() / path, error);
}

std::vector<fs::path> tracked_among(const std::vector<fs::path>& paths) {
  std::error_code error;
  const std::optional<Repository> repository =
      paths.empty() ? std::nullopt : Repository::around(fs::canonical(paths.front(), error).parent_path());
  if (!repository) return {};
  const std::string index = read_small_file(repository->folder / "index", 16 * kMiB).value_or("");
  std::vector<fs::path> tracked;
  for (const fs::path& path : paths) {
    const std::string name = fs::canonical(path, error).lexically_relative(repository->top);
    const std::string whole = name + (fs::is_directory(path, error) ? '/' : '\0');
    // Before a name stands its length, in two bytes of which the first is zero.
    for (size_t at = index.find(whole, 2); at != std::string::npos; at = index.find(whole, at + 1)) {
      if (index[at - 2] != '\0' || name.empty()) continue;
      tracked.push_back(path);
      break;
    }
  }
  return tracked;
}

std::optional<Repository> Repository::around(const fs::path& folder) {
  std::error_code error;
  const fs::path home = fs::canonical(environment_value("HOME"), error);
  for (fs::path top = folder; top.has_relative_path() && (top != home || top == folder);
       top = top.parent_path()) {
    const fs::file_status status = fs::symlink_status(top / ".git", error);
    if (!fs::exists(status)) continue;
    if (fs::is_directory(status)) return Repository{top, top / ".git", top / ".git"};
    const fs::path own = fs::is_directory(top / ".git", error) ? fs::canonical(top / ".git", error)
                                                               : follow_git_pointer(top / ".git");
    if (own.empty()) return std::nullopt;
    if (own.parent_path().filename() == "worktrees" && follow_git_pointer(own / "gitdir") == top / ".git" &&
        follow_git_pointer(own / "commondir") == own.parent_path().parent_path())
      return Repository{top, own, own.parent_path().parent_path()};
    for (const GitSetting& setting : read_git_config(own / "config").value_or(std::vector<GitSetting>())) {
      if (setting.name() == "core.worktree" && fs::canonical(own / setting.value, error) == top)
        return Repository{top, own, own};
    }
    return is_under(own, top) ? std::optional(Repository{top, own, own}) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace outgate
