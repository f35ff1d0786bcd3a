#pragma once

#include <string>
#include <vector>

#include "policy/packages/ecosystem.hpp"

namespace outgate {

// The registries that this host's own client of npm, apt or conda uses, by its user's and system's
// configuration. A workspace's is never read, since a sandbox may have written it. Throws an Error.
std::vector<std::string> host_registries(const Ecosystem& ecosystem);

}  // namespace outgate
