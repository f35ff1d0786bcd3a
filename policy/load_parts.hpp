// The readers of a policy's larger parts, one file each.
#pragma once

#include "policy/document.hpp"
#include "policy/policy.hpp"

namespace outgate {

Rule read_rule(const Node& node, Effect effect);
CredentialSpec read_credential(const Node& node);

}  // namespace outgate
