#include "dns/message.hpp"

#include "base/encoding.hpp"
#include "dns/host_config.hpp"
#include "dns/name_table.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

using namespace std::string_literals;

std::string query_for(const std::string& labels) {
  return "\x12\x34\1\0\0\1\0\0\0\0\0\0"s + labels + "\0\0\1\0\1"s;
}

TEST(DnsMessage, AReplyRepeatsTheQuestionAsItCame) {
  const DnsQuery query = parse_dns_query(query_for("\3ApI\4test") + "options");
  EXPECT_EQ(query.name, "api.test");
  EXPECT_EQ(to_hex(make_dns_reply(query, ResponseCode::no_error, address("198.18.0.2"))),
            "123485800001000100000000"
            "0341704904746573740000010001"
            "c00c000100010000012c0004c6120002");
}

TEST(DnsMessage, CutAtAnyByteItIsNoQuestion) {
  const std::string whole = query_for("\3api\4test");
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_NE(parse_dns_query(whole.substr(0, size)).form, DnsQuery::Form::question) << size;
  }
}

TEST(DnsMessage, ADotInsideALabelIsNoBoundary) {
  EXPECT_EQ(parse_dns_query(query_for("\10api.test")).name, "api\\046test");
}

TEST(DnsMessage, ANameHasAtMost255Bytes) {
  const std::string label = '\x3f' + std::string(63, 'a');
  EXPECT_EQ(parse_dns_query(query_for(label + label + label + '\x3d' + std::string(61, 'a'))).name.size(),
            253);
  EXPECT_EQ(parse_dns_query(query_for(label + label + label + '\x3e' + std::string(62, 'a'))).form,
            DnsQuery::Form::malformed);
}

TEST(NameTable, AnAddressTellsItsNameForGood) {
  NameTable table(parse_synthetic_range("198.18.0.0/15"));
  using Kind = NameTable::Kind;
  const Address first = table.address_of(host("first.test"), Kind::wildcard).value();
  uint32_t count = 1;
  while (table.address_of(host(fmt::format("n{}.test", count)), Kind::wildcard)) ++count;
  EXPECT_EQ(count, NameTable::kMaxNames);
  while (table.address_of(host(fmt::format("n{}.test", count)), Kind::unlisted)) ++count;
  EXPECT_EQ(count, NameTable::kMaxNames + 4096);
  EXPECT_TRUE(table.address_of(host("named.test"), Kind::named));
  EXPECT_EQ(table.host_at(first).text(), "first.test");
  EXPECT_EQ(table.address_of(host("first.test"), Kind::wildcard), first);
  for (const char* other : {"198.18.0.0", "198.19.0.0", "c612:2::"})
    EXPECT_EQ(table.host_at(address(other)).text(), other);
}

TEST(HostsFile, ReadsAliasesAndSkipsTheRest) {
  const std::vector<HostsEntry> entries =
      parse_hosts_file("# note\n192.0.2.1\tA.test b # c\r\nnonsense d\n\n::1 e");
  ASSERT_EQ(entries.size(), 3);
  EXPECT_EQ(entries[0].name.text(), "a.test");
  EXPECT_EQ(entries[1].address, address("192.0.2.1"));
  EXPECT_EQ(entries[2].name.text(), "e");
}

}  // namespace
}  // namespace outgate
