// `outgate init`. The folder may be hostile, so only names are taken from it: never a command, a registry, or
// a host to send a secret to.
#include <fcntl.h>

#include "base/encoding.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "files/git_finder.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

struct Marker {
  std::string_view ecosystem;
  std::string_view files;
};

constexpr auto kMarkers = std::to_array<Marker>({
    {"npm", "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb package.json"},
    {"pypi", "uv.lock poetry.lock pylock.toml Pipfile.lock requirements.txt pyproject.toml"},
    {"cargo", "Cargo.lock Cargo.toml"},
    {"go", "go.sum go.mod"},
    {"maven", "pom.xml gradle.lockfile build.gradle build.gradle.kts"},
    {"rubygems", "Gemfile.lock Gemfile"},
    {"conda", "pixi.lock conda-lock.yml environment.yml"},
});

// Where each forge's command-line client keeps a login, and how it is asked for the token.
struct Forge {
  std::string_view provider;
  std::string_view host;
  std::string_view login;
  std::string_view command;
};

constexpr auto kForges = std::to_array<Forge>({
    {"github", "github.com", "~/.config/gh/hosts.yml", "gh, auth, token"},
    {"gitlab", "gitlab.com", "~/.config/glab-cli/config.yml", "glab, config, get, token, --host, gitlab.com"},
});

struct Draft {
  std::string credentials;
  std::string rules;
  std::vector<std::string> choices;  // For the user to review.
};

// `HOST/OWNER/REPO`, with no user or password. Empty unless it is plainly that.
std::string repository_at(std::string_view url) {
  const Halves scheme = cut(url, "://");
  if (scheme.found && !is_word_of(scheme.before, "https ssh git+ssh")) return "";
  const Halves parts = cut(scheme.found ? scheme.after : url, scheme.found ? "/" : ":");
  std::string_view host = parts.before.substr(parts.before.rfind('@') + 1), path = trim(parts.after, "/");
  if (scheme.before != "https") host = cut(host, ":").before;  // That is ssh's port.
  take_ending(path, ".git");
  if (!is_made_of(host, "-.:") || !contains(host, ".") || !is_made_of(path, "/-_.~") ||
      contains(path, "..") || host.size() + path.size() > 300)
    return "";
  return lower(host) + '/' + std::string(path);
}

bool loads(const std::string& rule) {
  try {
    load_policy({.allow = {rule}});
    return true;
  } catch (const Error&) {
    return false;
  }
}

void add_credential(const Forge& forge, Draft& draft) {
  const Provider& provider = *Definitions().find_provider(forge.provider);
  const std::string_view variable = cut(provider.variables, " ").before;
  const std::string own = fmt::format("    - {{provider: {}}}\n", forge.provider);
  const bool has_login =
      is_on_path(cut(forge.command, ",").before) && inode_at(expand_path(forge.login).value_or("")) != 0;
  const std::string asked = has_login ? fmt::format("    - {{provider: {}, from: {{command: [{}]}}}}\n",
                                                    forge.provider, forge.command)
                                      : "";
  draft.credentials = fmt::format(
      "\n# The real token stays outside, and the sandbox gets a placeholder. The first of these that has one "
      "is taken.\n"
      "credentials:\n  {}:\n{}{}    - none\n",
      forge.provider, own, asked);
  draft.choices.push_back(has_login
                              ? fmt::format("{}: the token in {}, or else from `{}`", forge.host, variable,
                                            replace_all(forge.command, ",", ""))
                              : fmt::format("{}: the token in {}, which a push or a private repository needs",
                                            forge.host, variable));
}

void add_repository(const fs::path& folder, Draft& draft) {
  const std::optional<Repository> repository = Repository::around(folder);
  if (!repository) {
    draft.choices.emplace_back("git: this folder is in no repository");
    return;
  }
  std::string url, remote;
  for (const GitSetting& setting :
       read_git_config(repository->common / "config").value_or(std::vector<GitSetting>())) {
    if (setting.name() != "remote.url" ||
        (!url.empty() && (remote == "origin" || setting.subsection != "origin")))
      continue;
    url = setting.value;
    remote = setting.subsection;
  }
  const std::string name = repository_at(url);
  if (name.empty() || !loads("git:" + name)) {
    draft.choices.emplace_back(
        "git: no rule, since no remote is an HTTPS or ssh address that names one repository");
    return;
  }
  const auto forge = std::ranges::find(kForges, cut(name, "/").before, &Forge::host);
  if (forge == kForges.end()) {
    draft.rules += fmt::format(
        "  # To push, add a credential for this host, and `push: [refs/heads/agent/*]` here.\n"
        "  - git: {}\n",
        yaml_scalar(name));
    draft.choices.push_back(
        fmt::format("git: fetch from {}. Outgate does not know that host, so it gets no token", name));
    return;
  }
  std::vector<std::string> spared = {"main", "master"};
  const std::string head =
      read_small_file(repository->common / "refs/remotes/origin/HEAD", kKiB).value_or("");
  if (const std::string_view branch = trim(cut(head, "refs/remotes/origin/").after);
      is_made_of(branch, "-_") && branch.size() < 100)
    add_once(spared, std::string(branch));
  const bool is_github = forge->provider == "github" && loads("github:" + std::string(cut(name, "/").after));
  draft.rules += is_github ? fmt::format(
                                 "  # Read it with git and gh, and work on its pull requests and issues.\n"
                                 "  # Push any branch but those with `!`.\n"
                                 "  - github: {}\n    may: [pull_requests, issues]\n",
                                 yaml_scalar(cut(name, "/").after))
                           : fmt::format("  # Fetch, and push any branch but those with `!`.\n  - git: {}\n",
                                         yaml_scalar(name));
  draft.rules += "    push: [refs/heads/*";
  for (const std::string& branch : spared) draft.rules += fmt::format(", \"!refs/heads/{}\"", branch);
  draft.rules += "]\n";
  draft.choices.push_back(
      fmt::format("git: fetch from {}, and push any branch but {}", name, join(spared, " and ")));
  if (is_github)
    draft.choices.emplace_back("gh: pull requests and issues of that repository alone, but no merge");
  add_credential(*forge, draft);
}

