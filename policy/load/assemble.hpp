#pragma once

#include "policy/load/inputs.hpp"

namespace outgate {

// These throw an Error that names the file and line, or the flag.
PolicyDraft read_policy(PolicyInputs& inputs, const HostFacts& host);
// The same for a text that needs nothing of the host.
PolicyDraft read_policy(const std::string& text, const std::string& file_name);
// Also if rules contradict each other or can have no effect.
PolicyPtr make_policy(PolicyDraft draft);
PolicyPtr assemble_policy(PolicyInputs& inputs, const HostFacts& host);

// The one policy that these inputs come to, as YAML, with the place of each entry. They must have been
// assembled.
std::string print_policy(PolicyInputs inputs);

}  // namespace outgate
