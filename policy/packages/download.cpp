// Matching a request with `packages` rules.
#include <fmt/format.h>

#include "policy/packages/package_rule.hpp"

namespace outgate {
namespace {

using Kind = Package::Kind;

// With `limits.package_misses`, this bounds what made-up names can carry.
constexpr size_t kMaxPathLength = 512;
constexpr size_t kMaxNameEnd = 1024;
constexpr std::string_view kArchives =
    ".tgz .tar.gz .tar.bz2 .tar.xz .tar.zst .tar .zip .whl .egg .crate .gem";
// Where Artifactory, Nexus, Azure DevOps and npm's own protocol keep what is not a download.
constexpr std::string_view kApiFolders = "- api service ui _apis";

std::string letters_of(std::string_view text) {
  std::string letters = lower(text);
  std::erase_if(letters, std::not_fn(is_alphanumeric));
  return letters;
}

const PackageRule& packages_of(const Rule& rule) { return *rule.find<PackageRule>(); }

// With `from_root`, under the registry less its ecosystem's last folder.
std::optional<Segments> under(const Registry& registry, const Destination& destination, Segments path,
                              bool from_root = false) {
  const size_t depth = registry.folders.size() - (from_root && registry.root != registry.base.target ? 1 : 0);
  if (destination != registry.base.destination || path.size() < depth ||
      !std::ranges::equal(path.first(depth), Segments(registry.folders).first(depth))) {
    return std::nullopt;
  }
  return path.subspan(depth);
}

std::optional<Download> read_as(const Rule& rule, const Registry& registry, const Destination& destination,
                                const Request& request, Segments path) {
  const Ecosystem& ecosystem = *packages_of(rule).ecosystem;
  const std::optional<Segments> rest = under(registry, destination, path);
  std::optional<Package> package = rest ? ecosystem.parse(*rest) : std::nullopt;
  if (!rest && ecosystem.parse_beside != nullptr) {
    if (const auto beside = under(registry, destination, path, true))
      package = ecosystem.parse_beside(*beside);
  }
  // containerd tells a mirror which registry it stands for. That is not passed on.
  const std::string_view query = request.query();
  if (!query.empty() && !(ecosystem.uses_tokens && query.starts_with("ns=") && !contains(query, "&")))
    package.reset();
  if (!package && ecosystem.parse_elsewhere != nullptr) package = ecosystem.parse_elsewhere(path);
  if (!package || package->path.size() > kMaxPathLength) return std::nullopt;
  package->reaches_anywhere = package->reaches_anywhere && !packages_of(rule).names_host_of(*package);
  return Download{&rule, &packages_of(rule), &registry, std::move(*package)};
}

bool is_routine(const Rule& rule, const Destination& destination, Segments path) {
  const Ecosystem& ecosystem = *packages_of(rule).ecosystem;
  return std::ranges::any_of(packages_of(rule).registries, [&](const Registry& registry) {
    const std::optional<Segments> rest = under(registry, destination, path);
    return rest && ecosystem.is_routine != nullptr && ecosystem.is_routine(*rest);
  });
}

Refusal outside_grammar(const Rule& rule, const Request& request, bool is_read) {
  const std::string_view why = !is_read                  ? "nothing can be sent"
                               : request.query().empty() ? "this is not one"
                                                         : "those have no query";
  return {Reason::request_not_allowed, fmt::format("only downloads of {} packages are allowed here, and {}",
                                                   packages_of(rule).ecosystem->name, why)};
}

// Without downloads it is a refusal, whose package has a registry if the request was read as one.
Decision match_downloads(std::span<const Rule* const> rules, const Destination& destination,
                         const Request& request, const Principals& who) {
  const bool is_read = (request.method == "GET" || request.method == "HEAD") && !request.framing.has_body &&
                       request.upgrade.empty();
  const std::optional<std::vector<std::string>> path = package_segments(request.path());
  Decision found;
  std::optional<Download> refused;
  for (const Rule* rule : rules) {
    const PackageRule& packages = packages_of(*rule);
    for (const Registry& registry : packages.registries) {
      std::optional<Download> download;
      if (is_read && who.redirected && who.redirected->registry == registry.key) {
        const PackageRedirect& handed = *who.redirected;
        download = {rule, &packages, &registry, handed.package, true, handed.was_listed, handed.is_anonymous};
      } else if (is_read && path) {
        download = read_as(*rule, registry, destination, request, *path);
      }
      if (!download) continue;
      for (const Principal& principal : who.all) {
        if (!principal.credential.empty() && !principal.inherited)
          download->credential = principal.credential;
      }
      if (Refusal refusal = packages.check(download->package)) {
        found.refusal = std::move(refusal);
        refused = std::move(download);
      } else {
        found.downloads.push_back(std::move(*download));
      }
    }
  }
  std::ranges::stable_sort(found.downloads, {}, &Download::min_age);  // The most lenient first.
  for (const Download& download : found.downloads) add_once(found.rules, download.rule);
  if (!found.downloads.empty())
    return {.rules = std::move(found.rules), .downloads = std::move(found.downloads)};

  found.rules = refused ? std::vector{refused->rule} : std::vector(rules.begin(), rules.end());
  found.package = refused ? refused->note() : PackageNote{packages_of(*rules.front()).ecosystem->name};
  found.package->lists_errors = packages_of(*found.rules.front()).ecosystem->uses_tokens;
  if (!found.refusal) found.refusal = outside_grammar(*rules.front(), request, is_read);
  const auto excuses = [&](const Rule* rule) { return path && is_routine(*rule, destination, *path); };
  const bool may_be_routine = is_read || (request.method == "POST" && contains(request.path(), "/security/"));
  found.refusal.is_routine =
      found.refusal.is_routine || (may_be_routine && std::ranges::any_of(rules, excuses));
  found.refusal.looks_absent = refused ? refused->ecosystem().probes_names : found.refusal.is_routine;
  return found;
}

// Whether `only`, `lockfile` or `min_age` has a say.
bool is_narrowed(const Decision& found) {
  return found.downloads.empty() ? !found.package->registry.empty()
                                 : found.downloads.front().min_age().has_value();
}

// With a query, in another spelling or with more after it, the registry may serve the same package.
bool names_narrowed(std::span<const Rule* const> rules, const Destination& destination,
                    const std::string& path) {
  for (size_t end = 1; end <= std::min(path.size(), kMaxNameEnd); ++end) {
    if (end < path.size() && path[end] != '/') continue;
    for (const std::string& start : {path.substr(0, end), lower(path.substr(0, end))}) {
      if (is_narrowed(match_downloads(rules, destination, {.method = "GET", .target = start}, {})))
        return true;
    }
  }
  return false;
}

}  // namespace

std::optional<Decision> take_over_download(std::span<const Rule* const> rules, const Decision& others,
                                           const Destination& destination, const Request& request,
                                           const Principals& who) {
  if (others.allowed() && request.method != "GET" && request.method != "HEAD") return std::nullopt;
  Decision found = match_downloads(rules, destination, request, who);
  if (is_narrowed(found)) return found;
  // If another rule matched the path, its refusal says more.
  if (others.refusal) return found.allowed() || others.rules.empty() ? std::optional(found) : std::nullopt;
  // A grammar reads `/healthz` as a package, so a rule that spells such a path out keeps it.
  const auto spells_out = [&](const Rule* rule) {
    return is_one_of(Glob(std::string(request.path()), '/'), rule->paths);
  };
  // Nearly any path of two parts could be a package and a tag.
  const auto is_tag = [](const Package& package) {
    return package.kind == Kind::release && package.version.empty();
  };
  if (found.allowed() && !is_tag(found.downloads.front().package))
    return std::ranges::none_of(others.rules, spells_out) ? std::optional(found) : std::nullopt;
  const auto readings = path_readings(request.path(), false);
  const auto is_guarded = [&](const std::string& reading) {
    return names_narrowed(rules, destination, reading);
  };
  return !readings || std::ranges::any_of(*readings, is_guarded) ? std::optional(found) : std::nullopt;
}

// Whoever publishes a package may be able to choose its URL, and must not gain the credential's other uses,
// or a package that the rule refuses.
std::optional<PackageRedirect> read_listed_url(const Download& listing, std::span<const ListedFile> files,
                                               const ListedFile& file, const Url& url) {
  const Request request{.method = "GET", .target = url.target};
  const std::optional<std::vector<std::string>> path = package_segments(request.path());
  const std::optional<Download> read =
      path ? read_as(*listing.rule, *listing.registry, url.destination, request, *path) : std::nullopt;
  const bool is_read_as_file = read && read->package.kind == Kind::file;
  std::string_view stem = request.path();
  const bool is_archive = !take_ending(stem, kArchives).empty();
  if (is_read_as_file) {
    if (read->package.name != listing.package.name || read->package.file == file.file ||
        std::ranges::count(files, read->package.file, &ListedFile::file) > 0)
      return std::nullopt;
  } else if (read && !(read->package.kind == Kind::release && read->package.version.empty() && is_archive)) {
    return std::nullopt;  // Only a tag's place can be a file's too.
  }

  const auto rest = path ? under(*listing.registry, url.destination, *path, true) : std::nullopt;
  const auto is_plain = [](const std::string& part) {
    return is_made_of(part, "-._~+@ ") && !part.starts_with('.');
  };
  const bool is_own_file = rest && !rest->empty() && is_archive && !contains(url.target, "?") &&
                           std::ranges::all_of(*rest, is_plain) &&
                           !is_word_of(lower(rest->front()), kApiFolders);
  const PackageRule& packages = *listing.packages;
  if (!packages.only.empty() || packages.pins || packages.min_age) {
    const std::string_view name = listing.package.name;
    const bool is_unclear =
        url.destination == listing.registry->base.destination &&
        (!is_archive || !contains(letters_of(stem), letters_of(name.substr(name.rfind('/') + 1))));
    if (is_unclear || tidy_path(request.path()) != request.path()) return std::nullopt;
  }
  const std::string version =
      is_read_as_file && file.file.ends_with(read->package.file) ? read->package.version : file.file;
  return PackageRedirect{
      listing.registry->key, {Kind::file, listing.package.name, version, file.file}, true, !is_own_file};
}

const Ecosystem& Download::ecosystem() const { return *packages->ecosystem; }
const std::optional<Duration>& Download::min_age() const { return packages->min_age; }

bool Download::must_be_listed() const {
  return !was_handed_out && ecosystem().read_listing != nullptr &&
         (package.kind == Kind::file || package.kind == Kind::release);
}

PackageNote Download::note() const {
  return {ecosystem().name,      package.name,
          package.version,       package.kind == Kind::file && package.suffix.empty(),
          registry->base.text(), ecosystem().uses_tokens};
}

Request rebuild_request(const Download& download, const Url& url, const Request& asked) {
  const Ecosystem& ecosystem = download.ecosystem();
  const Kind kind = download.package.kind;
  std::string_view accept = "*/*";
  if (ecosystem.accept != nullptr && kind == Kind::listing)
    accept = ecosystem.accept(all_values(asked.fields, "Accept"), download.min_age().has_value());
  const bool takes_gzip =
      kind == Kind::listing || (kind != Kind::file && field_value(asked.fields, "Range").empty() &&
                                contains(all_values(asked.fields, "Accept-Encoding"), "gzip"));
  return {.method = asked.method == "HEAD" ? "HEAD" : "GET",
          .target = url.target,
          .fields = {{"User-Agent", "outgate"},
                     {"Accept", std::string(accept)},
                     {"Accept-Encoding", takes_gzip ? "gzip" : "identity"}}};
}

}  // namespace outgate
