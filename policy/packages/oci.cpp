// The OCI distribution API, for pulling. Under `v2/`:
//
//   (nothing)                  the client's first probe
//   NAME/manifests/TAG|DIGEST  a listing of blobs
//   NAME/blobs/DIGEST

#include "base/json.hpp"
#include "policy/packages/parts.hpp"

namespace outgate {
namespace {

using Kind = Package::Kind;

constexpr std::string_view kManifests =
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json";

bool is_digest(std::string_view text) {
  const Halves halves = cut(text, ":");
  return (halves.before == "sha256" && is_hex(halves.after, 64)) ||
         (halves.before == "sha512" && is_hex(halves.after, 128));
}

std::optional<Package> parse(Segments path) {
  if (path.empty()) return Package();
  if (path.size() < 3) return std::nullopt;
  const Segments folders = path.first(path.size() - 2);
  const std::string name = join(folders, "/");
  const auto is_folder = [](const std::string& text) {
    return is_part(text, "-._", 255) && text.front() != '_';
  };
  if (name.size() > 255 || name != lower(name) || !std::ranges::all_of(folders, is_folder))
    return std::nullopt;
  const std::string& what = path[path.size() - 2];
  const std::string& which = path.back();
  if (what == "blobs" && is_digest(which))
    return Package{Kind::file, name, "", which, path_of(name, what, which)};
  if (what != "manifests" || !(is_digest(which) || is_part(which, "-._", 128))) return std::nullopt;
  return Package{Kind::listing, name, which, "", path_of(name, what, which)};
}

Listed read_listing(Document& document) {
  const Json root = Json::parse(document.text);
  if (!root.is_object()) return std::nullopt;
  std::vector<ListedFile> files;
  for (const char* key : {"config", "layers", "manifests"}) {
    for (const Json& part : root[key].items()) files.push_back({part["digest"].text()});
  }
  return files;
}

}  // namespace

const Ecosystem kOci{
    .name = "oci",
    .registries = "https://registry-1.docker.io/v2/ https://index.docker.io/v2/",
    .file_hosts =
        "auth.docker.io production.cloudflare.docker.com production.cloudfront.docker.com "
        "docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com",
    .last_folder = "v2/",
    .parse = parse,
    .is_routine = [](Segments path) { return path.size() > 2 && path[path.size() - 2] == "referrers"; },
    .read_listing = read_listing,
    .accept = [](std::string_view, bool) { return kManifests; },
    .why_no_min_age = "an image's time is that of its build, which its author chooses",
    .uses_tokens = true};

}  // namespace outgate
