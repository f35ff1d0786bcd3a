#include "base/text.hpp"
#include "policy/validate/validate.hpp"
#include "policy/yaml/units.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;

std::string load_error(const std::string& text) {
  return error_of([&] { policy_of(text); });
}

TEST(Load, AWrongRuleNamesItsLineCauseAndRemedy) {
  const std::map<std::string, std::string> cases = {
      {"{host: a.test, metods: [GET]}", "did you mean `methods`?"},
      {"{host: a.test, host: b.test}", "`host` is repeated"},
      {"{host: a.test, encoded_slash: }", "`encoded_slash` has a blank value"},
      {"{host: a.test, paths: /a, encoded_slash: maybe}", "write true or false"},
      {"{host: a.test, encoded_slash: true}", "no effect without `paths`"},
      {"{host: a.test, unsafe_wildcard: true}", "no wildcard host"},
      {"{host: 'https://a.test/x'}", "the path under `paths`"},
      {"{host: a.test, methods: []}", "`methods` is empty"},
      {"{host: a.test, methods: }", "`methods` is empty"},
      {"{host: a.test, methods: 'GET POST'}", "write a list"},
      {"{host: a.test, paths: [v1]}", "write `/v1`"},
      {"{host: a.test, as: [nobody]}", "not under `credentials`"},
      {"{host: a.test, as: [anyone, anonymous]}", "pointless"},
      {"{host: a.test, to: 'b.test:80'}", "ADDRESS:PORT"},
      {"{host: a.test, to: '0.0.0.0:80'}", "ADDRESS:PORT"},
      {"{host: a.test, to: '127.0.0.1:80', addresses: 10.0.0.0/8}", "no effect beside `to`"},
      {"{host: a.test, addresses: [private]}", "not an address range"},
      {"{host: a.test, tunnel: tls}", "HOST:PORT"},
      {"{host: 'a.test:1', tunnel: udp}", "write tls or tcp"},
      {"{host: 'a.test:1', tunnel: tls, methods: GET}", "cannot be enforced in a tunnel"},
      {"{host: 'a.test:1', tunnel: tcp, as: anonymous}", "cannot be enforced in a tunnel"},
      {"{host: 'ok.test:443', tunnel: tls}", "overlaps p.yaml:2"},
      {"{host: a.test, methods: POST, websocket: true}", "starts with a GET"},
      {"{host: a.test, as: 'githb:me'}", "did you mean `github`?"},
      {"{host: a.test, as: 'pypi:me'}", "no way to say"},
      {"{host: a.test, as: 'github:acme-*'}", "unsafe_wildcard"},
      {"{host: a.test, credential: none}", "not under `credentials`"},
      {"{host: a.test, credential: a, as: anyone}", "no effect beside `credential`"},
      {"{host: a.test, redirects_to: '*.github.io'}", "unsafe_wildcard"},
      {"{host: a.test, issues: {path: /a, json: a.b}}", "write `/a/b`"},
      {"{host: a.test, issues: {json: /a}}", "has no `path`"},
      {"{methods: [GET]}", "no `host`"},
      {"a.test/x?y=1", "under `query`"},
      {"a.test/a/../b", "dot segment"},
      {"a.test b.test", "one host"},
      {"a.test:99999", "1 to 65535"},
      {"ftp://a.test", "unknown scheme"},
      {".a.test", "write `*.a.test`"},
      {"*.a.test", "in quotes"},
      {"'*'", "unsafe_wildcard"},
      {"'*.co.uk'", "unsafe_wildcard"},
      {"'*.github.io'", "unsafe_wildcard"},
      {"'api-*.com'", "unsafe_wildcard"},
      {"'api.*'", "unsafe_wildcard"},
      {"0.0.0.0/0", "unsafe_wildcard"},
      {"localhost:8000", "loopback"},
      {"'[::1]'", "loopback"},
      {"127.0.0.1", "loopback"},
      {"outgate.internal", "Outgate's own name"},
      {"!secret a.test", "the tag"},
  };
  for (const auto& [rule, remedy] : cases) {
    EXPECT_THAT(load_error("allow:\n  - ok.test\n  - " + rule),
                AllOf(StartsWith("p.yaml:3: "), HasSubstr(remedy)))
        << rule;
  }
}

