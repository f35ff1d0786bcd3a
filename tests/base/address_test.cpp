#include "base/address_class.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

TEST(Address, SpecialAddressesAreNotPublicInAnyWrapping) {
  for (const char* text : {"0.0.0.0",
                           "0.1.2.3",
                           "10.0.0.1",
                           "100.64.0.1",
                           "100.100.100.200",
                           "127.0.0.1",
                           "127.255.0.1",
                           "168.63.129.16",
                           "169.254.169.254",
                           "172.16.0.1",
                           "172.31.255.255",
                           "192.0.0.192",
                           "192.0.2.1",
                           "192.168.1.1",
                           "198.18.0.1",
                           "198.19.255.255",
                           "224.0.0.1",
                           "240.0.0.1",
                           "255.255.255.255",
                           "::",
                           "::1",
                           "::127.0.0.1",
                           "::ffff:10.0.0.1",
                           "::ffff:0:10.0.0.1",
                           "64:ff9b::169.254.169.254",
                           "64:ff9b:1::1",
                           "2002:7f00:1::",
                           "2001::1",
                           "2001:db8::1",
                           "fc00::1",
                           "fd00:ec2::254",
                           "fe80::1",
                           "fec0::1",
                           "ff02::1"}) {
    EXPECT_FALSE(is_public(address(text))) << text;
  }
}

TEST(Address, TheNeighboursOfSpecialRangesArePublic) {
  for (const char* text :
       {"9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0", "172.15.255.255", "172.32.0.0",
        "198.20.0.0", "223.255.255.255", "::ffff:11.0.0.0", "64:ff9b::11.0.0.0", "2001:200::1", "2600::1"}) {
    EXPECT_TRUE(is_public(address(text))) << text;
  }
}

TEST(Address, SomeAddressesAreNeverDialable) {
  for (const char* text : {"0.0.0.0", "::", "::ffff:0.0.0.0", "224.0.0.1", "255.255.255.255", "ff02::1"}) {
    EXPECT_FALSE(is_dialable(address(text))) << text;
  }
  EXPECT_TRUE(is_dialable(address("127.0.0.1")));
}

TEST(Cidr, HoldsItsOwnFamilyOnly) {
  EXPECT_EQ(Cidr::parse("10.1.2.3/15")->text(), "10.0.0.0/15");
  EXPECT_TRUE(Cidr::parse("10.0.0.0/15")->contains(address("10.1.255.255")));
  EXPECT_FALSE(Cidr::parse("10.0.0.0/15")->contains(address("10.2.0.0")));
  EXPECT_FALSE(Cidr::parse("::/0")->contains(address("10.0.0.1")));
  EXPECT_FALSE(Cidr::parse("0.0.0.0/0")->contains(address("2001:db8::1")));
  for (const char* text : {"10.0.0.0/33", "10.0.0.0/", "10.0.0/8", "::/129", "10.0.0.0/-1"})
    EXPECT_FALSE(Cidr::parse(text)) << text;
}

TEST(Endpoint, ReadsBothFamilies) {
  EXPECT_EQ(Endpoint::parse("[2001:DB8::1]:53")->text(), "[2001:db8::1]:53");
  EXPECT_EQ(Endpoint::parse("::1", 53)->text(), "[::1]:53");
  EXPECT_EQ(Endpoint::from(Endpoint::parse("192.0.2.1:8080")->to_socket_address()).text(), "192.0.2.1:8080");
  for (const char* text :
       {"192.0.2.1", "192.0.2.1:0", "192.0.2.1:65536", "[192.0.2.1]:1", "[::1]x:1", "a.test:1"}) {
    EXPECT_FALSE(Endpoint::parse(text)) << text;
  }
}

TEST(HostName, HasOneSpelling) {
  EXPECT_EQ(host("API.Example.test.").text(), "api.example.test");
  EXPECT_EQ(host("::FFFF:192.0.2.1").text(), "192.0.2.1");
  EXPECT_EQ(host("_srv.1a").text(), "_srv.1a");
}

TEST(HostName, RefusesWhatAnotherParserCouldReadDifferently) {
  using namespace std::string_literals;
  for (const std::string& text :
       {""s, "."s, "a..b"s, "a.test.."s, "a b"s, "a,DNS:b"s, "a\0b"s, "1.2.3.4\0.5"s, "a%2eb"s, "a@b"s,
        "127.1"s, "0x7f.0x1"s, "2130706433"s, "010.0.0.1"s, "1.2.3.4."s, "fe80::1%lo"s, std::string(64, 'a'),
        std::string(300, 'a')}) {
    EXPECT_FALSE(HostName::parse(text)) << text;
  }
}

TEST(Url, SplitsDestinationAndTarget) {
  EXPECT_EQ(Url::parse("HTTP://A.test:80?q=/x")->destination.authority(), "a.test");
  EXPECT_EQ(Url::parse("HTTP://A.test:80?q=/x")->target, "/?q=/x");
  EXPECT_EQ(Url::parse("https://[::1]:8443/a")->destination.authority(), "[::1]:8443");
  for (const char* text : {"a.test/", "ftp://a.test/", "http://u:p@a.test/", "http://a.test\\@b.test/",
                           "http://a.test#@b", "http:///a"}) {
    EXPECT_FALSE(Url::parse(text)) << text;
  }
}

}  // namespace
}  // namespace outgate
