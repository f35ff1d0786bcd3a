// What comes first on a connection, or in a datagram.

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "dns/message.hpp"
#include "http/http1_parser.hpp"
#include "http/message_ends.hpp"
#include "proxy/downstream/client_hello.hpp"
#include "proxy/downstream/socks.hpp"
#include "sandbox/packet_log.hpp"
#include "tests/fuzz/targets.hpp"

namespace outgate {
namespace {

using namespace std::string_literals;

void datagram(std::string_view input) {
  parse_ip_packet(input);
  const DnsQuery query = parse_dns_query(input);
  if (query.form == DnsQuery::Form::not_a_query) return;
  const std::string reply = make_dns_reply(query, ResponseCode::no_error, Address::parse("198.18.0.1"));
  insist(reply.size() <= 512 && reply.substr(0, 2) == input.substr(0, 2),
         "a reply is small, and has the query's id");
  insist(std::ranges::all_of(query.name, is_visible), "a name is visible text");
  insist(query.form != DnsQuery::Form::question || input.substr(12).starts_with(query.question),
         "the question is the one that came");
}

void client_hello(std::string_view input) {
  const ClientHello hello = parse_client_hello(input);
  const ClientHello half = parse_client_hello(input.substr(0, input.size() / 2));
  insist(half.state == ClientHello::State::incomplete ||
             (half.state == hello.state && half.server_name == hello.server_name),
         "later bytes do not change a finding");
}

void socks(std::string_view input) {
  const SocksRequest request = parse_socks_request(input);
  insist(request.size <= input.size(), "it takes no more than there is");
  if (!request.target) return;
  insist(parse_socks_request(input.substr(0, request.size)).target == request.target,
         "what follows does not count");
  insist(HostName::parse(request.target->host.text()) == request.target->host, "the host has one spelling");
}

// Empty unless a whole message was read.
std::string read_message(Http1Parser::Expect expect, std::string_view input, size_t step) {
  Http1Parser parser;
  parser.start(expect);
  Buffer buffer;
  std::string body;
  auto progress = Http1Parser::Progress::incomplete;
  for (size_t at = 0; at < input.size(); at += step) {
    buffer.append(input.substr(at, step));
    if (progress == Http1Parser::Progress::incomplete) progress = parser.read_head(buffer);
    if (progress == Http1Parser::Progress::complete) body += parser.read_body(buffer).bytes;
  }
  if (progress != Http1Parser::Progress::complete || !parser.body_is_done()) return "";
  std::string text = parser.head().method + ' ' + parser.head().target + '\n';
  for (const Fields* fields : {&std::as_const(parser.head().fields), &parser.trailers()}) {
    for (const Field& field : *fields) {
      insist(is_token(field.name) && find_any(field.value, "\r\n\0"s) == std::string::npos,
             "a field can be written as one line");
      text += field.name + ':' + field.value + '\n';
    }
  }
  return text + body + '\n' + std::string(buffer.view());
}

void http1(std::string_view input) {
  MessageEnds(MessageEnds::Format::websocket).advance(input);
  MessageEnds(MessageEnds::Format::grpc).advance(input);
  for (const auto expect : {Http1Parser::Expect::request, Http1Parser::Expect::response})
    insist(read_message(expect, input, input.size()) == read_message(expect, input, 1),
           "how it is cut makes no difference");
}

std::string counted(const std::string& bytes) {
  std::string out;
  append_u16(out, bytes.size());
  return out + bytes;
}

}  // namespace

std::vector<FuzzTarget> wire_targets() {
  const std::string extensions = counted("\0\0"s + counted(counted('\0' + counted("api.test"))));
  const std::string hello =
      "\1\0"s + counted("\3\3" + std::string(32, 'r') + '\0' + counted("\x13\1") + "\1\0"s + extensions);
  return {{"dns",
           datagram,
           {"\x12\x34\1\0\0\1\0\0\0\0\0\0\3api\4test\0\0\1\0\1"s,
            "\x45\0\0\x1c\0\0\0\0\x40\x11\0\0\1\2\3\4\5\6\7\x08\0\1\0\2"s,
            "\x60\0\0\0\0\x08\x11\x40"s + std::string(40, '\1')}},
          {"client_hello",
           client_hello,
           {"\x16\3\1" + counted(hello),
            "\x16\3\1" + counted(hello.substr(0, 9)) + "\x16\3\1" + counted(hello.substr(9))}},
          {"socks",
           socks,
           {"\5\1\0\3\10api.test\1\xbb"s, "\5\1\0\1\xc0\0\2\1\0\x50"s, "\5\3\0\4"s + std::string(18, '\1')}},
          {"http1",
           http1,
           {"GET /a?b HTTP/1.1\r\nHost: h\r\nConnection: upgrade, x\r\nUpgrade: websocket\r\nX: 1\r\n\r\n",
            "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1;x=y\r\na\r\n0\r\nT: 1\r\n\r\n",
            "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"}}};
}

}  // namespace outgate
