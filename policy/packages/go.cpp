// Go's module proxy and checksum database.
//
//   MODULE/@v/list, MODULE/@latest, MODULE/@v/VERSION.{info,mod,zip}
//   [sumdb/sum.golang.org/]{supported, latest, lookup/MODULE@VERSION, tile/…}

#include "policy/packages/parts.hpp"

namespace outgate {
namespace {

using Kind = Package::Kind;

constexpr size_t kMaxModuleLength = 256;

// A proxy fetches a module from the host that its path names. On these, a stranger cannot see that request.
constexpr std::string_view kKnownHosts =
    "github.com gitlab.com bitbucket.org codeberg.org golang.org google.golang.org cloud.google.com gopkg.in "
    "go.uber.org k8s.io sigs.k8s.io go.opentelemetry.io go.opencensus.io go.etcd.io go.mongodb.org "
    "go.yaml.in "
    "honnef.co rsc.io gonum.org modernc.org gorm.io cel.dev filippo.io mvdan.cc gotest.tools";

// A capital is written `!` and its lower case. Empty if the text is not written so.
std::string unescape(std::string_view text) {
  std::string out;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool escaped = text[i] == '!';
    if (escaped && (++i == text.size() || !is_letter(text[i]))) return {};
    if (text[i] != to_lower(text[i])) return {};
    out += escaped ? upper(text.substr(i, 1)) : text.substr(i, 1);
  }
  return out;
}

std::string escape(std::string_view text) {
  std::string out;
  for (const char c : text) out.append(c == to_lower(c) ? "" : "!") += to_lower(c);
  return out;
}

std::string module_of(std::string_view escaped) {
  std::string name = unescape(escaped);
  const std::vector<std::string_view> parts = split(name, "/");
  const auto is_element = [](std::string_view part) {
    return is_made_of(part, "-._~") && !part.starts_with('.') && !part.ends_with('.');
  };
  const std::optional<HostName> host = HostName::parse(parts.front());
  const bool is_valid = name.size() <= kMaxModuleLength && std::ranges::all_of(parts, is_element) && host &&
                        !host->address() && host->text() == parts.front() && contains(parts.front(), ".");
  return is_valid ? name : "";
}

std::optional<Package> make(Kind kind, std::string name, std::string version, std::string file,
                            std::string path) {
  if (name.empty()) return std::nullopt;
  const bool is_known = is_word_of(cut(name, "/").before, kKnownHosts);
  return Package{kind, std::move(name), std::move(version), std::move(file), std::move(path), "", !is_known};
}

bool is_release(std::string_view version) {
  return version.starts_with('v') && is_version(version.substr(1), "-.+");
}

bool is_tile(std::string_view path) {
  const std::vector<std::string_view> parts = split(path, "/");
  const auto is_number = [](std::string_view part) {
    take_ending(part, ".p");
    if (part.starts_with('x')) part.remove_prefix(1);
    return part == "data" || (part.size() <= 3 && parse_unsigned(part));
  };
  return parts.size() >= 3 && parts.size() <= 7 && std::ranges::all_of(parts, is_number);
}

std::optional<Package> parse_sums(std::string_view path, std::string_view prefix) {
  const std::string whole = fmt::format("{}{}", prefix, path);
  if (is_word_of(path, "supported latest") || (path.starts_with("tile/") && is_tile(path.substr(5))))
    return Package{Kind::index, "", "", whole, whole};
  const Halves halves = cut(cut(path, "/").after, "@");
  const std::string name = module_of(halves.before), version = unescape(halves.after);
  if (!path.starts_with("lookup/") || !is_release(version)) return std::nullopt;
  const std::string file = fmt::format("{}lookup", prefix);
  return make(Kind::metadata, name, version, file, path_of(file, escape(name) + '@' + escape(version)));
}

std::optional<Package> parse(Segments segments) {
  if (std::ranges::any_of(segments, [](const std::string& text) { return contains(text, "/"); }))
    return std::nullopt;
  const std::string path = join(segments, "/");
  constexpr std::string_view kSums = "sumdb/sum.golang.org/";
  if (path.starts_with(kSums)) return parse_sums(std::string_view(path).substr(kSums.size()), kSums);
  const Halves halves = cut(path, "/@");
  if (!halves.found) return parse_sums(path, "");
  const std::string name = module_of(halves.before);
  if (is_word_of(halves.after, "latest v/list")) {
    const std::string file = fmt::format("@{}", halves.after);
    return make(Kind::metadata, name, "", file, path_of(escape(name), file));
  }
  std::string_view rest = halves.after;
  const std::string ending(take_ending(rest, ".info .mod .zip"));
  const std::string version = rest.starts_with("v/") ? unescape(rest.substr(2)) : "";
  // `.info` also takes a branch or a revision.
  if (ending.empty() || !(ending == ".info" ? is_part(version, "-._+", 128) : is_release(version)))
    return std::nullopt;
  return make(ending == ".zip" ? Kind::file : Kind::metadata, name, version, ending,
              path_of(escape(name), "@v", escape(version) + ending));
}

// The client does not know where a package's path ends and its module's begins, so it tries every parent.
std::vector<Package> companions(const Package& found) {
  std::vector<Package> parents;
  for (Package parent = found; contains(parent.name, "/"); parents.push_back(parent))
    parent.name.resize(parent.name.rfind('/'));
  return parents;
}

}  // namespace

const Ecosystem kGo{.name = "go",
                    .registries = "https://proxy.golang.org/ https://sum.golang.org/",
                    .file_hosts = "storage.googleapis.com",
                    .parse = parse,
                    .companions = companions,
                    .why_no_min_age = "a module's time is that of its commit, which its author chooses",
                    .probes_names = true};

}  // namespace outgate
