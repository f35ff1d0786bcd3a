// The steps of a request's life, each by itself: no socket, and no session at work.
#include "identity/injector.hpp"
#include "proxy/filters/filters.hpp"
#include "proxy/pipeline/authorizer.hpp"
#include "proxy/pipeline/buffered_client.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

constexpr std::string_view kReal = "made-up-secret";

class Steps : public testing::Test {
 protected:
  Decision authorize(std::string_view body) {
    request.framing = {!body.empty(), body.size()};
    BufferedClient client(reply, body);
    Authorizer authorizer(session, verifiers, inquiries, client, destination, request);
    Decision decision;
    loop.run(authorizer.authorize(decision));
    return decision;
  }

  Loop loop;
  Session session{"test",
                  policy_of("credentials: {own: {hosts: a.test, env: KEY, placeholder: placeholder-00}}\n"
                            "allow: [{host: a.test, paths: /graphql, graphql: query}]"),
                  {{{"own", {Secret(std::string(kReal))}}}},
                  std::make_shared<Log>("/dev/null")};
  Verifiers verifiers{session, nullptr};
  Inquiries inquiries{session, nullptr};
  HeldBytes reply{session, kKiB, "the reply"};
  Destination destination{Scheme::https, host("a.test"), 443};
  Request request{
      "POST", "", "/graphql", {{"Content-Type", "application/graphql"}, {"X-Api-Key", "placeholder-00"}}};
};

TEST_F(Steps, TheAuthorizerReadsTheBodyThatARuleNeeds) {
  EXPECT_EQ(authorize("{ me }").operation, "query");
  EXPECT_EQ(authorize("mutation { erase }").refusal.reason, Reason::operation_not_allowed);
  EXPECT_EQ(field_value(request.fields, "X-Api-Key"), "placeholder-00");
}

TEST_F(Steps, TheInjectorSwapsThePlaceholderAndDropsAnUnknownCookie) {
  request.fields.push_back({"Cookie", "id=theirs"});
  std::string body = "placeholder-00";
  const RequestCredentials credentials(request, "", destination, session, {});
  EXPECT_FALSE(inject_credentials(request, body, destination, credentials, {}, session.vault()).refusal);
  EXPECT_EQ(request.fields,
            (Fields{{"Content-Type", "application/graphql"}, {"X-Api-Key", std::string(kReal)}}));
  EXPECT_EQ(body, "placeholder-00");
}

TEST_F(Steps, LaterFiltersSeeOnlyWhatWasScrubbed) {
  const ReplyScope scope{session, destination, request};
  FilterChain chain;
  chain.add(scrub_filter(session.vault(), {}));
  chain.add(cookie_filter(scope));
  Response response{200, "OK", {{"Set-Cookie", "id=made-up-secret"}}, {true, kReal.size()}};
  chain.on_head(response);
  EXPECT_NE(session.issued().find_cookie(destination.host, "id=placeholder-00"), nullptr);
  EXPECT_EQ(chain.start_body(response).use, ResponseFilter::BodyUse::keeps_length);
  std::string_view input = kReal;
  EXPECT_EQ(chain.step(input, true), "placeholder-00");
}

TEST(Conditions, EveryOneOfARuleMustHold) {
  const PolicyPtr policy =
      policy_of("allow: [{host: a.test, graphql: mutation}, {host: b.test, graphql: 'mutation:add'}]");
  const Conditions both = {policy->allow.rules()[0].conditions[0], policy->allow.rules()[1].conditions[0]};
  const Request request{"POST", "", "/", {{"Content-Type", "application/graphql"}}};
  const Body add("mutation { add }"), erase("mutation { erase }");
  EXPECT_EQ(evaluate_conditions(both, request, nullptr).wants, Wants::body);
  EXPECT_TRUE(evaluate_conditions(both, request, &add).allowed());
  EXPECT_FALSE(evaluate_conditions(both, request, &erase).allowed());
}

TEST(Url, TakesWhatClientsSendAndAStrictParserRefuses) {
  const Url page = Url::parse("https://a.test/a|b/[c]?d={e}&f=100%").value();
  EXPECT_EQ(page.target, "/a|b/[c]?d={e}&f=100%");
  EXPECT_EQ(page.resolve("g^h?i|j").value().target, "/a|b/g^h?i|j");
}

TEST(StrictJson, TakesAnyNumberAndNothingAfterTheValue) {
  Json::Fault fault{};
  for (const char* text : {"18446744073709551616", "[1e308 , -0.0,null,true]", R"( {"a": "\ud83d"} )"})
    EXPECT_TRUE(Json::parse_strictly(text, fault)) << text;
  for (const char* text :
       {"", "1,2", "{}][", "{}] [{}", "[1 2]", "[01]", "[tru]", "[1,]", R"({"a":1,})", "\"\t\"", "[1]]"})
    EXPECT_FALSE(Json::parse_strictly(text, fault)) << text;
}

}  // namespace
}  // namespace outgate
