// Python's simple repository API (PEPs 503, 658, 691 and 700), in HTML and JSON.
//
//   NAME/            the listing
//   FILE[.metadata]  a wheel or source archive, wherever the listing puts it
//
// Beside `simple/` is PyPI's own API, which Poetry uses: pypi/NAME[/VERSION]/json

#include "base/clock.hpp"
#include "base/json.hpp"
#include "policy/packages/parts.hpp"

namespace outgate {
namespace {

using Kind = Package::Kind;

constexpr size_t kMaxNameLength = 128;
constexpr size_t kMaxFileLength = 255;
constexpr std::string_view kJson =
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html; q=0.1, text/html; q=0.01";

std::string canonical(std::string_view name) {
  std::string out;
  for (const char c : name) {
    const bool separates = c == '-' || c == '_' || c == '.';
    if (!separates || !out.ends_with('-')) out += separates ? '-' : to_lower(c);
  }
  return out;
}

Package listing_of(const std::string& name) { return {Kind::listing, name, "", "", name + '/'}; }

std::optional<Package> parse_file(Segments path) {
  std::string_view file = path.empty() ? std::string_view() : path.back();
  const std::string_view suffix = take_ending(file, ".metadata");
  std::string_view stem = file;
  const std::string_view ending = take_ending(stem, ".whl .tar.gz .zip .tar.bz2 .tar.xz .tgz");
  Halves halves = ending == ".whl" ? cut(stem, "-") : cut_at_version(stem);
  if (ending == ".whl") halves.after = cut(halves.after, "-").before;
  if (ending.empty() || !is_part(file, "-._+!", kMaxFileLength) ||
      !is_part(halves.before, "-._", kMaxNameLength) || !is_version(halves.after, "-._+!")) {
    return std::nullopt;
  }
  return Package{Kind::file, canonical(halves.before), std::string(halves.after), std::string(file), "",
                 suffix};
}

// Some indexes keep files beside the projects' folders.
std::optional<Package> parse(Segments path) {
  if (path.size() != 1 || !is_part(path[0], "-._", kMaxNameLength) || parse_file(path)) return std::nullopt;
  return listing_of(canonical(path[0]));
}

std::optional<Package> parse_api(Segments path) {
  if (path.size() < 3 || path.size() > 4 || path.front() != "pypi" || path.back() != "json" ||
      !is_part(path[1], "-._", kMaxNameLength) || (path.size() == 4 && !is_version(path[2], "-._+!")))
    return std::nullopt;
  const std::string name = canonical(path[1]);
  if (path.size() == 3)
    return Package{Kind::metadata, name, "", "json", path_of("pypi", name, "json"), "", false, true};
  return Package{Kind::release, name, path[2], path[2], path_of("pypi", name, path[2], "json"), "",
                 false,         true};
}

// The oldest file of that version, whose spelling of it is the one that leaves.
const ListedFile* find_release(std::span<const ListedFile> files, Package& release, bool /*exactly*/) {
  const std::string wanted = python_version(release.version);
  const ListedFile* oldest = nullptr;
  for (const ListedFile& file : files) {
    const std::optional<Package> one = parse_file({&file.file, 1});
    if (!one || python_version(one->version) != wanted) continue;
    if (oldest == nullptr || one->version == release.version)
      release.path = path_of("pypi", release.name, one->version, "json");
    if (oldest == nullptr ||
        file.published.value_or(WallTime::max()) < oldest->published.value_or(WallTime::max()))
      oldest = &file;
  }
  return oldest;
}

ListedFile listed(std::string_view link, std::string_view time) {
  const std::string_view url = cut(link, "#").before;
  const std::string_view path = cut(url, "?").before;
  return {percent_decode(path.substr(path.rfind('/') + 1)), std::string(url), parse_rfc3339(time)};
}

Listed read_json(Document& document) {
  Json root = Json::parse_leniently(document.text);
  if (!root["files"].is_array()) return std::nullopt;
  std::vector<ListedFile> files;
  std::vector<std::string> gone, left;
  root["files"].keep_items([&](const Json& entry) {
    const ListedFile& file = files.emplace_back(listed(entry["url"].text(), entry["upload-time"].text()));
    const bool hidden = document.hides(file.published);
    if (const auto package = document.newest ? parse_file({&file.file, 1}) : std::nullopt)
      (hidden ? gone : left).push_back(package->version);
    document.is_changed = document.is_changed || hidden;
    return !hidden;
  });
  if (!document.is_changed) return files;
  std::ranges::sort(gone);
  std::ranges::sort(left);
  root["versions"].keep_items([&](const Json& version) {
    return !std::ranges::binary_search(gone, version.text()) ||
           std::ranges::binary_search(left, version.text());
  });
  document.text = root.dump();
  return files;
}

std::string attribute(std::string_view tag, std::string_view name) {
  const size_t at = lower(tag).find(fmt::format("{}=", name));
  std::string_view value = at == std::string::npos ? "" : tag.substr(at + name.size() + 1);
  const bool quoted = value.starts_with('"') || value.starts_with('\'');
  value = quoted ? cut(value.substr(1), value.substr(0, 1)).before
                 : value.substr(0, value.find_first_of(" \t\n>"));
  return replace_all(replace_all(replace_all(value, "&#43;", "+"), "&#x2F;", "/"), "&amp;", "&");
}

Listed read_html(Document& document) {
  const std::string_view text = document.text;
  const std::string folded = lower(text);
  std::vector<ListedFile> files;
  std::string kept;
  size_t copied = 0;
  for (size_t at = folded.find("<a"); at != std::string::npos; at = folded.find("<a", at)) {
    // Some pages leave the `>` of `data-requires-python` bare, so a link runs to its closing tag.
    const size_t end = std::min(folded.find("</a>", at), text.size() - 4) + 4;
    const std::string_view link = text.substr(at, end - at);
    files.push_back(listed(attribute(link, "href"), attribute(link, "data-upload-time")));
    if (document.hides(files.back().published)) {
      kept += text.substr(copied, at - copied);
      copied = end;
      document.is_changed = true;
    }
    at = end;
  }
  if (document.is_changed) document.text = kept.append(text.substr(copied));
  return files;
}

Listed read_listing(Document& document) {
  if (contains(document.type, "json")) return read_json(document);
  Listed files = document.text.size() < 4 ? std::vector<ListedFile>() : read_html(document);
  const auto is_its_own = [&](const ListedFile& file) {
    const std::optional<Package> package = parse_file({&file.file, 1});
    return package ? package->name == document.name
                   : canonical(file.file).starts_with(document.name + '-') && file.file.ends_with(".egg");
  };
  if (std::ranges::any_of(*files, is_its_own)) return files;
  // It may be a web server's list of a folder.
  document.text = "<!DOCTYPE html>\n";
  document.is_changed = true;
  return std::vector<ListedFile>();
}

}  // namespace

const Ecosystem kPypi{
    .name = "pypi",
    .registries = "https://pypi.org/simple/",
    .file_hosts = "files.pythonhosted.org",
    .last_folder = "simple/",
    .parse = parse,
    .parse_elsewhere = parse_file,
    .parse_beside = parse_api,
    .is_routine = [](Segments path) { return join(path, "/") == "pip"; },
    .canonical = canonical,
    .read_listing = read_listing,
    .listing_of = listing_of,
    .find_release = find_release,
    .accept = [](std::string_view offered, bool) { return contains(offered, "json") ? kJson : "text/html"; }};

}  // namespace outgate
