#include "policy/evaluate/evaluate.hpp"

#include "base/text.hpp"
#include "policy/evaluate/hints.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

Decision decision_of(const Policy& policy, std::string_view line, const Principals& who = {}) {
  const Halves words = cut(line, " ");
  const Url url = Url::parse(contains(words.after, "://") ? std::string(words.after)
                                                          : "https://" + std::string(words.after))
                      .value();
  const Request request{.method = std::string(words.before), .target = url.target};
  return evaluate_request(policy, url.destination, request, who);
}

// Each request is `METHOD URL`, with the reason code that it should get; empty if it is allowed.
void expect_verdicts(const std::string& text, const std::map<std::string, std::string>& requests) {
  const PolicyPtr policy = policy_of(text);
  for (const auto& [line, reason] : requests)
    EXPECT_EQ(describe(decision_of(*policy, line).refusal.reason).code, reason) << line;
}

TEST(Glob, StarsStayWithinOrSpanSegments) {
  for (const auto& [pattern, text, expected] :
       std::vector<std::tuple<const char*, const char*, bool>>{{"/a/*", "/a/b", true},
                                                               {"/a/*", "/a/b/c", false},
                                                               {"/a/**", "/a/", true},
                                                               {"/a/**", "/a", false},
                                                               {"/a/**", "/ab", false},
                                                               {"/*.json", "/a.json", true},
                                                               {"/*.json", "/a/b.json", false},
                                                               {"/**.json", "/a/b.json", true},
                                                               {"/a/**/b", "/a/b", true},
                                                               {"/a/**/b", "/a/x/y/b", true},
                                                               {"/a/**/b", "/a/xb", false},
                                                               {"/*/**/*/c", "/a/b/c", true},
                                                               {"/*/**/*/c", "/a/c", false}}) {
    EXPECT_EQ(Glob(pattern, '/').matches(text), expected) << pattern << ' ' << text;
  }
  EXPECT_FALSE(Glob("/**a**a**a**a**a**a**a**a**b", '/').matches('/' + std::string(5000, 'a')));
}

TEST(Decision, HostsAndPorts) {
  expect_verdicts(
      "allow: [ok.test, '*.w.test', 'eu-*.l.test', 'https://s.test', 'p.test:8443', '[2001:db8::/64]:8080']",
      {{"GET ok.test", ""},
       {"GET http://OK.test.", ""},
       {"GET a.ok.test", "host_not_allowed"},
       {"GET ok.test:80", "host_not_allowed"},
       {"GET ok.test:8443", "host_not_allowed"},
       {"GET w.test", "host_not_allowed"},
       {"GET a.b.w.test", ""},
       {"GET aw.test", "host_not_allowed"},
       {"GET eu-1.l.test", ""},
       {"GET eu-1.x.l.test", "host_not_allowed"},
       {"GET s.test", ""},
       {"GET http://s.test", "host_not_allowed"},
       {"GET http://p.test:8443", ""},
       {"GET p.test", "host_not_allowed"},
       {"GET [2001:db8::5]:8080", ""}});
}

TEST(Decision, ABroadRuleNeverVoidsANarrowOne) {
  expect_verdicts("allow: ['*.a.test', GET docs.a.test, {host: '*', methods: GET, unsafe_wildcard: true}]",
                  {{"PUT x.a.test", ""},
                   {"PUT docs.a.test", "request_not_allowed"},
                   {"GET any.example", ""},
                   {"GET localhost", "host_not_allowed"},
                   {"GET 192.0.2.1", "host_not_allowed"}});
}

TEST(Decision, AWildcardStopsAtAPublicSuffixBeneathIt) {
  expect_verdicts("allow: ['*.amazonaws.com']",
                  {{"GET sts.amazonaws.com", ""}, {"GET anyone.s3.amazonaws.com", "host_not_allowed"}});
}

TEST(Decision, Methods) {
  expect_verdicts("allow: [a.test, GET b.test]\ndeny: [GET a.test/secret]",
                  {{"PATCH a.test", ""},
                   {"TRACE a.test", "request_not_allowed"},
                   {"HEAD b.test", ""},
                   {"POST b.test", "request_not_allowed"},
                   {"HEAD a.test/secret", "denied_by_rule"},
                   {"POST a.test?a=1;%5Fmethod=PUT", "request_not_allowed"}});
}

