// What the host itself says about names.
#pragma once

#include <string_view>
#include <vector>

#include "base/host_name.hpp"

namespace outgate {

struct HostsEntry {
  Address address;
  HostName name;
};

// The entries of an /etc/hosts file. Lines that cannot be read are passed over, as the C library does.
std::vector<HostsEntry> parse_hosts_file(std::string_view text);

// The machine's own name, if it is a valid one.
std::optional<HostName> machine_name();

// The suffixes that a resolver on this machine may try: those of its resolv.conf, of LOCALDOMAIN, and of its
// name.
std::vector<std::string> find_search_suffixes(std::string_view resolv_conf);

}  // namespace outgate
