#include "sandbox/packet_log.hpp"

#include <arpa/inet.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "sandbox/netlink.hpp"

namespace outgate {
namespace {

constexpr int kConfigure = NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG;
constexpr int kPacket = NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_PACKET;
constexpr int kGetCounter = NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_GETOBJ;
constexpr int kCounter = NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_NEWOBJ;

constexpr uint32_t kCopiedBytes = 64;  // The IP header and the ports.
// Sent one by one, most of a burst would be lost. The kernel gathers this many, for a hundredth of a second.
constexpr uint32_t kPacketsPerMessage = 64;
constexpr uint32_t kGatherHundredths = 1;
constexpr int kQueueBytes = 8 << 20;
constexpr int kReadsPerTurn = 32;
constexpr int kReadsAtFinish = 4096;

nfgenmsg log_header() { return {AF_UNSPEC, NFNETLINK_V0, htons(kPacketLogGroup)}; }

std::string protocol_name(uint8_t number) {
  switch (number) {
    case IPPROTO_ICMP: return "icmp";
    case IPPROTO_TCP: return "tcp";
    case IPPROTO_UDP: return "udp";
    case IPPROTO_ICMPV6: return "icmpv6";
    case IPPROTO_SCTP: return "sctp";
    default: return fmt::format("ip-{}", number);
  }
}

std::string with_nul(std::string_view text) { return std::string(text) + '\0'; }

}  // namespace

std::optional<RejectedPacket> parse_ip_packet(std::string_view packet) {
  ByteReader reader(packet);
  const uint8_t first = reader.u8();
  const bool is_v4 = first >> 4 == 4;
  reader.bytes(is_v4 ? 8 : 5);
  const uint8_t protocol = reader.u8();
  reader.bytes(is_v4 ? 6 : 17);
  RejectedPacket result{protocol_name(protocol), Address::from_bytes(reader.bytes(is_v4 ? 4 : 16))};
  if (!reader.ok()) return std::nullopt;
  if (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || protocol == IPPROTO_SCTP) {
    reader.bytes(is_v4 ? (first & 0xfU) * 4 - 18 : 2);
    result.port = reader.u16();
  }
  return result;
}

Fd open_packet_log() {
  Fd fd = open_netlink(NETLINK_NETFILTER);
  setsockopt(fd.get(), SOL_SOCKET, SO_RCVBUF, &kQueueBytes, sizeof kQueueBytes);
  const bool bound =
      NetlinkRequest(kConfigure, 0, log_header())
          .value(NFULA_CFG_CMD, nfulnl_msg_config_cmd{NFULNL_CFG_CMD_BIND})
          .value(NFULA_CFG_MODE, nfulnl_msg_config_mode{htonl(kCopiedBytes), NFULNL_COPY_PACKET})
          .value(NFULA_CFG_QTHRESH, htonl(kPacketsPerMessage))
          .value(NFULA_CFG_TIMEOUT, htonl(kGatherHundredths))
          .value(NFULA_CFG_FLAGS, htons(NFULNL_CFG_F_SEQ))
          .perform(fd.get());
  if (!bound && (errno == EPERM || errno == EBUSY))
    fail("the namespace is attached already, to an Outgate that is still running");
  if (!bound) fail_errno("cannot record rejected packets ({})", kLoadModules);
  return fd;
}

void PacketLog::note(const nlmsghdr& message) {
  const std::string_view attributes = attributes_of(message, sizeof(nfgenmsg));
  if (message.nlmsg_type == kCounter) {
    const std::string_view data = find_attribute(attributes, NFTA_OBJ_DATA);
    rejected_ = ByteReader(find_attribute(data, NFTA_COUNTER_PACKETS)).number(8);
  }
  if (message.nlmsg_type != kPacket) return;
  const auto sequence = static_cast<uint32_t>(ByteReader(find_attribute(attributes, NFULA_SEQ)).number(4));
  const uint32_t skipped = sequence - static_cast<uint32_t>(accounted_);
  if (skipped != 0) burst_[std::nullopt] += skipped;
  ++burst_[parse_ip_packet(find_attribute(attributes, NFULA_PAYLOAD))];
  accounted_ += uint64_t{skipped} + 1;
}

bool PacketLog::read_some() {
  return read_netlink(inbox_.fd(), [this](const nlmsghdr& message) { note(message); }) || errno == ENOBUFS;
}

void PacketLog::report_burst() {
  for (const auto& [packet, count] : std::exchange(burst_, {})) report_(packet, count);
}

Task<> PacketLog::run() {
  for (;;) {
    bool more = true;
    for (int reads = 0; more && reads < kReadsPerTurn; ++reads) more = read_some();
    report_burst();
    if (more) {
      co_await Loop::current().end_of_turn().wait();
    } else {
      co_await inbox_.wait();
    }
  }
}

void ask_for_last_packets(int socket) {
  sockaddr_storage own{};
  socklen_t size = sizeof own;
  if (getsockname(socket, reinterpret_cast<sockaddr*>(&own), &size) != 0 || own.ss_family != AF_NETLINK)
    return;
  NetlinkRequest(kConfigure, 0, log_header())
      .value(NFULA_CFG_CMD, nfulnl_msg_config_cmd{NFULNL_CFG_CMD_UNBIND})
      .send(socket);
  NetlinkRequest(kGetCounter, 0, nfgenmsg{NFPROTO_INET, NFNETLINK_V0, 0})
      .bytes(NFTA_OBJ_TABLE, with_nul(kFenceTable))
      .bytes(NFTA_OBJ_NAME, with_nul(kRejectedCounter))
      .value(NFTA_OBJ_TYPE, htonl(NFT_OBJECT_COUNTER))
      .send(socket);
}

void PacketLog::finish(const std::function<void(int socket)>& ask) {
  for (int reads = 0; reads < kReadsAtFinish && read_some(); ++reads) report_burst();
  ask(inbox_.fd());
  for (int reads = 0; reads < kReadsAtFinish && read_some(); ++reads) report_burst();
  if (rejected_ > accounted_) burst_[std::nullopt] += rejected_ - accounted_;
  report_burst();
}

}  // namespace outgate
