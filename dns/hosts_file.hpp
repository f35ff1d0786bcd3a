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

}  // namespace outgate
