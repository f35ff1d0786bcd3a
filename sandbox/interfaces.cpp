#include "sandbox/setup.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <array>
#include <cstring>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/handle.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

// A tunnel module puts one of these into every namespace. It is made there, and so leads nowhere else.
constexpr auto kFallbackDevices = std::to_array<std::string_view>(
    {"tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0"});

struct Interface {
  std::string name;
  unsigned flags;
  std::optional<Address> address;
};

// One entry for each interface, and one more for each of its addresses.
std::vector<Interface> list_interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) fail_errno("cannot list the namespace's interfaces");
  const Handle<ifaddrs, freeifaddrs> owner(first);
  std::vector<Interface> all;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    Interface& one =
        all.emplace_back(Interface{std::string(cut(entry->ifa_name, ":").before), entry->ifa_flags});
    const int family = entry->ifa_addr != nullptr ? entry->ifa_addr->sa_family : AF_UNSPEC;
    if (family != AF_INET && family != AF_INET6) continue;
    SocketAddress address;
    std::memcpy(&address.storage, entry->ifa_addr,
                family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
    one.address = Endpoint::from(address).address;
  }
  return all;
}

// Each line is an interface, a destination and a gateway, in hex.
bool has_gateway_on(const std::string& name) {
  const std::string routes = read_file("/proc/thread-self/net/route", 16 * kMiB);
  return std::ranges::any_of(split_words(routes, "\n"), [&](std::string_view line) {
    const std::vector<std::string_view> words = split_words(line, " \t");
    return words.size() > 2 && words[0] == name && (words[1] == "00000000" || words[2] != "00000000");
  });
}

}  // namespace

void require_no_way_out(const std::string& guest) {
  if (!guest.empty() && !is_made_of(guest, "-_."))
    fail("`{}` is not the name of an interface", printable(guest));
  bool has_guest = guest.empty();
  for (const Interface& one : list_interfaces()) {
    has_guest = has_guest || (one.name == guest && one.address && one.address->is_v4());
    const bool is_idle = (one.flags & IFF_UP) == 0 && is_one_of(one.name, kFallbackDevices);
    if ((one.flags & IFF_LOOPBACK) != 0 || is_idle || one.name == guest) continue;
    fail(
        "the namespace has another way out, the interface `{}`; start the sandbox with no network, or "
        "explain it with --guest or --pod",
        printable(one.name));
  }
  if (!has_guest)
    fail("the namespace has no interface `{}` with an IPv4 address for the guest to use as its gateway",
         guest);
  if (!guest.empty() && has_gateway_on(guest))
    fail(
        "`{}` has a route to a gateway, so it is a way out and not a guest's link; start the sandbox with no "
        "network",
        guest);
}

std::vector<Address> own_addresses() {
  std::vector<Address> addresses;
  for (const Interface& one : list_interfaces()) {
    if (one.address) addresses.push_back(*one.address);
  }
  return addresses;
}

}  // namespace outgate
