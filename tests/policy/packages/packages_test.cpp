#include <fmt/format.h>
#include <rapidcheck.h>

#include <map>

#include "base/clock.hpp"
#include "base/encoding.hpp"
#include "base/text.hpp"
#include "policy/evaluate/evaluate.hpp"
#include "policy/packages/package_rule.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

struct Sample {
  std::string ecosystem;
  std::vector<std::string> paths;
};

std::vector<Sample> samples() {
  const std::string hash(64, 'a');
  return {
      {"npm", {"left", "@sc%2fpkg", "left/1.0.0", "@sc/pkg/-/pkg-1.0.0-rc.1.tgz"}},
      {"pypi",
       {"simple/Left_Pad/", "packages/ab/left-1.0%2Bcpu-py3-none-any.whl.metadata", "x/a-b-2.0.tar.gz"}},
      {"apt",
       {"dists/stable/InRelease", "dists/s/main/by-hash/SHA256/" + hash, "pool/main/a/a/a_1%7e2_all.deb"}},
      {"cargo", {"config.json", "se/rd/serde", "3/a/abc", "crates/serde/1.0.0+x.1/download"}},
      {"go", {"github.com/!a/b/@v/list", "a.test/b/@v/v1.0.0.zip", "lookup/a.test/b@v1.0.0", "tile/8/0/001"}},
      {"maven", {"org/acme/a/1.0/a-1.0-sources.jar.sha1", "org/acme/a/maven-metadata.xml"}},
      {"rubygems", {"versions", "info/rack", "gems/http-2-0.11.0-x86_64-linux.gem"}},
      {"conda", {"noarch/repodata.json.zst", "linux-64/a-b-1.0-h1_0.conda"}},
      {"oci", {"v2/", "v2/a/b/manifests/1.0", "v2/a/b/blobs/sha256:" + hash}}};
}

class Grammar {
 public:
  explicit Grammar(const std::string& ecosystem)
      : policy_(policy_of(fmt::format("allow: [{{packages: {}, registry: m.test/r}}]", ecosystem))) {}

  std::optional<Download> read(const Request& request) const {
    const Decision decision = evaluate_request(*policy_, {Scheme::https, host("m.test"), 443}, request, {});
    return decision.allowed() ? std::optional(decision.downloads.at(0)) : std::nullopt;
  }

 private:
  PolicyPtr policy_;
};

template <typename T>
T any_of(const std::vector<T>& values) {
  return *rc::gen::elementOf(values);
}

// A real path, respelt and sometimes damaged.
std::string vary(const std::string& path) {
  const std::vector<std::string> noise = {"/", "/./", "/../", ";k=v", "?q", "%2f", "%25", "\\", "%00", ":",
                                          "!", "@",   "X",    "x",    "-",  ".",   "_",   "+",  "1",   "%20"};
  const size_t damaged = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, 2 * path.size()));
  std::string out = "/r/";
  for (size_t at = 0; at < path.size(); ++at) {
    if (at == damaged) out += any_of(noise);
    const bool in_escape = contains(path.substr(at < 2 ? 0 : at - 2, std::min<size_t>(at + 1, 3)), "%");
    const bool respelt = !in_escape && path[at] != '/' && *rc::gen::resize(100, rc::gen::inRange(0, 8)) == 0;
    out += respelt ? '%' + to_hex(path.substr(at, 1)) : path.substr(at, 1);
  }
  return out;
}

TEST(Packages, WhatLeavesDependsOnlyOnTheParsedParts) {
  for (const Sample& sample : samples()) {
    const Grammar grammar(sample.ecosystem);
    for (const std::string& path : sample.paths) EXPECT_TRUE(grammar.read({"GET", "", "/r/" + path})) << path;

    std::map<std::string, std::string> path_by_parts;
    int repeats = 0;
    const auto property = [&] {
      Request asked{"GET", "", vary(any_of(sample.paths))};
      const std::optional<Download> download = grammar.read(asked);
      if (!download) return;
      const Package& package = download->package;
      const auto [entry, is_new] =
          path_by_parts.emplace(fmt::format("{} {} {} {}", static_cast<int>(package.kind), package.name,
                                            package.version, package.file),
                                package.path);
      repeats += is_new ? 0 : 1;
      RC_ASSERT(entry->second == package.path);
      RC_ASSERT(package.path.find_first_of(";?#\\ ") == std::string::npos);
      RC_ASSERT(!contains('/' + percent_decode(package.path), "/."));

      const Url url = download->registry->url_of(package);
      if (!package.path.empty()) RC_ASSERT(grammar.read({"GET", "", url.target}).value().package == package);
      const Request plain = rebuild_request(*download, url, asked);
      for (const char* name : {"Accept", "Accept-Encoding", "User-Agent", "Range", "If-None-Match", "Cookie"})
        asked.fields.push_back({name, *rc::gen::container<std::string>(rc::gen::inRange('A', 'Z'))});
      const Request noisy = rebuild_request(*download, url, asked);
      RC_ASSERT(noisy.target == plain.target);
      RC_ASSERT(noisy.fields == plain.fields);
    };
    EXPECT_TRUE(rc::check(sample.ecosystem, property));
    EXPECT_GT(repeats, 10) << sample.ecosystem;
  }
}

