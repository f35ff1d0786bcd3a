#include "sandbox/setup.hpp"

#include <fmt/format.h>

#include "base/address_class.hpp"
#include "net/socket.hpp"
#include "sandbox/packet_log.hpp"

namespace outgate {
namespace {

constexpr std::string_view kNeighbours =
    "icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert, nd-router-solicit, mld-listener-report, "
    "mld2-listener-report }";

struct Redirects {
  std::string dns;
  std::string tcp;

  void add(const FenceSockets::Family& family) {
    const Endpoint captured = local_endpoint(family.captured.get());
    const std::string_view version = captured.address.is_v4() ? "meta nfproto ipv4" : "meta nfproto ipv6";
    dns += fmt::format("{0} udp dport 53 redirect to :{1}; {0} tcp dport 53 redirect to :{2};", version,
                       local_endpoint(family.dns_datagrams.get()).port,
                       local_endpoint(family.dns_connections.get()).port);
    tcp += fmt::format("{} meta l4proto tcp redirect to :{};", version, captured.port);
  }
};

std::string to_proxy(const Fd& listening) {
  return fmt::format("ip daddr {} tcp dport {} redirect to :{};", fence_address().text(), kAttachedProxyPort,
                     local_endpoint(listening.get()).port);
}

std::string chain(std::string_view name, std::string_view hook, std::string_view rules) {
  return fmt::format("chain {} {{\ntype {};\n{}\n}}\n", name, hook, rules);
}

}  // namespace

std::string fence_rules(const FenceSockets& sockets, const FencePlan& plan) {
  std::string inside = "ip daddr 127.0.0.0/8 accept; ip6 daddr ::1 accept;";
  // A pod does not own this address, so a packet for it would take the default route.
  if (!plan.is_pod) inside += fmt::format("ip daddr {} accept;", fence_address().text());
  std::string first, unlogged;
  if (plan.is_pod) {
    for (const Address& own : own_addresses())
      inside += fmt::format("{} daddr {} accept;", own.is_v4() ? "ip" : "ip6", own.text());
    first = fmt::format("meta mark {} accept;", kOwnMark);
    // The kernel sends these by itself, with no mark.
    unlogged = fmt::format("{} accept; tcp flags rst drop; tcp flags rst,ack / rst,ack drop;", kNeighbours);
  }
  if (!plan.guest.empty()) inside += fmt::format("oifname \"{}\" accept;", plan.guest);
  Redirects local;
  for (const FenceSockets::Family& family : sockets.families) local.add(family);
  std::string forwards;
  for (const FenceSockets::Family& family : sockets.families) {
    const Endpoint captured = local_endpoint(family.captured.get());
    for (const uint16_t port : plan.forwarded) {
      forwards +=
          fmt::format("{} daddr {} tcp dport {} redirect to :{};", captured.address.is_v4() ? "ip" : "ip6",
                      captured.address.text(), port, captured.port);
    }
  }
  const std::string reject = fmt::format("counter name {} log group {}\nreject with icmpx admin-prohibited",
                                         kRejectedCounter, kPacketLogGroup);

  std::string chains = chain("capture", "nat hook output priority -100; policy accept",
                             first + local.dns + (plan.is_attached ? to_proxy(sockets.explicit_proxy) : "") +
                                 forwards + inside + local.tcp) +
                       chain("reject_the_rest", "filter hook output priority 0; policy drop",
                             first + inside + unlogged + reject);
  if (sockets.guest) {
    Redirects guest;
    guest.add(*sockets.guest);
    const std::string others = fmt::format("iifname != \"{}\" accept;", plan.guest);
    chains += chain("capture_guest", "nat hook prerouting priority -100; policy accept",
                    others + guest.dns + to_proxy(sockets.guest_proxy) + guest.tcp);
    // The namespace's own programs may call the guest, and give it an address.
    chains += chain("reject_from_guest", "filter hook prerouting priority 0; policy drop",
                    fmt::format("{} ct status dnat accept; ct direction reply accept; {} accept; udp dport "
                                "67 fib daddr type {{ local, broadcast }} accept; "
                                "ct state invalid drop; {}",
                                others, kNeighbours, reject));
  }
  if (plan.is_pod) {
    // A connection to the workload fails by itself, since no reply leaves. A datagram needs none.
    chains += chain("hear_no_datagram", "filter hook input priority 0; policy accept",
                    "iif lo accept; ct direction reply accept; meta l4proto { udp, udplite } drop;");
  }
  if (plan.is_pod || sockets.guest)
    chains += chain("forward_nothing", "filter hook forward priority 0; policy drop", "");
  const std::string replace =
      plan.is_attached ? fmt::format("add table inet {0}\ndelete table inet {0}\n", kFenceTable) : "";
  return fmt::format("{}table inet {} {{\ncounter {} {{ }}\n{}}}", replace, kFenceTable, kRejectedCounter,
                     chains);
}

}  // namespace outgate
