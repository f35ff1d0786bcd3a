// Maven's repository layout, which Gradle and sbt also use. A package is named GROUP:ARTIFACT.
//
//   GROUP…/ARTIFACT/VERSION/ARTIFACT-VERSION[-CLASSIFIER].TYPE
//   GROUP…[/ARTIFACT[/VERSION]]/maven-metadata.xml
//
// Each may be followed by the ending of a signature or a checksum.

#include "policy/packages/parts.hpp"

namespace outgate {
namespace {

using Kind = Package::Kind;

constexpr size_t kMaxDepth = 16;
constexpr std::string_view kChecksums = ".sha1 .md5 .sha256 .sha512";

std::string name_of(Segments folders) {
  return join(folders.first(folders.size() - 1), ".") + ':' + folders.back();
}

std::optional<Package> parse(Segments path) {
  const auto is_segment = [](const std::string& text) { return is_part(text, "-._+~", 200); };
  if (path.size() < 2 || path.size() > kMaxDepth || !std::ranges::all_of(path, is_segment))
    return std::nullopt;
  const Segments folders = path.first(path.size() - 1);
  std::string_view stem = path.back();
  take_ending(stem, kChecksums);
  take_ending(stem, ".asc");
  std::string_view version = folders.back();
  const bool is_snapshot = !take_ending(version, "SNAPSHOT").empty();
  const bool is_metadata = stem == "maven-metadata.xml";

  Package package{is_metadata ? Kind::metadata : Kind::file, "", "", path.back(), path_of(join(path, "/"))};
  const bool has_version = !is_metadata || is_snapshot;
  const Segments named = has_version ? folders.first(folders.size() - 1) : folders;
  // A dot in a group's folder would give one name two paths.
  const auto has_dot = [](const std::string& folder) { return contains(folder, "."); };
  if (named.size() < (has_version ? 2 : 1) || std::ranges::any_of(named.first(named.size() - 1), has_dot))
    return std::nullopt;
  package.name = name_of(named);
  if (has_version) package.version = folders.back();
  if (is_metadata) return package;

  // A snapshot's file has a time where its folder has `SNAPSHOT`.
  // sbt's plug-ins have its version and Scala's in their folder's name, and may lack them in their files'.
  for (std::string_view artifact = named.back();; artifact = artifact.substr(0, artifact.rfind('_'))) {
    const std::string start = fmt::format("{}-{}", artifact, version);
    const std::string_view rest = stem.substr(std::min(start.size(), stem.size()));
    if (stem.starts_with(start) && contains(rest, ".") && !rest.ends_with('.') &&
        (is_snapshot || rest.starts_with('-') || rest.starts_with('.')))
      return package;
    if (!contains(artifact, "_")) return std::nullopt;
  }
}

std::vector<Package> companions(const Package& found) {
  std::vector<Package> others;
  for (const std::string_view ending : split(kChecksums, " ")) others.emplace_back(found).file += ending;
  if (std::string_view stem = found.file; !take_ending(stem, ".pom").empty()) {
    for (const char* ending : {".jar", ".module", "-sources.jar", "-javadoc.jar"})
      others.emplace_back(found).file = std::string(stem) + ending;
  }
  return others;
}

}  // namespace

const Ecosystem kMaven{.name = "maven",
                       .registries = "https://repo.maven.apache.org/maven2/ https://repo1.maven.org/maven2/",
                       .parse = parse,
                       .is_routine = [](Segments path) { return !path.empty() && path.front() == ".meta"; },
                       .companions = companions,
                       .why_no_min_age = "its metadata does not say when a version was published"};

}  // namespace outgate