TEST(Load, AWrongPolicyNamesItsCause) {
  const std::map<std::string, std::string> cases = {
      {"version: 2", "reads policy version 1"},
      {"alow: []", "did you mean `allow`?"},
      {"- a.test", "must be a map"},
      {"allow: []\n---\nallow: [a.test]", "second document"},
      {"allow: [a.test", "not valid YAML"},
      {"deny: [{host: a.test, as: anyone}]", "not a key of a deny rule"},
      {"limits: {idle: 15}", "not a duration"},
      {"limits: {connections: 0}", "above zero"},
      {"credentials: {a: {env: A}}", "no `hosts`"},
      {"credentials: {a: {hosts: a.test}}", "no `from`"},
      {"credentials: {a: {hosts: a.test, from: {file: x}}}", "add `env: NAME`"},
      {"credentials: {a: {hosts: a.test, from: {env: A, file: x}}}", "takes one of"},
      {"credentials: {a: {hosts: a.test, env: A, from: {command: gh auth token}}}", "runs no shell"},
      {"credentials: {a: {hosts: 'http://a.test', env: A}}", "verified TLS"},
      {"credentials: {a: {hosts: '*.com', env: A}}", "anyone can own"},
      {"credentials: {a: {hosts: a.test, env: A, header: Host}}", "can carry a credential"},
      {"credentials: {anyone: {hosts: a.test, env: A}}", "is not `anonymous` or `anyone`"},
      {"credentials: {a: {hosts: a.test, env: A}, b: {hosts: b.test, env: A}}", "both use the variable A"},
      {"credentials: {a: {hosts: a.test, env: A}}\nallow: [{host: b.test, as: a}]",
       "not bound to this rule's host"},
      {"allow: [{host: a.test, to: '127.0.0.1:1'}, GET a.test/x]", "differs in `to`"},
      {"allow: [{host: 'a.test:443', tunnel: tls}]\ndeny: [DELETE a.test]", "cannot be enforced"},
      {"allow: [{host: 'a.test:443', tunnel: tls}]\ncredentials: {a: {hosts: a.test, env: A}}",
       "neither swapped nor checked"},
      {"credentials: {a: {provider: antropic}}", "did you mean `anthropic`?"},
      {"credentials: {a: {provider: github}, b: {provider: github}}", "give one its own `env`"},
      {"credentials: {a: {provider: aws, env: A}}", "no effect on a credential that signs"},
      {"credentials: {a: {hosts: a.test, env: A, scheme: hmac}}", "only AWS's is supported"},
      {"credentials: {a: {hosts: a.test, env: A, scheme: basic}}", "go together"},
      {"credentials: {a: {hosts: a.test, env: A, refresh: 5m}}", "a variable never changes"},
      {"credentials: {a: {hosts: a.test, env: A}}\nallow: [{host: a.test, credential: a}, a.test/x]",
       "differs in `credential`"},
      {"verifiers: {v: {jwt: {issuer: 'https://a.test'}}}", "has no `audience`"},
      {"verifiers: {v: {whoami: {url: 'http://a.test', account: /a}}}", "verified TLS"},
      {"verifiers: {v: {jtw: {}}}", "did you mean `jwt`?"},
      {"allow: &a [*a]", "nested more than"},
  };
  for (const auto& [text, cause] : cases)
    EXPECT_THAT(load_error(text), AllOf(StartsWith("p.yaml:"), HasSubstr(cause))) << text;
}

TEST(Load, ASecretPastedByMistakeIsNotRepeated) {
  EXPECT_THAT(load_error("credentials: {a: {hosts: a.test, env: sk-made-up}}"),
              AllOf(HasSubstr("name of a variable"), Not(HasSubstr("made-up"))));
}

