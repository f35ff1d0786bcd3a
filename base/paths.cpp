#include "base/paths.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace outgate {

namespace fs = std::filesystem;

std::optional<std::string> expand_path(std::string_view text) {
  const std::string whole =
      text == "~" || text.starts_with("~/") ? "$HOME" + std::string(text.substr(1)) : std::string(text);
  Halves rest = cut(whole, "$");
  std::string out(rest.before);
  while (rest.found) {
    rest = cut(rest.after, "$");
    const bool has_braces = rest.before.starts_with('{') && contains(rest.before, "}");
    const auto ends_name = [](char c) { return !is_alphanumeric(c) && c != '_'; };
    const std::string name =
        has_braces ? std::string(cut(rest.before.substr(1), "}").before)
                   : std::string(rest.before.begin(), std::ranges::find_if(rest.before, ends_name));
    const std::string value = name.empty()    ? "$"
                              : name == "UID" ? std::to_string(getuid())
                                              : environment_value(name);
    if (value.empty()) return std::nullopt;
    out.append(value).append(rest.before.substr(name.size() + (has_braces ? 2 : 0)));
  }
  return out;
}

fs::path folder_of(const std::string& file) {
  std::error_code error;
  return fs::is_regular_file(file, error) ? fs::path(file).parent_path() : fs::path();
}

bool is_under(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

std::optional<std::string> read_small_file(const fs::path& path, size_t limit) {
  if (std::error_code error; !fs::is_regular_file(path, error)) return std::nullopt;
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  try {
    return file ? std::optional(read_all(file.get(), limit, path.string())) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace outgate
