// Cargo's sparse index.
//
//   config.json   the settings, whose `dl` says where files are
//   PREFIX/NAME   the listing: a line of JSON for each version
//   …/NAME/VERSION/download, …/NAME-VERSION.crate

#include "base/clock.hpp"
#include "base/json.hpp"
#include "policy/packages/parts.hpp"

namespace outgate {
namespace {

using Kind = Package::Kind;

bool is_name(std::string_view name) { return is_part(name, "-_", 64); }

std::string prefix_of(const std::string& name) {
  if (name.size() <= 2) return std::to_string(name.size());
  return name.size() == 3 ? "3/" + name.substr(0, 1) : name.substr(0, 2) + '/' + name.substr(2, 2);
}

Package listing_of(const std::string& name) {
  return {Kind::listing, name, "", "", name.empty() ? "config.json" : prefix_of(name) + '/' + name};
}

std::optional<Package> parse(Segments path) {
  if (path.empty()) return std::nullopt;
  Package package = listing_of(is_name(path.back()) ? lower(path.back()) : "");
  if (lower(join(path, "/")) != package.path) return std::nullopt;
  return package;
}

std::optional<Package> parse_file(Segments path) {
  std::string_view last = path.empty() ? std::string_view() : path.back();
  Halves halves{};
  if (last == "download" && path.size() >= 3) {
    halves = {path[path.size() - 3], path[path.size() - 2]};
  } else if (!take_ending(last, ".crate").empty()) {
    halves = cut_at_version(last);
  }
  if (!is_name(halves.before) || !is_version(halves.after, "-.+")) return std::nullopt;
  return Package{Kind::file, lower(halves.before), std::string(halves.after), std::string(halves.after)};
}

std::string url_of(const std::string& pattern, const Json& release) {
  const std::string name = release["name"].text();
  std::string url =
      contains(pattern, "{") ? pattern : std::string(trim(pattern, "/")) + "/{crate}/{version}/download";
  url = replace_all(replace_all(url, "{crate}", name), "{version}", release["vers"].text());
  url = replace_all(replace_all(url, "{prefix}", prefix_of(name)), "{lowerprefix}", lower(prefix_of(name)));
  return replace_all(url, "{sha256-checksum}", release["cksum"].text());
}

// The client is not told that it needs a token, since Outgate holds that; nor where to publish.
Listed read_settings(Document& document) {
  Json root = Json::parse(document.text);
  document.settings = root["dl"].text();
  if (document.settings.empty()) return std::nullopt;
  root.keep_members([](std::string_view key, const Json&) { return key == "dl"; });
  document.text = root.dump();
  document.is_changed = true;
  return std::vector<ListedFile>(1);
}

Listed read_listing(Document& document) {
  if (document.name.empty()) return read_settings(document);
  std::vector<ListedFile> files;
  bool is_readable = true;
  keep_lines(document.text, [&](std::string_view line) {
    const Json release = Json::parse_leniently(line);
    is_readable = is_readable && release.is_object();
    files.push_back({release["vers"].text(), url_of(document.settings, release),
                     parse_rfc3339(release["pubtime"].text())});
    const bool hidden = document.hides(files.back().published);
    document.is_changed = document.is_changed || hidden;
    return !hidden;
  });
  return is_readable ? Listed(std::move(files)) : std::nullopt;
}

}  // namespace

const Ecosystem kCargo{.name = "cargo",
                       .registries = "https://index.crates.io/",
                       .file_hosts = "static.crates.io",
                       .parse = parse,
                       .parse_elsewhere = parse_file,
                       .canonical = lower,
                       .read_listing = read_listing,
                       .listing_of = listing_of,
                       .has_settings = true};

}  // namespace outgate