// The current folder, and those two levels down, as in a repository of several projects.
std::vector<fs::path> nearby_folders() {
  constexpr size_t kMaxFolders = 1000;
  std::vector<fs::path> folders = {""};
  for (size_t i = 0; i < folders.size() && std::distance(folders[i].begin(), folders[i].end()) < 2; ++i) {
    std::vector<fs::path> inner = FolderListing::of("." / folders[i]).folders;
    std::ranges::sort(inner);
    for (const fs::path& path : inner) {
      const std::string name = path.filename();
      if (is_made_of(name, "-_") && !is_word_of(name, "node_modules vendor third_party venv") &&
          folders.size() < kMaxFolders)
        folders.push_back(folders[i] / name);
    }
  }
  return folders;
}

std::string find_marker(const Marker& marker, const std::vector<fs::path>& folders) {
  for (const fs::path& folder : folders) {
    for (const std::string_view name : split_words(marker.files, " ")) {
      if (inode_at(folder / name) != 0) return folder / name;
    }
  }
  return "";
}

void add_packages(Draft& draft) {
  const std::vector<fs::path> folders = nearby_folders();
  const size_t before = draft.choices.size();
  for (const Marker& marker : kMarkers) {
    const std::string file = find_marker(marker, folders);
    if (file.empty()) continue;
    // With no `registry`, the host's own client is asked for one at each start.
    const bool is_usable =
        !require_ecosystem(marker.ecosystem).registries.empty() || has_own_client(marker.ecosystem);
    draft.rules +=
        is_usable ? fmt::format("  - packages: {}  # For {}.\n", marker.ecosystem, file)
                  : fmt::format("  # For {}, name your registry:\n  # - {{packages: {}, registry: URL}}\n",
                                file, marker.ecosystem);
    draft.choices.push_back(
        is_usable
            ? fmt::format("packages: downloads for {}, since there is {}", marker.ecosystem, file)
            : fmt::format("packages: no rule for {}, since its client is not installed", marker.ecosystem));
  }
  if (draft.choices.size() == before) {
    draft.choices.emplace_back("packages: no rule, since no lockfile or manifest was found");
  } else {
    draft.rules +=
        "  # npm and conda follow this machine's own settings. For another's mirror, add `registry: URL`.\n";
  }
}

std::string commands_to_start(const std::string& output, std::string_view indent) {
  std::string lines;
  const std::string file = shell_word(output);
  for (const std::string_view name : profile_names()) {
    if (name != "workspace" && is_on_path(name))
      lines += fmt::format("{0}outgate run --policy {1} --profile {2} -- {2}\n", indent, file, name);
  }
  return lines.empty() ? fmt::format("{}outgate run --policy {} -- COMMAND\n", indent, file) : lines;
}

}  // namespace

int init(const std::string& output) {
  if (inode_at(output) != 0) {
    fmt::print(stderr,
               "outgate: {} exists already, and stays as it is. To write a new one, use --output FILE.\n{}",
               printable(output), describe_trust(output));
    return kInvalid;
  }
  std::error_code error;
  Draft draft{.choices = {"files: only this folder, temporary folders and caches can be changed, and your "
                          "credentials are hidden"}};
  add_repository(fs::current_path(error), draft);
  if (inode_at(".gitmodules") != 0)
    draft.choices.emplace_back(
        "git: no rule for submodules; set them up outside, and add a `git` rule for each that it may fetch");
  add_packages(draft);
  const std::string text = fmt::format(
      "# What a command in this project may reach. Everything else is refused.\n{}version: 1\n\n"
      "# Keeps the command to this folder, and hides your credentials. See `outgate profile show "
      "workspace`.\n"
      "include: [profile:workspace]\n{}\nallow:\n{}  # Add the pages that it may read:\n  # - GET "
      "docs.python.org/3/**\n",
      commands_to_start(output, "#   "), draft.credentials, draft.rules);
  const Fd file(open(output.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file || !write_all(file.get(), text)) fail_errno("cannot write {}", printable(output));
  print(
      fmt::format("Wrote {}. Check what it allows:\n  {}\nCommit it, or list it in .git/info/exclude: `git "
                  "stash -u` cannot move it. Then start with:\n{}",
                  printable(output), join(draft.choices, "\n  "), commands_to_start(output, "  ")));
  return 0;
}

}  // namespace outgate
