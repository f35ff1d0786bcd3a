#include "files/file_plan.hpp"

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/paths.hpp"
#include "identity/login_file.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;
using Access = FileView::Access;

constexpr size_t kMaxCopySize = 4 * kMiB;
constexpr size_t kMaxScratchSize = 256 * kMiB;
constexpr size_t kMaxCopiesSize = 64 * kMiB;

constexpr size_t kMaxSearched = 10'000;

bool is_there(const fs::path& path) { return inode_at(path) != 0; }

// Settings in lines, without those that could hold a secret.
std::string redacted(std::string_view text) {
  std::string kept;
  for (const std::string_view line : split_words(text, "\n")) {
    const auto has = [&](std::string_view word) {
      return contains_ignoring_case(cut(line, "=").before, word);
    };
    if (contains(line, "=") && !line.starts_with('#') && !line.starts_with(';') &&
        !contains(cut(line, "=").after, "@") &&
        std::ranges::none_of(split_words("auth token pass secret key otp", " "), has))
      kept.append(line).append("\n");
  }
  return kept;
}

class Planner {
 public:
  Planner(const Vault& vault, FilePlan& plan) : vault_(vault), plan_(plan), view_(plan.view) {}

  void add_rules(const std::vector<FileRule>& rules) {
    std::vector<std::pair<Place, Access>> all;
    for (const FileRule& rule : rules) {
      const Access access = rule.access == FileAccess::hidden      ? Access::hidden
                            : rule.access == FileAccess::read_only ? Access::read_only
                                                                   : Access::writable;
      for (Place& place : places_of(rule.path, plan_.project, access != Access::writable)) {
        if (access == Access::writable && !rule.location.starts_with(kProfilePrefix))
          own_writable_.push_back(place);
        if (access == Access::hidden && place.real == "/")
          fail("{}: the whole of / cannot be hidden", rule.location);
        plain_.add(place.real, access);
        all.emplace_back(std::move(place), access);
      }
    }
    // A link that a sandbox could have made must not open where it leads.
    const auto planted =
        std::ranges::stable_partition(all, [this](const auto& one) { return !is_planted(one.first); });
    for (auto one = all.begin(); one != all.end(); ++one) {
      const auto& [place, access] = *one;
      if (one < planted.begin() || access >= view_.access_at(place.real)) {
        view_.add(place.real, access);
      } else if (access == Access::writable) {
        plan_.notes.push_back(printable(place.given.string()) +
                              " is not made writable, since a link leads it elsewhere");
      }
    }
    for (const auto& [place, access] : all) settle(place, access);
    for (const Place& place : own_writable_) {
      const std::string shown = printable(place.given.string());
      if (view_.access_at(place.real) != Access::writable && !is_planted(place)) {
        plan_.notes.push_back(
            shown + " is not made writable: another entry names the same path, and the stricter holds");
      } else if (!is_there(place.real) && view_.access_at(place.real.parent_path()) != Access::writable) {
        plan_.notes.push_back(
            shown +
            " is missing, and cannot be made in the sandbox; end it with a slash to have a folder made");
      }
    }
    if (view_.access_at("/proc") != Access::writable)
      view_.rules["/proc"] = Access::writable;  // For id maps.
  }

  void add_login(const RenewalSpec& spec, const std::string& placeholder) {
    const fs::path given = plan_.project / LoginFile::path_of(spec), folder = real_path(given.parent_path());
    if (!folder.has_relative_path())
      fail("a login's file needs a folder of its own, and {} has none", given.string());
    FileView::Cover& cover = view_.covers[folder];
    cover.is_writable = true;
    cover.login = given.filename();
    cover.copies[cover.login] = LoginFile(spec).for_sandbox(placeholder);
    cover.withheld.insert(spec.login.secret_siblings.begin(), spec.login.secret_siblings.end());
    cover.withheld.insert({spec.login.lock_folder, spec.login.lock_file});
    if (const fs::path real = real_path(given);
        real.parent_path() != folder || real.filename() != cover.login) {
      view_.covers[real.parent_path()].withheld.insert(real.filename());
      view_.covers[real.parent_path()].is_writable |= view_.access_at(real.parent_path()) == Access::writable;
      if (real.parent_path() != folder) view_.covers[real.parent_path()].login = real.filename();
    }
    plan_.pinned.push_back(given);
    hide_backups(folder, given.filename());
  }