TEST(Packages, NamesAndVersionsAreTakenFromFileNames) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"pypi", "x/Python_3par.Client-4.0-1-py3-none-any.whl", "python-3par-client 4.0"},
      {"pypi", "x/python-3parclient-4.0.tar.gz", "python-3parclient 4.0"},
      {"rubygems", "gems/http-2-0.11.0-x86_64-darwin-22.gem", "http-2 0.11.0"},
      {"cargo", "c/Sha-1/sha-1-0.9.0-rc.1.crate", "sha-1 0.9.0-rc.1"},
      {"npm", "@sc%2Fpkg/-/1.0.0/pkg-1.0.0.tgz", "@sc/pkg 1.0.0"},
      {"maven", "org/acme/a.b/1.0/a.b-1.0.pom", "org.acme:a.b 1.0"},
      {"go", "github.com/!acme/b/@v/v1.0.0+incompatible.mod", "github.com/Acme/b v1.0.0+incompatible"}};
  for (const auto& [ecosystem, path, expected] : cases) {
    const Package package = Grammar(ecosystem).read({"GET", "", "/r/" + path}).value().package;
    EXPECT_EQ(package.name + ' ' + package.version, expected);
  }
}

TEST(Packages, MistakesAreLoadErrors) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"{packages: pipy}", "did you mean `pypi`"},
      {"{packages: go, min_age: 7d}", "its author chooses"},
      {"{packages: maven, lockfile: pom.xml}", "use `only`"},
      {"{packages: pypi, only: ['a==1']}", "without versions"},
      {"{packages: pypi, paths: /a}", "not a key of a `packages` rule"},
      {"{packages: pypi, registry: 'https://a:b@m.test/'}", "cannot hold a password"},
      {"{packages: pypi, registry: 'ftp://m.test/'}", "not a registry's URL"},
      {"packages:npm", "none is built in"},
      {"packages:pypi, pypi.org", "would void it"},
      {"GET packages:pypi", "with no method"}};
  for (const auto& entry : cases) {
    const std::string error = error_of([&] { policy_of("allow: [" + entry.first + "]"); });
    EXPECT_THAT(error, StartsWith("p.yaml:1: "));
    EXPECT_THAT(error, HasSubstr(entry.second));
  }
}

TEST(Lockfile, ReadsEachForm) {
  const Pins python = Pins::parse(
      kPypi, "\xef\xbb\xbf# a\r\nLeft_Pad[x]==1.0 ; os_name=='a' \\\r\n  --hash=sha256:0\r\n", "r.txt");
  EXPECT_TRUE(python.has("left-pad", "1.0.0+cpu"));
  EXPECT_FALSE(python.has("left-pad", "1.0.1"));
  const Pins old =
      Pins::parse(kNpm, R"({"lockfileVersion": 1, "dependencies": {"a": {"version": "npm:@s/b@2.0.0",
      "dependencies": {"c": {"version": "3.0.0"}}}}})",
                  "l.json");
  EXPECT_TRUE(old.has("@s/b", "2.0.0") && old.has("c", "3.0.0") && !old.has("a", ""));

  EXPECT_THAT(error_of([] { Pins::parse(kPypi, "a==1\nb>=2\n", "r.txt"); }),
              StartsWith("r.txt:2: `b>=2` is not pinned"));
  EXPECT_THAT(error_of([] { Pins::parse(kPypi, "-r more.txt", "r.txt"); }),
              StartsWith("r.txt:1: another file"));
  EXPECT_THAT(error_of([] { Pins::parse(kNpm, "{\n\n<<<<<<< HEAD", "l.json"); }),
              StartsWith("l.json:3: not valid JSON"));
}

TEST(Listings, AnHtmlPageLosesItsYoungAndUndatedLinks) {
  Document page{
      "a", "text/html",
      R"(<A data-requires-python=">=3" HREF='x/a-1%2B1.zip?s=1&amp;t=2#h' data-upload-time="2020-01-01T01:00:00+01:00">1</A>)"
      R"(<a href=a-2.zip data-upload-time="2020-01-01T00:00:01Z">2</a><a href="a-3.zip">3</a>.)",
      "", parse_rfc3339("2020-01-01T00:00:00.5Z")};
  const std::vector<ListedFile> files = kPypi.read_listing(page).value();
  ASSERT_EQ(files.size(), 3U);
  EXPECT_EQ(files[0].file + ' ' + files[0].url, "a-1+1.zip x/a-1%2B1.zip?s=1&t=2");
  EXPECT_THAT(page.text, testing::EndsWith(">1</A>."));
}

}  // namespace
}  // namespace outgate
