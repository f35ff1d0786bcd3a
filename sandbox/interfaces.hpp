// What the calling process's network namespace has. Each function throws an Error.
#pragma once

#include <string>
#include <vector>

#include "base/address.hpp"

namespace outgate {

// Fails, naming it, if an interface other than `guest` could lead out; or if `guest` is given and cannot
// serve.
void require_no_way_out(const std::string& guest);

std::vector<Address> own_addresses();

}  // namespace outgate
