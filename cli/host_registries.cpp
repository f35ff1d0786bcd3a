#include "cli/options.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "identity/command.hpp"

namespace outgate {
namespace {

std::vector<std::string> lines_of(const std::vector<std::string>& command) {
  const std::string output = run_command(command, Asking::unattended);
  const std::vector<std::string_view> lines = split_words(output, "\n");
  return {lines.begin(), lines.end()};
}

// Each channel is listed once for each of its platforms.
std::vector<std::string> conda_channels() {
  for (const char* program : {"micromamba", "mamba", "conda"}) {
    if (!is_on_path(program)) continue;
    const Json info = Json::parse(run_command({program, "info", "--json"}, Asking::unattended));
    std::vector<std::string> channels;
    for (const Json& url : info["channels"].items())
      channels.push_back(url.text().substr(0, url.text().rfind('/') + 1));
    return channels;
  }
  fail("none of micromamba, mamba and conda is installed");
}

}  // namespace

std::vector<std::string> host_registries(const Ecosystem& ecosystem) {
  const std::vector<std::string> reported =
      &ecosystem == &kNpm ? lines_of({"npm", "config", "get", "registry", "--global", "--no-update-notifier"})
      : &ecosystem == &kApt
          ? lines_of({"apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"})
          : conda_channels();
  std::vector<std::string> urls;
  for (const std::string& url : reported) {
    if (parse_scheme(cut(url, "://").before) && !is_one_of(url, urls)) urls.push_back(url);
  }
  if (urls.empty()) fail("it has no http:// or https:// registry");
  return urls;
}

}  // namespace outgate