TEST(Load, RulesThatDoNotOverlapMayDifferInTo) {
  EXPECT_EQ(load_error("allow: [{host: a.test, paths: /a/**, to: '127.0.0.1:1'}, a.test/b/**, '*.x.test',"
                       "        {host: m.x.test, to: '127.0.0.1:1'}, 'm.x.test:8080']"),
            "no error");
}

TEST(Load, ATunnelForSshCanStandBesideATokenForHttps) {
  EXPECT_EQ(load_error("credentials: {a: {hosts: git.test, env: A}}\nallow: [git.test, {host: 'git.test:22', "
                       "tunnel: tcp}]\n"
                       "deny: ['DELETE git.test:443']"),
            "no error");
}

TEST(Load, OrdinaryWaysOfSavingAFileReadAlike) {
  const std::string clean = "allow:\n  - get,Post Bücher.test/a\nlimits:\n  idle: 90s\n";
  std::string utf16 = "\xff\xfe";
  for (const char c : replace_all(clean, "ü", "\xfc")) utf16.append({c, '\0'});
  for (const std::string& text :
       {clean, "\xef\xbb\xbf" + clean, replace_all(clean, "\n", "\r\n"), utf16,
        "# note\r" + replace_all(clean, "\n", "\r"), "---\n# note\n" + clean + "...\n",
        std::string("{\n\t\"allow\":\t[\"GET,POST xn--bcher-kva.test/a\"],\n\t\"limits\": {\"idle\": \"1.5 "
                    "min\"}\n}")}) {
    const PolicyPtr policy = policy_of(text);
    EXPECT_THAT(policy->allow.rules().at(0).methods, testing::ElementsAre("GET", "POST"));
    EXPECT_EQ(policy->allow.for_host(host("xn--bcher-kva.test")).size(), 1);
    EXPECT_EQ(policy->limits.idle, 90s);
  }
}

TEST(Units, DurationsAsPeopleWriteThem) {
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("7 Days"), 168h);
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  for (const char* text : {"", "0s", "-1s", "1e9s", "1,5h", "5 parsecs", "99999999999d"}) {
    EXPECT_NE(error_of([&] { parse_duration(text); }), "no error") << text;
  }
}

TEST(Units, SizesAsPeopleWriteThem) {
  for (const auto& [text, bytes] : std::map<std::string, uint64_t>{
           {"10MB", 10'000'000}, {"10 MiB", 10 << 20}, {"1.1kb", 1100}, {"512", 512}, {"0 B", 0}}) {
    EXPECT_EQ(parse_size(text), bytes) << text;
  }
  for (const char* text : {"", "10M", "1,5 MB", "-1", "1e9", "1MB 1kB", "9999999999 TB"}) {
    EXPECT_NE(error_of([&] { parse_size(text); }), "no error") << text;
  }
}

TEST(Warnings, OnlyForRulesThatCanDoNothing) {
  const auto count = [](const std::string& text) { return find_pointless_parts(*policy_of(text)).size(); };
  EXPECT_EQ(count("allow: [a.test, a.test]"), 1);
  EXPECT_EQ(count("allow: [a.test/a/**, a.test/a/b/*]"), 1);
  EXPECT_EQ(count("allow: ['*.a.test', '*.b.a.test']"), 1);
  EXPECT_EQ(count("allow: [b.a.test]\ndeny: ['*.a.test']"), 1);
  EXPECT_EQ(count("credentials: {a: {hosts: a.test, env: A}}"), 1);
  EXPECT_EQ(count("allow: ['*.a.test', GET b.a.test]"), 0);
  EXPECT_EQ(count("allow: [a.test, 'a.test:8080', TRACE a.test, {host: a.test, paths: /x, as: anyone}]"), 0);
  EXPECT_EQ(count("allow: [a.test]\ndeny: [DELETE a.test, a.test/x, 'http://a.test']"), 0);
}

}  // namespace
}  // namespace outgate
