#include "base/bytes.hpp"
#include "proxy/downstream/client_hello.hpp"
#include "proxy/downstream/socks.hpp"
#include "proxy/upstream/company_proxy.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

using namespace std::string_literals;

std::string counted(const std::string& bytes) {
  std::string out;
  append_u16(out, bytes.size());
  return out + bytes;
}

std::string name_entry(const std::string& name) { return '\0' + counted(name); }
std::string name_extension(const std::string& entries) { return "\0\0"s + counted(counted(entries)); }
std::string record(const std::string& bytes) { return "\x16\3\1"s + counted(bytes); }

std::string hello_with(const std::string& extensions) {
  return "\1\0"s +
         counted("\3\3" + std::string(32, 'r') + '\0' + counted("\x13\1") + "\1\0"s + counted(extensions));
}

TEST(ClientHello, IsReadAcrossAnySplitIntoRecordsAndReads) {
  const std::string hello =
      hello_with("\0\x15"s + counted("padding") + name_extension(name_entry("API.test")));
  for (size_t split = 1; split < hello.size(); ++split) {
    const std::string bytes = record(hello.substr(0, split)) + record(hello.substr(split));
    ASSERT_EQ(parse_client_hello(bytes + "early data").server_name, host("api.test")) << split;
    for (size_t size = 0; size < bytes.size(); ++size) {
      ASSERT_EQ(parse_client_hello(bytes.substr(0, size)).state, ClientHello::State::incomplete)
          << split << ' ' << size;
    }
  }
}

TEST(ClientHello, OneThatCouldNameAnotherServerIsMalformed) {
  const std::string good = name_extension(name_entry("a.test"));
  for (const std::string& hello :
       {hello_with(good + good), hello_with(name_extension(name_entry("a.test") + name_entry("b.test"))),
        hello_with(name_extension(name_entry("a.test\0b"s))), hello_with(good + "\0"s),
        hello_with(good) + hello_with(good), "\2"s + hello_with(good).substr(1), ""s}) {
    EXPECT_EQ(parse_client_hello(record(hello)).state, ClientHello::State::malformed);
  }
  EXPECT_EQ(parse_client_hello(record(hello_with(""))).state, ClientHello::State::complete);
}

TEST(Socks, ReadsEachKindOfAddressAtAnyCut) {
  for (const auto& [where, authority] :
       std::map<std::string, std::string>{{"\1\xc0\0\2\1"s, "192.0.2.1:443"},
                                          {"\3\6A.test", "a.test:443"},
                                          {'\4' + std::string(15, '\0') + '\1', "[::1]:443"}}) {
    const std::string bytes = "\5\1\0"s + where + "\1\xbb";
    for (size_t size = 0; size < bytes.size(); ++size)
      EXPECT_EQ(parse_socks_request(bytes.substr(0, size)).size, 0);
    const SocksRequest request = parse_socks_request(bytes + "data");
    EXPECT_EQ(request.size, bytes.size());
    EXPECT_EQ(request.target.value().authority(), authority);
  }
}

TEST(CompanyProxies, ExceptionsAreReadAsOtherToolsReadThem) {
  CompanyProxies proxies;
  proxies.for_others = CompanyProxy::parse("http://proxy.test:3128/");
  proxies.set_exceptions("Corp.test, .a.test,*.b.test  c.test:8443,192.0.2.0/28,::1,[2001:db8::1]:443,,.");
  for (const auto& [authority, direct] : std::map<std::string, bool>{{"corp.test", true},
                                                                     {"x.corp.test", true},
                                                                     {"xcorp.test", false},
                                                                     {"a.test", true},
                                                                     {"x.b.test", true},
                                                                     {"c.test", false},
                                                                     {"c.test:8443", true},
                                                                     {"192.0.2.9", true},
                                                                     {"192.0.2.99", false},
                                                                     {"[2001:db8::1]", true}}) {
    EXPECT_EQ(proxies.choose(Destination::parse(Scheme::https, authority).value()) == nullptr, direct)
        << authority;
  }
  EXPECT_EQ(proxies.choose({Scheme::http, host("other.test"), 80}), nullptr);
  proxies.set_exceptions("*");
  EXPECT_EQ(proxies.choose({Scheme::https, host("other.test"), 443}), nullptr);
}

}  // namespace
}  // namespace outgate
