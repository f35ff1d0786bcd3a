#include "cli/own_settings.hpp"

#include <filesystem>

#include "base/file.hpp"
#include "base/text.hpp"
#include "policy/packages/ecosystem.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kVariable = "UV_DEFAULT_INDEX=";

std::string text_of(const fs::path& path) {
  constexpr size_t kMaxSize = 64 * kMiB;
  std::error_code error;
  if (!fs::is_regular_file(path, error) || fs::file_size(path, error) > kMaxSize) return "";
  return read_file_if_present(path, kMaxSize).value_or("");
}

// In the current folder, or the nearest above it.
std::string nearest(std::string_view name) {
  std::error_code error;
  fs::path folder = fs::current_path(error);
  while (folder.has_relative_path() && !fs::exists(folder / name, error)) folder = folder.parent_path();
  return text_of(folder / name);
}

// The first that names an index, since that overrides the later ones.
std::string index_settings() {
  const fs::path own = environment_value("XDG_CONFIG_HOME");
  const fs::path user = own.is_absolute() ? own : fs::path(environment_value("HOME")) / ".config";
  for (const std::string& text :
       {nearest("uv.toml"), std::string(cut(nearest("pyproject.toml"), "[tool.uv").after),
        text_of(user / "uv/uv.toml"), text_of("/etc/uv/uv.toml")}) {
    if (contains(text, "index-url") || (contains(text, "index") && contains(text, "default = true")))
      return text;
  }
  return "";
}

// `uv add` copies the variable into pyproject.toml. And uv takes its lockfile to be out of date if the index
// is spelt otherwise there.
void fit_uv_index(std::vector<std::string>& variables) {
  const auto variable =
      std::ranges::find_if(variables, [](const auto& one) { return one.starts_with(kVariable); });
  if (variable == variables.end()) return;
  const std::string url(trim(cut(*variable, "=").after, "/")), settings = index_settings();
  const bool is_overridden =
      !environment_value("UV_DEFAULT_INDEX").empty() || !environment_value("UV_INDEX_URL").empty();
  if (!is_overridden &&
      (settings.empty() ? is_word_of(url + '/', kPypi.registries) : contains(settings, url))) {
    variables.erase(variable);
    return;
  }
  const std::string lock = nearest("uv.lock");
  for (const std::string& spelling : {url, url + '/'}) {
    if (contains(lock, "registry = \"" + spelling + '"')) *variable = std::string(kVariable) + spelling;
  }
}

// An environment records its channels relative to the alias.
void fit_conda_alias(std::vector<std::string>& variables) {
  const fs::path home = environment_value("HOME");
  std::string settings = text_of("/etc/conda/.condarc");
  for (const char* name : {".condarc", ".mambarc", ".conda/.condarc", ".config/conda/.condarc"})
    settings += text_of(home / name);
  std::erase_if(variables, [&](const std::string& variable) {
    const Halves halves = cut(variable, "=");
    return halves.before.ends_with("_CHANNEL_ALIAS") && contains(settings, halves.after);
  });
}

}  // namespace

void yield_to_own_settings(std::vector<std::string>& variables) {
  fit_uv_index(variables);
  fit_conda_alias(variables);
}

}  // namespace outgate
