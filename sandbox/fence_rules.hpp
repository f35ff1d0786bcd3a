#pragma once

#include <string>

#include "sandbox/fence.hpp"

namespace outgate {

// The fence as nftables text. It replaces any earlier fence in one step.
std::string fence_rules(const FenceSockets& sockets, const FencePlan& plan);

}  // namespace outgate