TEST(Decision, AnAllowMustHoldUnderEveryReading) {
  std::map<std::string, std::string> requests = {
      {"GET a.test/pub/a%20b", ""},       {"GET a.test/%70ub/a", ""},
      {"GET a.test/pub/a/../b", ""},      {"GET a.test/pub/a%2fb;v=1", ""},
      {"GET a.test/pub/.well-known", ""}, {"GET a.test/PUB/a", "request_not_allowed"}};
  for (const char* path :
       {"/pub/..", "/pub/../priv", "/pub/.%2E/priv", "/pub/..;x/priv", "/pub/..%3bx/priv", "/pub/..%2fpriv",
        "/pub/..%5cpriv", "/pub/%252e%252e/priv", "/pub//../priv", "/pub/..%00/x", "/priv/../pub/a",
        "//pub/a", "/pub%2fa", "/pub/%25%32%65%25%32%65/priv"}) {
    requests["GET a.test" + std::string(path)] = "ambiguous_path";
  }
  expect_verdicts("allow: [a.test/pub/**]", requests);
}

TEST(Decision, ADenyAppliesUnderAnyReading) {
  std::map<std::string, std::string> requests = {{"GET a.test/private", ""},
                                                 {"GET a.test:8080/priv", "denied_by_rule"}};
  for (const char* path :
       {"/priv", "/Priv/", "//priv", "/%70riv", "/%2570riv", "/./priv", "/x/..%2fpriv", "/priv;a",
        "/priv%00x", "/;x/priv", "/\\priv", "/admin", "/admin/", "/ADMIN/a/b"}) {
    requests["GET a.test" + std::string(path)] = "denied_by_rule";
  }
  expect_verdicts("allow: [a.test]\ndeny: [a.test/priv/, a.test/admin/**]", requests);
}

TEST(Decision, EncodedSlash) {
  expect_verdicts("allow: [a.test/*, {host: b.test, paths: [/*, /branches/agent%2f*], encoded_slash: true}]",
                  {{"GET a.test/@s%2fp", "ambiguous_path"},
                   {"GET b.test/@s%2fp", ""},
                   {"GET b.test/branches/agent%2Fx", ""},
                   {"GET b.test/@s/p", "request_not_allowed"}});
}

TEST(Decision, Query) {
  expect_verdicts("allow: [{host: a.test, query: {q: '*', v: 'a b*'}}, {host: b.test, query: {}}]",
                  {{"GET a.test", ""},
                   {"GET a.test?q=x/y&%76=a+bc", ""},
                   {"GET a.test?v=a+b&v=c", "request_not_allowed"},
                   {"GET a.test?z", "request_not_allowed"},
                   {"GET a.test?q=1;z=2", "request_not_allowed"},
                   {"GET b.test/", ""},
                   {"GET b.test?q=1", "request_not_allowed"}});
}

TEST(Decision, EveryCredentialMustPassOneRule) {
  const PolicyPtr policy = policy_of(
      "credentials: {a: {hosts: h.test, env: A}, b: {hosts: h.test, env: B}}\n"
      "allow: [{host: h.test, paths: /one, as: a}, {host: h.test, paths: /one, as: b}, h.test/default]");
  const Principal a{"a"};
  const Principal b{"b"};
  EXPECT_EQ(decision_of(*policy, "GET h.test/one", {{b}}).rules.size(), 1);
  EXPECT_EQ(decision_of(*policy, "GET h.test/one", {{a, b}}).refusal.reason, Reason::account_not_allowed);
  EXPECT_EQ(decision_of(*policy, "GET h.test/one").refusal.reason, Reason::credential_required);
  EXPECT_TRUE(decision_of(*policy, "PUT h.test/default", {{a, b}}).allowed());
  EXPECT_EQ(decision_of(*policy, "GET h.test/default", {{a, b, Principal()}}).refusal.reason,
            Reason::foreign_credential);
}

