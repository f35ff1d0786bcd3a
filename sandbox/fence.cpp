#include "sandbox/fence.hpp"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <nftables/libnftables.h>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string>

#include "base/address_class.hpp"
#include "base/error.hpp"
#include "base/handle.hpp"
#include "base/text.hpp"
#include "net/socket.hpp"
#include "sandbox/netlink.hpp"
#include "sandbox/packet_log.hpp"
#include "sandbox/setup.hpp"

namespace outgate {
namespace {

constexpr uint32_t kLoopback = 1;  // The interface's index, in every namespace.
constexpr int kDnsQueueBytes = 4 << 20;

bool add_default_route(int netlink, uint8_t family) {
  // IPv6 turns any other kind of route through loopback into "unreachable".
  const bool is_v4 = family == AF_INET;
  const rtmsg route{.rtm_family = family,
                    .rtm_table = RT_TABLE_MAIN,
                    .rtm_protocol = RTPROT_STATIC,
                    .rtm_scope = static_cast<uint8_t>(is_v4 ? RT_SCOPE_LINK : RT_SCOPE_HOST),
                    .rtm_type = static_cast<uint8_t>(is_v4 ? RTN_UNICAST : RTN_LOCAL)};
  return NetlinkRequest(RTM_NEWROUTE, NLM_F_CREATE, route).value(RTA_OIF, kLoopback).perform(netlink) ||
         errno == EEXIST;
}

// A packet needs a route before a rule can see it, and programs take a machine with no address but loopback
// to be offline. Gives whether IPv6 works.
bool set_up_loopback() {
  const Fd netlink = open_netlink(NETLINK_ROUTE);
  const ifinfomsg link{.ifi_index = kLoopback, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
  if (!NetlinkRequest(RTM_NEWLINK, 0, link).perform(netlink.get()))
    fail_errno("cannot bring up the sandbox's loopback");

  const ifaddrmsg address{.ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = kLoopback};
  if (!NetlinkRequest(RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE, address)
           .bytes(IFA_LOCAL, fence_address().bytes())
           .perform(netlink.get()) ||
      !add_default_route(netlink.get(), AF_INET)) {
    fail_errno("cannot give the sandbox an address and a route");
  }
  return add_default_route(netlink.get(), AF_INET6);
}

// None of these protects anything, so a kernel that lacks one is no obstacle.
void tune_namespace(const FencePlan& plan) {
  const auto set = [](const std::string& name, std::string_view value) {
    write_existing_file("/proc/sys/net/" + name, value);
  };
  // Once the fence is locked, not even root inside has the capability that low ports need.
  if (!plan.is_attached) set("ipv4/ip_unprivileged_port_start", "0");
  // The host shares the connection-tracking table, so entries must not linger.
  for (const char* timeout :
       {"udp_timeout", "udp_timeout_stream", "tcp_timeout_time_wait", "tcp_timeout_close"}) {
    set(std::string("netfilter/nf_conntrack_") + timeout, "5");
  }
}

FenceSockets::Family open_family(std::string_view loopback) {
  const Endpoint any_port{Address::parse(loopback).value(), 0};
  FenceSockets::Family family{open_server_socket(any_port, SOCK_STREAM),
                              open_server_socket(any_port, SOCK_DGRAM),
                              open_server_socket(any_port, SOCK_STREAM)};
  setsockopt(family.dns_datagrams.get(), SOL_SOCKET, SO_RCVBUF, &kDnsQueueBytes, sizeof kDnsQueueBytes);
  // Nothing between the sandbox and Outgate can be congested, so the cheapest algorithm will do.
  constexpr std::string_view kReno = "reno";
  setsockopt(family.captured.get(), IPPROTO_TCP, TCP_CONGESTION, kReno.data(), kReno.size());
  return family;
}

// A redirect from outside leads to the interface's own address.
void open_for_guest(const std::string& name, FenceSockets& sockets) {
  FenceSockets::Family& family = sockets.guest.emplace(open_family("0.0.0.0"));
  sockets.guest_proxy = open_server_socket({Address::from_v4(0), 0}, SOCK_STREAM);
  for (const Fd* fd :
       {&family.captured, &family.dns_datagrams, &family.dns_connections, &sockets.guest_proxy}) {
    if (setsockopt(fd->get(), SOL_SOCKET, SO_BINDTODEVICE, name.data(),
                   static_cast<socklen_t>(name.size())) != 0)
      fail_errno("cannot listen on {}", name);
  }
}

bool has_ipv6_loopback() { return is_one_of(Address::parse("::1").value(), own_addresses()); }

// Closing the result waits for the kernel.
Handle<nft_ctx, nft_ctx_free> load_rules(const std::string& text) {
  Handle<nft_ctx, nft_ctx_free> nft(nft_ctx_new(NFT_CTX_DEFAULT));
  if (!nft || nft_ctx_buffer_output(nft.get()) != 0 || nft_ctx_buffer_error(nft.get()) != 0)
    fail("cannot start nftables");
  if (nft_run_cmd_from_buffer(nft.get(), text.c_str()) != 0) {
    fail(
        "cannot load the fence's rules ({}); the kernel needs nf_tables with NAT, redirect, reject and log: "
        "{}",
        cut(trim(nft_ctx_get_error_buffer(nft.get())), "\n").before, kLoadModules);
  }
  return nft;
}

}  // namespace

std::vector<Fd> FenceSockets::to_list() && {
  std::vector<Fd> fds;
  fds.push_back(std::move(explicit_proxy));
  fds.push_back(std::move(packet_log));
  if (guest) families.push_back(std::move(*guest));
  for (Family& family : families) {
    for (Fd* fd : {&family.captured, &family.dns_datagrams, &family.dns_connections})
      fds.push_back(std::move(*fd));
  }
  if (guest_proxy) fds.push_back(std::move(guest_proxy));
  return fds;
}

FenceSockets FenceSockets::from_list(std::vector<Fd> fds) {
  if (!is_one_of(fds.size(), std::array<size_t, 4>{5, 8, 9, 12}))
    fail("cannot take over the fence's sockets; too many files may be open");
  FenceSockets sockets{std::move(fds[0]), std::move(fds[1])};
  for (size_t i = 2; i + 3 <= fds.size(); i += 3)
    sockets.families.push_back({std::move(fds[i]), std::move(fds[i + 1]), std::move(fds[i + 2])});
  if (fds.size() % 3 != 0) return sockets;
  sockets.guest = std::move(sockets.families.back());
  sockets.families.pop_back();
  sockets.guest_proxy = std::move(fds.back());
  return sockets;
}

std::string attached_proxy_url() {
  return fmt::format("http://{}:{}", fence_address().text(), kAttachedProxyPort);
}

void raise_fence(const FencePlan& plan, const std::function<void(FenceSockets)>& take) {
  FenceSockets sockets{.packet_log = open_packet_log()};  // First, since it fails where a fence is live.
  const bool has_v6 = (plan.is_pod || set_up_loopback()) && has_ipv6_loopback();
  sockets.explicit_proxy = open_server_socket({Address::parse("127.0.0.1").value(), 0}, SOCK_STREAM);
  sockets.families.push_back(open_family("127.0.0.1"));
  if (has_v6) sockets.families.push_back(open_family("::1"));
  if (!plan.guest.empty()) open_for_guest(plan.guest, sockets);
  const auto nft = load_rules(fence_rules(sockets, plan));
  if (!plan.is_pod) tune_namespace(plan);
  take(std::move(sockets));
}

}  // namespace outgate
