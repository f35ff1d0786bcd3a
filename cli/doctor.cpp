#include "base/text.hpp"
#include "certs/roots.hpp"
#include "certs/x509.hpp"
#include "cli/commands.hpp"
#include "sandbox/launch.hpp"

namespace outgate {

// Takes every step of a real launch but the last, so what it says is what `run` would meet.
int doctor() {
  try {
    const MountFolder folder;
    const FencedNetwork network({});
    Launch launch({.mounts = {.folder = folder.path(), .files = {{"resolv.conf", "", {"/etc/resolv.conf"}}}},
                   .network = &network});
    const FenceSockets sockets = launch.await_ready();
    fmt::print("ok       user, network and mount namespaces, and the nested one that locks them\n");
    fmt::print("ok       capture of TCP and DNS over {}\n",
               sockets.families.size() > 1 ? "IPv4 and IPv6" : "IPv4");
    fmt::print("ok       rejecting and recording other packets\n");
    fmt::print("ok       masks and the system-call filter\n");
  } catch (const Error& error) {
    fmt::print("problem  {}\nThis machine cannot hold a fence yet.\n", error.what());
    return 1;
  }
  if (const size_t roots = certificate_blocks(read_host_roots()).size(); roots > 0) {
    fmt::print("ok       {} for verifying origins\n", count_of(roots, "root certificate"));
  } else {
    fmt::print("warning  no root certificates; install ca-certificates, or use --upstream-ca\n");
  }
  fmt::print("This machine can hold a fence.\n");
  return 0;
}

}  // namespace outgate
