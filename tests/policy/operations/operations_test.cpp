#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "base/text.hpp"
#include "policy/operations/git_push.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

std::string_view code_for(const std::string& target, const std::string& type, const std::string& text) {
  static const PolicyPtr policy =
      policy_of("allow: [{host: a.test, paths: /, graphql: [query, 'mutation:add*']}]");
  const Condition& access = *policy->allow.rules().front().conditions.front();
  const Body body(text);
  const Request request{text.empty() ? "GET" : "POST", "", target, {{"Content-Type", type}}};
  return describe(access.evaluate(request, &body).refusal.reason).code;
}

constexpr std::string_view kRefused = "operation_not_allowed";
constexpr std::string_view kUnread = "body_not_judgeable";

TEST(Graphql, ADocumentIsJudgedByWhatItWouldRun) {
  const std::vector<std::pair<std::string, std::string_view>> cases = {
      {"{ mutation { drop } }", ""},
      {"query Q($a: [[Int!]]! = [[1]], $b: T @d(x: {y: -1.5e+3})) @d { a(b: $b, c: \"mutation {\\\"\") }",
       ""},
      {"# mutation { drop }\r\n{ a }", ""},
      {R"(mutation { drop: addA(x: """ \""" ) drop(y: """) { drop } __typename })", ""},
      {"mutation { ...F } fragment F on M { addA ...F }", ""},
      {"mutation { addA: drop }", kRefused},
      {"mutation { addA, drop @skip(if: true) }", kRefused},
      {"mutation { ... { ... on M { drop } } }", kRefused},
      {"mutation { ...F } fragment F on M { ...G } fragment G on M { drop }", kRefused},
      {"mutation { ...Elsewhere }", kRefused},
      {"subscription { a }", kRefused},
      {"mutation { ...F } fragment F on M { addA } fragment F on M { drop }", kUnread},
      {"query A { a } mutation B { drop }", kUnread},
      {"mutation { addA #\xe2\x80\xa8 drop\n }", kUnread},
      {"mutation { addA #\r drop\n }", kUnread},
      {"mutation { addA(x: \"a\n\") drop(y: \"\") }", kUnread},
      {"mutation { addA(x: 1drop) }", kUnread},
      {"type Query { a: Int }", kUnread},
      {"{ a", kUnread},
      {"{ a(b: " + std::string(100000, '[') + ") }", kUnread}};
  for (const auto& [document, code] : cases) {
    EXPECT_EQ(code_for("/", "application/graphql", document), code) << document.substr(0, 80);
    EXPECT_EQ(code_for("/?query=" + percent_encode(document), "", ""), code) << document.substr(0, 80);
  }
}

TEST(Graphql, ACallHasOneReading) {
  const auto hashed = [](const std::string& text) {
    return R"({"query": "{a}", "extensions": {"persistedQuery": {"sha256Hash": ")" + sha256_hex(text) +
           "\"}}}";
  };
  const std::string large = R"({"query": "{a(b: [)" + std::string(60000, '$') + R"(])}"})";
  const std::string call = replace_all(large, "$", "$v");
  EXPECT_EQ(code_for("/", "application/json", '[' + call + ']'), "");
  EXPECT_EQ(code_for("/", "application/json", '[' + call + ',' + call + ']'), kUnread);
  EXPECT_EQ(code_for("/?op=A", "application/json", hashed("{a}")), "");
  for (const std::string& body :
       {hashed("mutation{drop}"), std::string(R"({"extensions": {"persistedQuery": {}}})"),
        std::string(R"({"query": "{a}", "doc_id": 1})"),
        std::string(R"({"query": "{a}", "Query": "mutation{drop}"})"),
        std::string(R"({"query": "{a}", "query": "mutation{drop}"})"),
        std::string(R"({"query": "query A{a}", "operationName": "B"})"), std::string("[]")}) {
    EXPECT_EQ(code_for("/", "application/json", body), kUnread) << body;
  }
  EXPECT_EQ(code_for("/?query=mutation{drop}", "application/json", R"({"query": "{a}"})"), kUnread);
  EXPECT_EQ(code_for("/", "application/x-www-form-urlencoded", R"({"query": "{a}"})"), kUnread);
  for (const char* target :
       {"/?query={a}&query=mutation{drop}", "/?query={a}&x=;query=mutation{drop}", "/?id=1", "/"})
    EXPECT_EQ(code_for(target, "", ""), kUnread) << target;
}

TEST(Push, ItsUpdatesAreFoundWhereverTheStreamIsCut) {
  const std::string line = std::string(40, 'a') + ' ' + std::string(40, '0') + " refs/heads/x" +
                           std::string("\0report-status", 14);
  const std::string start = fmt::format("{:04x}{}0000", line.size() + 4, line);
  size_t scanned = 0;
  for (size_t size = 0; size < start.size(); ++size)
    EXPECT_FALSE(has_ref_updates(start.substr(0, size), scanned));
  EXPECT_TRUE(has_ref_updates(start, scanned));
  const Push push = Push::parse(start + "PACK");
  ASSERT_EQ(push.updates.size(), 1U);
  EXPECT_TRUE(push.updates[0].deletes);
  EXPECT_EQ(push.report("no"), "000eunpack ok\n0017ng refs/heads/x no\n0000");
}

TEST(Operations, MistakesAreLoadErrors) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"service:antropic", "did you mean `anthropic`"},
      {"service:openai, api.openai.com", "would void it"},
      {"git:g.test/a/b, GET g.test", "would void it"},
      {"{git: g.test/a/b, push: main}", "write `refs/heads/main`"},
      {"{git: g.test/a/b, delete: true}", "no effect without `push`"},
      {"{git: 'g.test/*/*', push: '*'}", "anyone can own"},
      {"{git: 'git@g.test:a/b'}", "with no user"},
      {"{git: 'g.test/**', push: '*'}", "anyone can own"},
      {"a.test, {host: a.test, paths: /g, graphql: query}", "would void it"},
      {"{git: g.test}", "is not a repository"},
      {"{host: a.test, graphql: 'query:me'}", "mutation:FIELD"},
      {"{host: a.test, graphql: query, websocket: true}", "not judged over a WebSocket"},
      {"{host: 'a.test:443', mcp_tools: a, tunnel: tls}", "cannot be enforced in a tunnel"}};
  for (const auto& entry : cases)
    EXPECT_THAT(error_of([&] { policy_of("allow: [" + entry.first + "]"); }), HasSubstr(entry.second));
}

}  // namespace
}  // namespace outgate
