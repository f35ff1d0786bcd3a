// The kernel's report of each packet that the fence rejected (NFLOG).
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "net/socket.hpp"

struct nlmsghdr;

namespace outgate {

inline constexpr std::string_view kFenceTable = "outgate";
inline constexpr std::string_view kRejectedCounter = "rejected";
inline constexpr uint16_t kPacketLogGroup = 1;

struct RejectedPacket {
  std::string protocol;
  Address address;
  uint16_t port = 0;  // Zero if the protocol has none.

  auto operator<=>(const RejectedPacket&) const = default;
};

std::optional<RejectedPacket> parse_ip_packet(std::string_view packet);

// Opens the log of the calling process's network namespace. Throws an Error.
Fd open_packet_log();

// Has the kernel queue, on that socket, the packets that it still holds back and the fence's own count. It
// takes CAP_NET_ADMIN over the sandbox's namespace.
void ask_for_last_packets(int socket);

class PacketLog : NonMovable {
 public:
  // Identical packets of one burst are reported once, with their count. Without a packet, the count is of
  // those that came too fast for the kernel to describe.
  using Report = std::function<void(const std::optional<RejectedPacket>& packet, uint64_t count)>;

  PacketLog(Fd socket, Report report) : inbox_(std::move(socket)), report_(std::move(report)) {}

  Task<> run();
  // Reports the last packets, and settles the count. `ask` sees to it that ask_for_last_packets() is called.
  void finish(const std::function<void(int socket)>& ask);

 private:
  bool read_some();
  void note(const nlmsghdr& message);
  void report_burst();

  Inbox inbox_;
  Report report_;
  std::map<std::optional<RejectedPacket>, uint64_t> burst_;
  uint64_t accounted_ = 0;
  uint64_t rejected_ = 0;  // By the fence's counter, once that has been asked.
};

}  // namespace outgate
