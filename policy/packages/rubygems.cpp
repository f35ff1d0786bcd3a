// RubyGems' compact index, and the older one that a registry without it has.
//
//   versions, [latest_|prerelease_]specs.4.8.gz
//   info/NAME                                      the listing: a line for each version and platform
//   gems/NAME-VERSION[-PLATFORM].gem, quick/Marshal.4.8/NAME-VERSION[-PLATFORM].gemspec.rz

#include "policy/packages/parts.hpp"

namespace outgate {
namespace {

using Kind = Package::Kind;

bool is_name(std::string_view name) { return is_part(name, "-._", 128); }

Package listing_of(const std::string& name) { return {Kind::listing, name, "", "", path_of("info", name)}; }

std::optional<Package> parse(Segments path) {
  if (path.empty()) return std::nullopt;
  const std::string folder = join(path.first(path.size() - 1), "/");
  std::string_view last = path.back();
  if (folder.empty() && is_word_of(last, "versions specs.4.8.gz latest_specs.4.8.gz prerelease_specs.4.8.gz"))
    return Package{Kind::index, "", "", path.back(), path.back()};
  if (folder == "info" && is_name(last)) return listing_of(path.back());

  const bool is_gem = folder == "gems" && !take_ending(last, ".gem").empty();
  if (!is_gem && (folder != "quick/Marshal.4.8" || take_ending(last, ".gemspec.rz").empty()))
    return std::nullopt;
  const Halves halves = cut_at_version(last);
  if (!is_name(halves.before) || !is_version(halves.after, "-._")) return std::nullopt;
  return Package{is_gem ? Kind::file : Kind::release, std::string(halves.before),
                 std::string(cut(halves.after, "-").before), std::string(halves.after),
                 path_of(folder, path.back())};
}

Listed read_listing(Document& document) {
  const Halves halves = cut(document.text, "---");
  if (!halves.found) return std::nullopt;
  std::vector<ListedFile> files;
  for (const std::string_view line : split_words(halves.after, "\n")) {
    const std::string_view key = cut(line, " ").before;
    files.push_back(
        {std::string(key), "../" + path_of("gems", fmt::format("{}-{}.gem", document.name, key))});
  }
  return files;
}

}  // namespace

const Ecosystem kRubygems{
    .name = "rubygems",
    .registries = "https://rubygems.org/ https://index.rubygems.org/",
    .parse = parse,
    .is_routine =
        [](Segments path) { return path.empty() || join(path, "/").starts_with("api/v1/dependencies"); },
    .read_listing = read_listing,
    .listing_of = listing_of,
    .may_lack_listings = true,
    .why_no_min_age = "its index holds a checksum of each gem's versions, so that none can be hidden"};

}  // namespace outgate
