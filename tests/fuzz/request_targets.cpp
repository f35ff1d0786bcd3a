// What a request is judged by: its target, its credentials and its body.

#include <fmt/format.h>
#include "base/encoding.hpp"
#include "base/text.hpp"
#include "identity/forms.hpp"
#include "identity/injector.hpp"
#include "identity/jwt.hpp"
#include "identity/sigv4.hpp"
#include "policy/evaluate/evaluate.hpp"
#include "policy/evaluate/method_field.hpp"
#include "policy/load/assemble.hpp"
#include "policy/match/path_readings.hpp"
#include "policy/operations/git_push.hpp"
#include "policy/operations/graphql_document.hpp"
#include "policy/packages/package_rule.hpp"
#include "proxy/filters/filters.hpp"
#include "tests/fuzz/targets.hpp"

namespace outgate {
namespace {

using namespace std::string_literals;

constexpr std::string_view kSecret = "made-up-secret-of-the-fuzzer";

const PolicyPtr& policy() {
  static const PolicyPtr loaded = [] {
    std::string text = R"(
credentials:
  api: {hosts: api.test, env: KEY, header: X-Key, placeholder: holder}
  lab: {provider: gitlab, hosts: api.test, placeholder: lab-holder}
  aws: {provider: aws, hosts: api.test, placeholder: AKIAHOLDER}
deny: [web.test/pub/private/**]
allow:
- api.test
- {host: other.test}
- {host: web.test, paths: /pub/**, query: {q: "*"}}
- {git: git.test/acme/app, push: refs/heads/agent/*}
- {host: graphql.test, graphql: [query, "mutation:create*"]}
- {host: mcp.test, mcp_tools: read_*}
)";
    for (const char* name : {"anthropic", "openai", "google"})
      text += fmt::format("- {{service: {0}, host: {0}.test, as: anyone}}\n", name);
    for (const Ecosystem* one : ecosystems())
      text += fmt::format("- {{packages: {0}, registry: 'https://{0}.test/'}}\n", one->name);
    return make_policy(read_policy(text, "fuzz"));
  }();
  return loaded;
}

Destination at(std::string_view name) {
  return {Scheme::https, HostName::parse(fmt::format("{}.test", name)).value(), 443};
}

// As the codecs let it through.
bool is_target(std::string_view text) {
  return text.starts_with('/') && std::ranges::all_of(text, is_visible) && !contains(text, "#");
}

Decision post(std::string_view name, std::string target, std::string type, std::string_view bytes) {
  const Body body(bytes);
  const Request request{
      "POST", "", std::move(target), {{"Content-Type", std::move(type)}}, {true, bytes.size()}};
  return evaluate_request(*policy(), at(name), request, {}, &body);
}

void target(std::string_view input) {
  if (const std::optional<Url> url = Url::parse(input))
    insist(Url::parse(url->text())->text() == url->text(), "a URL has one spelling");
  Url{at("web"), "/a/b?c"}.resolve(input);
  if (const std::optional<Cidr> range = Cidr::parse(input))
    insist(range->contains(range->first()), "a range holds its first address");
  const Request request{"GET", "", std::string(input)};
  if (!is_target(input) || !evaluate_request(*policy(), at("web"), request, {}).allowed()) return;
  const std::string decoded = percent_decode(request.path());
  for (const std::string& path :
       {tidy_path(request.path()), tidy_path(decoded), tidy_path(replace_all(decoded, "\\", "/"))})
    insist(path.starts_with("/pub/") && !lower(path).starts_with("/pub/private/"),
           "no server reads an allowed path as another");
}

Session& fuzzed_session() {
  static Session session("fuzz", policy(),
                         {{{"api", {Secret(std::string(kSecret))}},
                           {"lab", {Secret("lab-" + std::string(kSecret))}},
                           {"aws", {Secret("aws-" + std::string(kSecret)), "", "AKIAREAL"}}}},
                         std::make_shared<Log>("/dev/null"));
  return session;
}

// The input is a target, fields and a body, laid out as in HTTP/1 but with bare line feeds.
void credentials(std::string_view input) {
  Session& session = fuzzed_session();
  const Halves halves = cut(input, "\n\n");
  const std::vector<std::string_view> lines = split(halves.before, "\n");
  Jwt::parse(input);
  KeySet::parse(input);
  if (!is_target(lines.front()) || contains_ignoring_case(percent_decode(input), kSecret.substr(8))) return;
  for (const std::string_view name : {"api", "other"}) {
    const Destination destination = at(name);
    std::string body(halves.after);
    Request request{"POST", "", std::string(lines.front()), {}, {!body.empty(), body.size()}};
    for (const std::string_view line : std::span(lines).subspan(1)) {
      const Halves field = cut(line, ":");
      if (is_token(field.before) && std::ranges::none_of(field.after, is_control))
        request.fields.push_back({std::string(field.before), std::string(trim(field.after))});
    }
    const std::vector<const Provider*> providers = providers_at(*policy(), destination);
    const std::string_view form = body_has_slots(request, providers) ? std::string_view(body) : "";
    const RequestCredentials credentials(request, form, destination, session, providers);
    const Decision decision = evaluate_request(*policy(), destination, request, credentials.who());
    if (!decision.allowed()) continue;
    insist(credentials.identity(decision).kind != Identity::Kind::foreign, "no stranger passes");
    const Injected injected =
        inject_credentials(request, body, destination, credentials, decision, session.vault());
    for (std::string_view rest = body;
         injected.body_filter && !rest.empty() && injected.body_filter->step(rest, true);)
      continue;
    std::string all = request.target + body;
    for (const Field& field : request.fields) all += field.value;
    insist(!contains(body, kSecret), "no secret is written into a body");
    insist(name == "api" || !contains(all, kSecret), "a secret goes only to its own host");
    insist(request.framing.length == body.size() && is_target(request.target),
           "a swap keeps the request well formed");
  }
}

void packages(std::string_view input) {
  for (const Ecosystem* ecosystem : ecosystems()) {
    if (ecosystem->read_listing != nullptr && !input.starts_with('/')) {
      Document document{"left", input.starts_with('{') ? "application/json" : "text/html", std::string(input),
                        "https://cargo.test/{crate}", WallTime(std::chrono::years(55))};
      ecosystem->read_listing(document);
    }
    if (!is_target(input)) continue;
    const Decision decision =
        evaluate_request(*policy(), at(ecosystem->name), {"GET", "", std::string(input)}, {});
    for (const Download& download : decision.downloads) {
      const std::string path = '/' + download.package.path;
      insist(is_target(path) && !contains(path, "?") && tidy_path(path) == path,
             "what leaves is a plain path under the registry");
      if (ecosystem->companions != nullptr) ecosystem->companions(download.package);
    }
  }
}

void git(std::string_view input) {
  size_t scanned = 0;
  has_ref_updates(input, scanned);
  const Push push = Push::parse(input);
  push.report("no");
  post("git", "/acme/app.git/info/lfs/objects/batch", "application/vnd.git-lfs+json", input);
  if (is_target(input)) evaluate_request(*policy(), at("git"), {"GET", "", std::string(input)}, {});
  if (!post("git", "/acme/app.git/git-receive-pack", "application/x-git-receive-pack-request", input)
           .allowed())
    return;
  for (const Push::Update& update : push.updates)
    insist(update.ref.starts_with("refs/heads/agent/") && !contains(update.ref, "..") && !update.deletes,
           "only listed refs are pushed to");
}

void graphql(std::string_view input) {
  post("graphql", "/", "application/json", input);
  if (is_target(input)) evaluate_request(*policy(), at("graphql"), {"GET", "", std::string(input)}, {});
  if (!post("graphql", "/", "application/graphql", input).allowed()) return;
  size_t tokens = 0;
  const GraphqlDocument document = GraphqlDocument::parse(input, tokens);
  for (const GraphqlDocument::Definition& operation : document.operations) {
    for (const GraphqlDocument::Selected* field : document.fields_of(operation.top))
      insist(operation.type == "query" || field->name.starts_with("create") || field->name == "__typename",
             "only listed mutations pass");
  }
}

void json(std::string_view input) {
  Json::Fault fault{};
  const Json strict = Json::parse_strictly(input, fault), plain = Json::parse(input);
  insist(!strict || !plain || strict.dump() == plain.dump(), "the two readers agree");
  struct Idle final : Json::Reader {
    Use choose(size_t /*depth*/, std::string_view /*key*/) override { return Use::look_into; }
    void take(size_t /*depth*/, std::string_view /*key*/, const Json& /*value*/) override {}
  } idle;
  insist(Json::read_strictly(input, idle).has_value() == !strict, "a pass with no tree is as strict");
  json_members(input);
  MethodFieldScanner({.fields = {{"Content-Type", "multipart/json"}}}, [](const std::string&) {
    return true;
  }).scan(input);
  tool_list_filter(fuzzed_session(), {Glob("read_*", Glob::kNoSeparator)})->on_data(input, true);
  post("mcp", "/", "application/json", input);
  post("anthropic", "/v1/messages", "application/json", input);
  post("openai", "/v1/responses", "application/json", input);
  post("google", "/v1beta/models/m:generateContent", "application/json", input);
}

std::string packet(const std::string& line) { return fmt::format("{:04x}{}", line.size() + 4, line); }

}  // namespace

std::vector<FuzzTarget> request_targets() {
  const std::string hash(64, 'a'),
      update = std::string(40, '0') + ' ' + std::string(40, 'b') + " refs/heads/agent/a";
  const std::string part = "Content-Disposition: form-data; name=\"private_token\"\r\n\r\nlab-holder";
  const std::string scope = "AKIAHOLDER/20260101/r/s3/aws4_request";
  return {
      {"targets",
       target,
       {"/pub/a/./b;c?q=1", "/pub/%2e%2e%2fprivate/x", "https://[2001:db8::1]:8/a?b", "../a", "10.0.0.0/8"}},
      {"credentials",
       credentials,
       {"/?api_key=holder;sv=1\nAuthorization: Bearer holder\nCookie: a=holder; b=2\nX-Key: holder",
        "/\nAuthorization: Basic " + base64_encode("user:holder"),
        "/\nContent-Type: application/x-www-form-urlencoded\n\nprivate_token=lab-holder&a=1",
        "/\nContent-Type: multipart/form-data; boundary=b\n\n--b\r\n" + part + "\r\n--b--",
        "/?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=" + scope +
            "&X-Amz-Date=20260101T000000Z&X-Amz-SignedHeaders=host&X-Amz-Signature=a",
        "/a\nAuthorization: AWS4-HMAC-SHA256 Credential=" + scope +
            ", SignedHeaders=host;x-amz-date, Signature=a\nX-Amz-Date: 20260101T000000Z\n" +
            "X-Amz-Content-Sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD\n\n1;chunk-signature=" + hash +
            "\r\na\r\n0;chunk-signature=" + hash + "\r\n\r\n",
        "eyJhbGciOiJFUzI1NiJ9.e30.AAAA",
        R"({"keys": [{"kty": "OKP", "crv": "Ed25519", "x": "AA"}, {"kty": "RSA", "n": "AA", "e": "AQAB"}]})"}},
      {"packages",
       packages,
       {"/@sc/pkg/-/pkg-1.0.0-rc.1.tgz", "/simple/Left_Pad/",
        "/packages/ab/left-1.0%2Bcpu-py3-none-any.whl.metadata", "/dists/s/main/by-hash/SHA256/" + hash,
        "/pool/main/a/a/a_1%7e2_all.deb", "/se/rd/serde", "/crates/serde/1.0.0/download",
        "/github.com/!a/b/@v/v1.0.0.zip", "/tile/8/0/001", "/org/acme/a/1.0/a-1.0.jar.sha1",
        "/gems/http-2-0.11.0-x86_64-linux.gem", "/linux-64/a-b-1.0-h1_0.conda",
        "/v2/a/b/blobs/sha256:" + hash,
        R"({"versions": {"1.0.0": {"dist": {"tarball": "left-1.0.0.tgz"}}}, "time": {"1.0.0": "2020-01-01T00:00:00Z"}, "dist-tags": {"latest": "1.0.0"}})",
        R"({"files": [{"filename": "left-1.0.tar.gz", "url": "a", "upload-time": "2030-01-01T00:00:00.5+01:00"}]})",
        R"(<a href="../left-1.0.tar.gz#sha256=a&amp;">left-1.0.tar.gz</a>)",
        R"({"vers": "1.0.0", "pubtime": "2020-01-01T00:00:00Z"})", "---\n1.0.0-java a:>= 1|checksum:a\n",
        R"({"layers": [{"digest": "sha256:)" + hash + "\"}]}"}},
      {"git",
       git,
       {packet("shallow " + std::string(40, 'a')) + packet(update + "\0report-status side-band-64k"s) +
            packet(update + "b\n") + "0000PACK",
        "/acme/app.git/info/refs?service=git-upload-pack",
        R"({"operation": "upload", "ref": {"name": "refs/heads/agent/a"}, "objects": []})"}},
      {"graphql",
       graphql,
       {R"(mutation M($a: [Int!] = [1]) @d { x: createIssue(a: {b: """c""", d: "\u0041"}) { id } ...F ... on T { createB } } fragment F on T { createC } # e)",
        R"([{"query": "query A { a } mutation B { b }", "operationName": "A", "extensions": {"persistedQuery": {"sha256Hash": "a"}}}])",
        "/?query=%7Ba%7D"}},
      {"json",
       json,
       {R"({"model": "m", "messages": [{"content": [{"type": "image", "source": {"type": "url", "url": "\ud83d\ude00\n"}}]}], "tools": [{"type": "custom"}], "n": -1.5e3})",
        R"([{"method": "tools/call", "params": {"name": "read_a"}}, {"result": {"tools": [{"name": "b"}]}}])"}}};
}

}  // namespace outgate
