#include "http/http1_parser.hpp"

#include "tests/support.hpp"

namespace outgate {
namespace {

using namespace std::string_literals;
using Expect = Http1Parser::Expect;

// Feeds `text` in two parts, and describes what was read.
std::string parse(Expect expect, std::string_view text, size_t cut_at) {
  Http1Parser parser;
  parser.start(expect);
  Buffer input;
  Http1Parser::Progress progress = Http1Parser::Progress::incomplete;
  std::string body;
  for (const std::string_view part : {text.substr(0, cut_at), text.substr(cut_at)}) {
    input.append(part);
    if (progress == Http1Parser::Progress::incomplete) progress = parser.read_head(input);
    if (progress == Http1Parser::Progress::incomplete) continue;
    const Chunk chunk = parser.read_body(input);
    if (chunk.failed()) return "malformed";
    body += chunk.bytes;
  }
  if (progress != Http1Parser::Progress::complete) return "incomplete";
  const Http1Parser::Head& head = parser.head();
  std::string result =
      expect == Expect::request ? head.method + ' ' + head.target : std::to_string(head.status);
  for (const Field& field : head.fields) result += fmt::format(" {}={}", field.name, field.value);
  result += fmt::format(" [{}]", body);
  for (const Field& field : parser.trailers()) result += fmt::format(" {}={}", field.name, field.value);
  return result + (parser.body_is_done() ? " done " : " open ") + std::string(input.view());
}

void expect_at_every_cut(Expect expect, const std::string& text, const std::string& expected) {
  for (size_t cut_at = 0; cut_at <= text.size(); ++cut_at) {
    ASSERT_EQ(parse(expect, text, cut_at), expected) << text << "\ncut at " << cut_at;
  }
}

TEST(Http1Parser, Requests) {
  for (const auto& [text, expected] : std::map<std::string, std::string>{
           {"GET /a?b HTTP/1.1\r\nHost: h\r\nA:  1 2 \r\nB:\r\nC: \xff\r\n\r\nnext",
            "GET /a?b A=1 2 B= C=\xff [] done next"},
           {"\r\nPUT / HTTP/1.0\r\nContent-Length: 3\r\n\r\nabcnext", "PUT / [abc] done next"},
           {"PUT / HTTP/1.1\r\nContent-Length: 9\r\n\r\nabc", "PUT / [abc] open "},
           {"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1;x=y\r\na\r\n2\r\nbc\r\n0\r\nT: "
            "1\r\n\r\nnext",
            "PUT / [abc] T=1 done next"},
           {"PUT / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: h2c\r\nTransfer-Encoding: "
            "chunked\r\n\r\n1\r\na\r\n0\r\n\r\n",
            "PUT / [a] done "},
           {"CONNECT h:443 HTTP/1.1\r\n\r\n\x16\x03", "CONNECT h:443 [] done \x16\x03"}}) {
    expect_at_every_cut(Expect::request, text, expected);
  }
}

TEST(Http1Parser, Responses) {
  for (const auto& [text, expected] : std::map<std::string, std::string>{
           {"HTTP/1.1 200\r\nContent-Length: 2\r\n\r\nok", "200 [ok] done "},
           {"HTTP/1.0 200 OK\r\n\r\nrest", "200 [rest] open "},
           {"HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n", "304 [] done "},
           {"HTTP/1.1 204 No Content\r\nTransfer-Encoding: chunked\r\n\r\n", "204 [] done "},
           {"HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\nframe", "101 [] done frame"},
           {"HTTP/1.1 20 OK\r\n\r\n", "malformed"},
           {"HTTP/1.1 200 O\x1bK\r\n\r\n", "malformed"},
           {"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n", "malformed"},
           {"ICE/1.0 200 OK\r\n\r\n", "malformed"}}) {
    expect_at_every_cut(Expect::response, text, expected);
  }
  expect_at_every_cut(Expect::response_to_head, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
                      "200 [] done ");
}

TEST(Http1Parser, AmbiguousStartLines) {
  for (const char* line :
       {"GET /\r\n", "GET / HTTP/2.0\r\n", "GET / RTSP/1.0\r\n", "GET  / HTTP/1.1\r\n", "GET / HTTP/1.1\n",
        " GET / HTTP/1.1\r\n", "get / HTTP/1.1\r\n", "GET / HTTP/1.1 \r\n", "GET /a\rb HTTP/1.1\r\n"}) {
    expect_at_every_cut(Expect::request, line + "Host: h\r\n\r\n"s, "malformed");
  }
}

TEST(Http1Parser, AmbiguousFields) {
  for (const std::string& fields :
       {"A: 1\r\n 2"s, "A: 1\nB: 2"s, "A: 1\rB: 2"s, "A:\rB: 2"s, ": 1"s, "A"s, "A : 1"s, "A: \0"s,
        "A: 1\r\n\rB: 2"s, "Content-Length: 1\r\nContent-Length: 1"s, "Content-Length: +1"s,
        "Content-Length: 1, 1"s, "Content-Length:"s, "Content-Length: 99999999999999999999"s,
        "Content-Length: 1\r\nTransfer-Encoding: chunked"s, "Transfer-Encoding: gzip, chunked"s,
        "Transfer-Encoding: identity"s, "Transfer-Encoding:"s,
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked"s}) {
    expect_at_every_cut(Expect::request, "PUT / HTTP/1.1\r\n" + fields + "\r\n\r\n", "malformed");
  }
  expect_at_every_cut(Expect::request, "PUT / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
                      "malformed");
}

// llhttp 8.1 accepts the first two unless it is compiled in strict mode.
TEST(Http1Parser, BrokenChunks) {
  for (const char* body : {"1\rXa\r\n0\r\n\r\n", "1\r\naXX0\r\n\r\n", "-1\r\n", "0x1\r\na\r\n", "1\na\r\n",
                           "11111111111111111\r\n", "0\r\n: x\r\n\r\n"}) {
    expect_at_every_cut(Expect::request, "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"s + body,
                        "malformed");
  }
}

TEST(Http1Parser, FramingThatNeverEndsIsCutOff) {
  const std::string head = "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  EXPECT_EQ(parse(Expect::request, head + "1;" + std::string(70'000, 'x'), 100), "malformed");
  EXPECT_EQ(parse(Expect::request, head + "0\r\nT: " + std::string(70'000, 'x'), 100), "malformed");
}

}  // namespace
}  // namespace outgate
