#include "report/sighting.hpp"

#include <array>

#include "base/text.hpp"
#include "policy/github/intent.hpp"
#include "policy/packages/package_rule.hpp"

namespace outgate {
namespace {

// Most grammars would read nearly any path, so on an unknown host only one with such a mark counts.
struct Mark {
  const Ecosystem* ecosystem;
  std::string_view part;
  std::string_view ending;
};
constexpr std::array kMarks = {
    Mark{&kNpm, "/-/", ".tgz"},     Mark{&kPypi, "/simple/", "/"},      Mark{&kGo, "/@v/", ""},
    Mark{&kMaven, "", ".pom"},      Mark{&kRubygems, "/gems/", ".gem"}, Mark{&kConda, "/repodata.", ""},
    Mark{&kOci, "/manifests/", ""}, Mark{&kApt, "/dists/", "Release"}};

std::optional<Sighting> read_under(const Ecosystem& ecosystem, std::string registry, std::string_view rest) {
  const std::optional<std::vector<std::string>> path = package_segments(rest);
  const std::optional<Package> package = path ? ecosystem.parse(*path) : std::nullopt;
  if (!package) return std::nullopt;
  return Sighting{&ecosystem, std::move(registry), package->name, package->version,
                  package->kind == Package::Kind::file};
}

std::optional<Sighting> read_marked(const Mark& mark, const std::string& site, std::string_view path) {
  if (!contains(path, mark.part) || !path.ends_with(mark.ending)) return std::nullopt;
  // apt's grammar takes any folders before `dists`.
  const size_t first = mark.ecosystem == &kApt ? path.find(mark.part) : 0;
  for (size_t at = first; at != std::string_view::npos; at = path.find('/', at + 1)) {
    const std::string_view base = path.substr(0, at + 1);
    if (!base.ends_with(mark.ecosystem->last_folder) || !is_made_of(base, "/-._~") || contains(base, ".."))
      continue;
    if (std::optional<Sighting> found =
            read_under(*mark.ecosystem, site + std::string(base), path.substr(at)))
      return found;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Sighting> sight_download(const Crossing& crossing) {
  if (crossing.package) {
    const PackageNote& note = *crossing.package;
    const auto known = std::ranges::find(ecosystems(), note.ecosystem, &Ecosystem::name);
    if (known == ecosystems().end()) return std::nullopt;
    return Sighting{*known, note.registry, note.name, note.version, note.is_file};
  }
  if (!crossing.observed || crossing.method != "GET") return std::nullopt;
  const std::optional<Destination> destination = crossing.destination();
  if (!destination) return std::nullopt;
  const std::string site = Url{*destination, ""}.text(), url = site + crossing.path;
  for (const Ecosystem* ecosystem : ecosystems()) {
    for (const std::string_view registry : split_words(ecosystem->registries, " ")) {
      if (!url.starts_with(registry)) continue;
      if (std::optional<Sighting> found =
              read_under(*ecosystem, std::string(registry), url.substr(registry.size() - 1)))
        return found;
    }
  }
  for (const Mark& mark : kMarks) {
    if (std::optional<Sighting> found = read_marked(mark, site, crossing.path)) return found;
  }
  return std::nullopt;
}

std::optional<GithubUse> github_use_of(const Crossing& crossing) {
  const std::optional<Destination> destination = crossing.destination();
  if (!destination || crossing.operation.starts_with("git ")) return std::nullopt;
  GithubUse use;
  std::string operation = crossing.operation;
  if (crossing.receiver.starts_with("github:")) {
    use.repository = cut(crossing.receiver, ":").after;
    const bool is_public =
        crossing.host.ends_with("github.com") || crossing.host.ends_with(".githubusercontent.com");
    use.server = is_public ? "" : destination->authority();
  } else if (crossing.observed && crossing.host == "api.github.com") {
    const Request request{.method = crossing.method, .target = crossing.path};
    const GithubIntent intent = read_github_rest({"api"}, request, nullptr, false);
    if (intent.decision.refusal || intent.repositories.empty() || intent.needs.contains("push"))
      return std::nullopt;
    use.repository = intent.repositories.front();
    operation = intent.decision.operation;
  } else {
    return std::nullopt;
  }
  for (const std::string_view word : split_words(operation, " ")) {
    const std::string_view need =
        operation.starts_with("mutation") ? github_catalog()["mutations"].find(word).key : word;
    // The record does not say whether a comment was on an issue or on a pull request.
    if (need == "subject") use.may.insert(use.may.end(), {"issues", "pull_requests"});
    if (is_word_of(need, "pull_requests issues merge releases actions")) use.may.emplace_back(need);
  }
  return use;
}

void Mirrors::add(const Attempt& attempt) {
  constexpr size_t kMaxOfAnEcosystem = 32;
  const Crossing& crossing = attempt.crossing;
  const bool was_found =
      attempt.outcome != nullptr && attempt.outcome->status >= 200 && attempt.outcome->status < 400;
  if (crossing.refusal || !(crossing.package || (crossing.observed && was_found))) return;
  has_python_file_ = has_python_file_ || crossing.path.ends_with(".whl") ||
                     crossing.path.ends_with(".whl.metadata") ||
                     (crossing.path.ends_with(".tar.gz") && contains(crossing.path, "/packages/"));
  const std::optional<Sighting> download = sight_download(crossing);
  if (!download || download->registry.empty() || download->registry.size() > 512) return;
  const bool is_sure =
      download->ecosystem != &kPypi || crossing.package || download->registry == kPypi.registries;
  std::set<std::string>& urls = is_sure ? urls_[std::string(download->ecosystem->name)] : maybe_pypi_;
  if (urls.size() < kMaxOfAnEcosystem) urls.insert(download->registry);
}

Mirrors::Urls Mirrors::list() const {
  Urls urls = urls_;
  if (has_python_file_) urls[std::string(kPypi.name)].insert(maybe_pypi_.begin(), maybe_pypi_.end());
  return urls;
}

std::optional<std::string> url_of_plain_write(const Crossing& crossing) {
  if (!crossing.is_write() || !crossing.operation.empty() || contains(crossing.path, "/-/npm/v1/security/"))
    return std::nullopt;
  const std::optional<Destination> destination = crossing.destination();
  return destination ? std::optional(Url{*destination, crossing.path.substr(0, 200)}.text()) : std::nullopt;
}

}  // namespace outgate