  void add_redacted(const std::string& text) {
    for (const Place& place : places_of(text, plan_.project, true)) {
      const auto cover = view_.covers.find(place.real.parent_path());
      const std::optional<std::string> whole = read_small_file(place.real, kMaxCopySize);
      if (cover != view_.covers.end() && whole && !is_planted(place))
        cover->second.copies[place.real.filename()] = redacted(*whole);
    }
  }

  void add_scratch(const std::string& text) {
    for (const Place& place : places_of(text, plan_.project, false)) {
      const fs::path folder = real_path(place.given.parent_path());
      if (is_planted(place)) continue;
      plan_.scratch.insert(folder / place.given.filename());
      if (std::error_code error; place.is_folder || fs::is_directory(place.real, error)) {
        if (view_.access_at(place.real) == Access::read_only && make_room(place.real))
          view_.add(place.real, Access::scratch);
      } else if (view_.access_at(folder) == Access::read_only && folder.has_relative_path() &&
                 make_room(folder)) {
        FileView::Cover& cover = view_.covers[folder];
        cover.is_writable = true;
        const auto content = read_small_file(place.real, kMaxScratchSize);
        if (content && view_.access_at(place.real) != Access::hidden)
          cover.copies.try_emplace(place.given.filename(), *content);
      }
    }
  }

  void finish() {
    const fs::path home = real_path(environment_value("HOME"));
    for (const auto& [path, access] : view_.rules) {
      const fs::path folder = path.parent_path();
      if (std::error_code error; access == Access::hidden && !fs::is_directory(path, error) &&
                                 is_under(folder, home) && folder.has_relative_path() &&
                                 view_.access_at(folder) == Access::read_only &&
                                 fs::is_directory(folder, error))
        view_.covers[folder];
    }
    for (auto& [folder, cover] : view_.covers) {
      if (cover.is_writable) sort_entries(folder, cover);
    }
    for (const fs::path& path : plan_.unwanted) {
      if (is_there(path)) plan_.exposed[path] = inode_at(path);  // As a stub.
    }
    std::erase_if(plan_.unwanted, is_there);
    if (view_.access_at(plan_.project) == Access::hidden)
      fail("the current folder is hidden from the sandbox; start Outgate in your project");
    if (plan_.project == home && view_.access_at(home) == Access::read_only)
      plan_.notes.emplace_back(
          "the current folder is your home, which stays read-only; start Outgate in a project");
  }

 private:
  bool is_planted(const Place& place) const {
    fs::path so_far;
    for (const fs::path& name : place.given) {
      std::error_code error;
      if (fs::is_symlink(so_far / name, error) && plain_.access_at(so_far) == Access::writable &&
          so_far.has_relative_path() && !is_under(plan_.project, real_path(so_far / name)))
        return true;
      if (fs::is_symlink(so_far / name, error) && is_under(so_far, plan_.project)) return true;
      so_far = real_path(so_far / name);
    }
    return false;
  }

  void settle(const Place& place, Access access) {
    const bool is_exposed = view_.access_at(real_path(place.given.parent_path())) == Access::writable ||
                            view_.access_at(place.real.parent_path()) == Access::writable;
    if (place.is_folder && view_.access_at(place.real) == access && !is_planted(place))
      plan_.stubs.add_folder(place.real);
    if (access == Access::writable || !is_exposed) return;
    plan_.pinned.push_back(place.given);
    if (access != Access::read_only || view_.access_at(place.real.parent_path()) != Access::writable) return;
    if (is_there(place.real)) {
      plan_.exposed[place.real] = inode_at(place.real);
    } else {
      plan_.unwanted.push_back(place.real);
    }
  }

  // Those that are one folder down, and have the login's name in theirs.
  void hide_backups(const fs::path& folder, const std::string& name) {
    size_t count = 0;
    std::error_code error;
    for (const fs::directory_entry& inner : fs::directory_iterator(folder, error)) {
      if (inner.is_symlink(error)) continue;
      for (const fs::directory_entry& entry : fs::directory_iterator(inner.path(), error)) {
        if (++count > kMaxSearched) return;
        if (contains(entry.path().filename().string(), name) && !entry.is_symlink(error) &&
            vault_.is_revealed_by(read_small_file(entry.path(), kMaxCopySize).value_or("")))
          view_.add(entry.path(), Access::hidden);
      }
    }
  }

  bool make_room(const fs::path& folder) {
    return view_.covers.contains(folder.parent_path()) || plan_.stubs.add_folder(folder);
  }

