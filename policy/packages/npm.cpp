// npm's registry, which pnpm, Yarn and Bun also speak.
//
//   NAME                     the listing
//   NAME/VERSION, NAME/TAG   one version's part of it
//   NAME/-/NAME-VERSION.tgz  a file; mirrors also put the scope or the version after `/-/`
#include <array>
#include <set>

#include "base/clock.hpp"
#include "base/json.hpp"
#include "policy/packages/parts.hpp"

namespace outgate {
namespace {

using Kind = Package::Kind;
using Words = std::span<const std::string_view>;

constexpr size_t kMaxNameLength = 214;
constexpr std::string_view kFull = "application/json";
constexpr std::string_view kShort =
    "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8, */*";

// The slash of a scoped name comes escaped or bare.
std::vector<std::string_view> words_of(Segments path) {
  std::vector<std::string_view> words;
  for (const std::string& segment : path) std::ranges::copy(split(segment, "/"), std::back_inserter(words));
  return words;
}

std::string name_of(Words words) {
  // As validate-npm-package-name has it for packages that exist: what encodeURIComponent() leaves alone.
  const auto is_plain = [](std::string_view word) {
    return word.size() <= kMaxNameLength && is_made_of(word, "-._~'!()*") && !word.starts_with('.') &&
           word != "-";
  };
  if (words.size() == 1 && is_plain(words[0])) return std::string(words[0]);
  const bool is_scoped = words.size() == 2 && words[0].starts_with('@') && is_plain(words[0].substr(1)) &&
                         is_plain(words[1]) && words[0].size() + words[1].size() < kMaxNameLength;
  return is_scoped ? fmt::format("{}/{}", words[0], words[1]) : "";
}

Package listing_of(const std::string& name) {
  return {Kind::listing, name, "", "", replace_all(name, "/", "%2f")};
}

std::string tag_key(std::string_view tag) { return fmt::format("tag {}", tag); }

// `whole` says that nothing may stand before the name.
std::optional<Package> parse_file(Words words, bool whole) {
  const auto dash = static_cast<size_t>(std::ranges::find(words, "-") - words.begin());
  if (dash == 0 || dash + 1 >= words.size() || dash + 3 < words.size()) return std::nullopt;
  const size_t first = dash >= 2 && words[dash - 2].starts_with('@') ? dash - 2 : dash - 1;
  const std::string name = name_of(words.subspan(first, dash - first));
  const std::string stem = fmt::format("{}-", words[dash - 1]);
  std::string_view version = words.back();
  if (name.empty() || !version.starts_with(stem) || take_ending(version, ".tgz").empty()) return std::nullopt;
  version.remove_prefix(stem.size());
  if (!is_version(version, "-.+") || (whole && first != 0)) return std::nullopt;
  if (dash + 3 == words.size() && words[dash + 1] != version && words[dash + 1] != words[first])
    return std::nullopt;
  return Package{Kind::file, name, std::string(version), std::string(version),
                 whole ? path_of(name, "-", fmt::format("{}{}.tgz", stem, version)) : ""};
}

std::optional<Package> parse_elsewhere(Segments path) {
  const std::vector<std::string_view> words = words_of(path);
  // GitHub Packages: download/@SCOPE/NAME/VERSION/HASH.
  if (words.size() != 5 || words[0] != "download" || !is_hex(words[4], 40)) return parse_file(words, false);
  const std::string name = name_of(Words(words).subspan(1, 2)), version(words[3]);
  return name.empty() || !is_version(version, "-.+")
             ? std::nullopt
             : std::optional(Package{Kind::file, name, version, version});
}

std::optional<Package> parse(Segments path) {
  const std::vector<std::string_view> words = words_of(path);
  if (const std::string name = name_of(words); !name.empty()) return listing_of(name);
  if (words.size() < 2 || is_one_of("-", words)) return parse_file(words, true);
  const std::string name = name_of(Words(words).first(words.size() - 1));
  const std::string version(words.back());
  const bool is_tag = is_part(version, "-._", 64) && is_letter(version.front());
  if (name.empty() || !(is_tag || is_version(version, "-.+"))) return std::nullopt;
  return Package{Kind::release, name, is_tag ? "" : version, is_tag ? tag_key(version) : version,
                 listing_of(name).path + '/' + path_of(version)};
}

const ListedFile* find_release(std::span<const ListedFile> files, Package& release, bool exactly) {
  auto found = std::ranges::find(files, release.file, &ListedFile::file);
  if (found != files.end() && !found->stands_for.empty()) {
    release.version = found->stands_for;
    if (exactly) release.path = listing_of(release.name).path + '/' + path_of(release.version);
    found = std::ranges::find(files, release.version, &ListedFile::file);
  }
  return found != files.end() && is_version(release.version, "-.+") ? &*found : nullptr;
}

// The audit, signing keys, and each client's look for a newer self.
bool is_routine(Segments path) {
  const std::string text = join(path, "/");
  return text.starts_with("-/npm/v1/security/") || text.starts_with("-/npm/v1/attestations/") ||
         is_word_of(text, "-/npm/v1/keys -/ping npm pnpm");
}

// Nothing for a prerelease.
std::optional<std::array<uint64_t, 3>> release_number(std::string_view version) {
  const std::vector<std::string_view> parts = split(cut(version, "+").before, ".");
  std::array<uint64_t, 3> number{};
  for (size_t i = 0; i < number.size(); ++i) {
    const std::optional<uint64_t> part = parts.size() == 3 ? parse_unsigned(parts[i]) : std::nullopt;
    if (!part) return std::nullopt;
    number[i] = *part;
  }
  return number;
}

// `latest` falls back to the highest release below it. Other tags go with their versions.
void hide(Json& root, const std::set<std::string, std::less<>>& hidden) {
  const auto stays = [&](std::string_view version, const Json&) { return !hidden.contains(version); };
  root["versions"].keep_members(stays);
  root["time"].keep_members(stays);
  Json tags = root["dist-tags"];
  const std::string latest = tags["latest"].text();
  tags.keep_members([&](std::string_view, const Json& version) { return !hidden.contains(version.text()); });
  if (!hidden.contains(latest)) return;
  const auto ceiling = release_number(cut(latest, "-").before);
  std::string_view best;
  for (const auto& [version, ignored] : root["versions"].members()) {
    const auto number = release_number(version);
    if (number && (!ceiling || number <= ceiling) && number > release_number(best)) best = version;
  }
  if (!best.empty()) tags.set("latest", best);
}

Listed read_listing(Document& document) {
  Json root = Json::parse_leniently(document.text);
  if (!root.is_object()) return std::nullopt;
  std::vector<ListedFile> files;
  std::set<std::string, std::less<>> hidden;
  const Json times = root["time"];
  for (const auto& [version, release] : root["versions"].members()) {
    files.push_back(
        {std::string(version), release["dist"]["tarball"].text(), parse_rfc3339(times[version].text())});
    if (document.hides(files.back().published)) hidden.emplace(version);
  }
  if (!hidden.empty()) hide(root, hidden);
  for (const auto& [tag, version] : root["dist-tags"].members()) {
    if (!files.empty()) files.push_back({tag_key(tag), "", WallTime(), version.text()});
  }
  if (hidden.empty()) return files;
  document.text = root.dump();
  document.is_changed = true;
  return files;
}

}  // namespace

const Ecosystem kNpm{.name = "npm",
                     .parse = parse,
                     .parse_elsewhere = parse_elsewhere,
                     .is_routine = is_routine,
                     .read_listing = read_listing,
                     .listing_of = listing_of,
                     .find_release = find_release,
                     // Only the full document has dates.
                     .accept = [](std::string_view offered, bool with_dates) {
                       return !with_dates && contains(offered, "install-v1") ? kShort : kFull;
                     }};

}  // namespace outgate
