#include "cli/options.hpp"

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "identity/command.hpp"

namespace outgate {
namespace {

constexpr std::string_view kCondaClients = "micromamba mamba conda";

std::vector<std::string> lines_of(const std::vector<std::string>& command) {
  const std::string output = run_command(command, Asking::unattended);
  const std::vector<std::string_view> lines = split_words(output, "\n");
  return {lines.begin(), lines.end()};
}

// Each channel is listed once for each of its platforms.
std::vector<std::string> conda_channels() {
  for (const std::string_view program : split_words(kCondaClients, " ")) {
    if (!is_on_path(program)) continue;
    const Json info = Json::parse(run_command({std::string(program), "info", "--json"}, Asking::unattended));
    std::vector<std::string> channels;
    for (const Json& url : info["channels"].items())
      channels.push_back(url.text().substr(0, url.text().rfind('/') + 1));
    return channels;
  }
  fail("none of micromamba, mamba and conda is installed");
}

// A source can name a file that lists its mirrors, each at the start of a line (apt-transport-mirror(1)).
std::vector<std::string> apt_sources() {
  std::vector<std::string> urls;
  for (const std::string& source :
       lines_of({"apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"})) {
    if (!source.starts_with("mirror+file:")) {
      add_once(urls, source);
      continue;
    }
    const std::string list = read_file('/' + percent_decode(trim(cut(source, ":").after, "/")), kMiB);
    for (const std::string_view line : split_words(list, "\n")) {
      if (!line.starts_with('#')) add_once(urls, std::string(split_words(line, " \t").front()));
    }
  }
  return urls;
}

}  // namespace

bool has_own_client(std::string_view ecosystem) {
  return std::ranges::any_of(split_words(ecosystem == kConda.name ? kCondaClients : ecosystem, " "),
                             is_on_path);
}

std::vector<std::string> host_registries(const Ecosystem& ecosystem) {
  const std::vector<std::string> reported =
      &ecosystem == &kNpm ? lines_of({"npm", "config", "get", "registry", "--global", "--no-update-notifier"})
      : &ecosystem == &kApt ? apt_sources()
                            : conda_channels();
  std::vector<std::string> urls;
  for (const std::string& url : reported) {
    const std::string_view scheme = cut(url, ":").before;
    if (parse_scheme(scheme)) {
      add_once(urls, url);
    } else if (!is_word_of(scheme, "file copy cdrom")) {
      fmt::print(
          stderr,
          "outgate: this host's {} has a source that starts with `{}:`, which a `packages` rule cannot "
          "follow; name its mirrors under `registry`\n",
          ecosystem.name, printable(scheme, 40));
    }
  }
  if (urls.empty()) fail("it has no http:// or https:// registry");
  return urls;
}

}  // namespace outgate