  // A file that is a mount cannot be replaced by renaming, so the sandbox gets a copy, which is brought back.
  void sort_entries(const fs::path& folder, FileView::Cover& cover) {
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
      const std::string name = entry.path().filename();
      const Access access = view_.access_at(entry.path());
      if (entry.is_symlink(error) || cover.withholds(name) || cover.copies.contains(name) ||
          access == Access::hidden || (cover.login.empty() && access != Access::writable))
        continue;
      const std::optional<std::string> text = read_small_file(entry.path(), kMaxCopySize);
      if (text && !cover.login.empty() && vault_.is_revealed_by(*text)) {
        cover.withheld.insert(name);  // A backup of the login.
      } else if (text && access == Access::writable && !name.ends_with(".jsonl") &&
                 (copied_ += text->size()) <= kMaxCopiesSize) {
        cover.copies[name] = *text;
      }
    }
  }

  const Vault& vault_;
  FilePlan& plan_;
  FileView& view_;
  FileView plain_;  // With every link followed.
  std::vector<Place> own_writable_;
  size_t copied_ = 0;
};

// Git goes on if it cannot update a file, and the next commit then undoes someone's change.
void note_tracked_files(FilePlan& plan) {
  std::vector<fs::path> closed;
  for (const auto& [path, access] : plan.view.rules) {
    if (access != Access::writable && is_under(path, plan.project) && is_there(path)) closed.push_back(path);
  }
  std::vector<std::string> names;
  for (const fs::path& path : tracked_among(closed))
    names.push_back(printable(path.lexically_relative(plan.project).string()));
  if (names.empty()) return;
  plan.notes.push_back(
      fmt::format("git tracks {}, which the sandbox cannot update; do a merge or checkout that changes that "
                  "outside, and commit no change to it here",
                  join(names, ", ")));
}

}  // namespace

bool FilePlan::needs_tidying() const {
  return !unwanted.empty() || !exposed.empty() || !git_roots.empty() || !stubs.is_empty() ||
         std::ranges::any_of(view.covers, [](const auto& one) { return one.second.is_writable; });
}

void FilePlan::protect(const fs::path& path) {
  const fs::path real = real_path(path);
  pinned.push_back(path);
  if (view.access_at(real) != Access::writable) return;
  view.add(real, Access::read_only);
  if (!is_there(real)) unwanted.push_back(real);
  // What is in a repository's own folder is mended in place.
  const auto holds_it = [&](const auto& one) { return is_under(real, one.first); };
  if (is_there(real) && std::ranges::none_of(repositories, holds_it)) exposed[real] = inode_at(real);
}

void FilePlan::note_hook_path(const std::string& path) {
  const fs::path hooks = fs::path(trim(path, "/")).lexically_normal();
  if (path.starts_with('/') || path.starts_with('~') || hooks.empty() || hooks == "." ||
      *hooks.begin() == "..")
    return;
  hook_paths.insert(hooks);
  if (hooks.filename() == "_" && hooks.has_parent_path()) hook_paths.insert(hooks.parent_path());
}

void plan_files(const Policy& policy, const Vault& vault,
                const std::map<std::string, std::string>& placeholders, FilePlan& plan) {
  const SandboxSpec& spec = policy.sandbox;
  std::vector<FileRule> rules = spec.files;
  const bool has_files = !spec.own_location.empty() || !spec.profiles.empty();
  if (!has_files && std::ranges::none_of(policy.credentials, &CredentialSpec::login)) return;
  std::error_code error;
  plan.project = fs::current_path(error);
  if (error) fail("cannot tell the current folder: {}", error.message());
  for (const CredentialSpec& credential : policy.credentials) {
    if (!has_files || credential.provider == nullptr) continue;
    for (const std::string_view copy : split_words(credential.provider->copies, " "))
      rules.push_back({FileAccess::hidden, std::string(copy), credential.location});
  }
  plan.allows_nesting = spec.allows_nesting == true;
  Planner planner(vault, plan);
  planner.add_rules(rules);
  if (spec.guards_git) guard_git(plan);
  for (const CredentialSpec& credential : policy.credentials) {
    if (credential.login() != nullptr)
      about(credential.location,
            [&] { planner.add_login(*credential.renewal, placeholders.at(credential.name)); });
  }
  // Files first: a folder inside a cover needs nothing on the host.
  std::vector<std::string> scratch = spec.scratch;
  std::ranges::stable_partition(scratch, [](const std::string& text) { return !text.ends_with('/'); });
  for (const std::string& text : scratch) planner.add_scratch(text);
  planner.finish();
  for (const std::string& text : spec.redacted) planner.add_redacted(text);
  note_tracked_files(plan);
}

}  // namespace outgate