TEST(Decision, OnlyAVerifierOfAMatchingRuleIsAsked) {
  const PolicyPtr policy = policy_of(
      "verifiers: {far: {whoami: {url: 'https://v.test/', account: /id}}, near: {jwt: {issuer: "
      "'https://v.test', audience: a}}}\n"
      "allow: [{host: h.test, paths: /a, as: ['far:bot-*', 'near:me']}, {host: h.test, paths: /b, as: "
      "'github:Me'}, h.test/c]");
  const Principal disproved{"", {{"near"}}};
  EXPECT_EQ(decision_of(*policy, "GET h.test/a", {{Principal()}}).need.value().verifier->name, "near");
  EXPECT_EQ(decision_of(*policy, "GET h.test/a", {{disproved}}).need.value().verifier->name, "far");
  EXPECT_EQ(decision_of(*policy, "GET h.test/b", {{Principal()}}).need.value().verifier->name, "github");
  EXPECT_FALSE(decision_of(*policy, "GET h.test/c", {{Principal()}}).need);
  EXPECT_FALSE(decision_of(*policy, "GET h.test/d", {{Principal()}}).need);
  EXPECT_FALSE(
      decision_of(*policy, "GET h.test/a", {{Principal(), Principal{"", {{"near"}, {"far"}}}}}).need);

  const Principal bot{"", {{"far", Proof::State::proved, "bot-1"}}};
  EXPECT_TRUE(decision_of(*policy, "GET h.test/a", {{bot}}).allowed());
  EXPECT_FALSE(decision_of(*policy, "GET h.test/c", {{bot}}).allowed());
}

TEST(Decision, ANameIsAnsweredUnlessAllOfItIsDenied) {
  const PolicyPtr policy = policy_of("allow: ['*.a.test']\ndeny: [x.a.test, 'y.a.test:80', PUT z.a.test]");
  EXPECT_EQ(evaluate_name(*policy, host("x.a.test")).refusal.reason, Reason::denied_by_rule);
  EXPECT_TRUE(evaluate_name(*policy, host("y.a.test")).allowed());
  EXPECT_TRUE(evaluate_name(*policy, host("z.a.test")).allowed());
}

TEST(Suggestion, AllowsTheRequestThatItWasMadeFor) {
  for (const auto& [path, pattern] : std::map<std::string, std::string>{{"/a/b", "/a/b"},
                                                                        {"/it's/*", "/it%27s/%2A"},
                                                                        {"/pkg/@a%2fb", "/pkg/**"},
                                                                        {"/a/x;y", "/a/**"},
                                                                        {"/a/../b", ""}}) {
    const std::string rule = narrowest_rule({Scheme::https, host("a.test"), 443}, "PUT", path);
    EXPECT_EQ(rule, "PUT a.test" + pattern);
    expect_verdicts("allow: ['" + rule + "']", {{"PUT a.test" + path, ""}});
  }
}

TEST(Route, TheGuardOpensOnlyWhatARuleAsksFor) {
  const PolicyPtr policy = policy_of(
      "allow: [{host: a.test, addresses: [10.1.0.0/16, 0.0.0.0/8]}, {host: 0.0.0.0/0, unsafe_wildcard: "
      "true}, 10.9.0.0/16]\n"
      "deny: [10.1.1.0/24, 11.0.0.0/8]");
  const Route route = decision_of(*policy, "GET a.test").route;
  for (const auto& [text, expected] : std::map<std::string, bool>{{"10.1.0.1", true},
                                                                  {"12.0.0.1", true},
                                                                  {"10.2.0.1", false},
                                                                  {"10.1.1.1", false},
                                                                  {"11.0.0.1", false},
                                                                  {"64:ff9b::11.0.0.1", false},
                                                                  {"0.0.0.0", false}}) {
    EXPECT_EQ(route.admits(address(text), {}), expected) << text;
  }
  EXPECT_TRUE(decision_of(*policy, "GET 10.9.0.1").route.admits(address("10.9.0.1"), {}));
  EXPECT_FALSE(decision_of(*policy, "GET 169.254.169.254").route.admits(address("169.254.169.254"), {}));
}

}  // namespace
}  // namespace outgate
