#include "sandbox/packet_log.hpp"

#include "tests/support.hpp"

namespace outgate {
namespace {

using namespace std::string_literals;

std::string v4_packet(char protocol, char first, const std::string& rest) {
  return first + std::string(8, '\0') + protocol + std::string(6, '\0') + "\xc0\0\2\7"s + rest;
}

TEST(Packet, NamesItsProtocolAndDestination) {
  EXPECT_EQ(parse_ip_packet(v4_packet(17, 0x45, "\0\0\1\xbb"s)),
            (RejectedPacket{"udp", address("192.0.2.7"), 443}));
  EXPECT_EQ(parse_ip_packet(v4_packet(17, 0x46, "opts\0\0\1\xbb"s)),
            (RejectedPacket{"udp", address("192.0.2.7"), 443}));
  EXPECT_EQ(parse_ip_packet(v4_packet(1, 0x45, "\10\0\1\1"s)),
            (RejectedPacket{"icmp", address("192.0.2.7"), 0}));
  EXPECT_EQ(parse_ip_packet(v4_packet(47, 0x40, "")), (RejectedPacket{"ip-47", address("192.0.2.7"), 0}));
  EXPECT_FALSE(parse_ip_packet(v4_packet(17, 0x45, "").substr(0, 19)));
}

}  // namespace
}  // namespace outgate
