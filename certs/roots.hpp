// The root certificates that this host trusts. They are kept as text: decoding a system's bundle takes longer
// than all the rest of a launch, so it waits until an origin must be verified.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace outgate {

// The variables through which common tools are told of a PEM bundle.
std::span<const std::string_view> trust_variables();

// The paths at which this machine has a system bundle.
std::vector<std::string> system_bundle_paths();

// The system's roots, and any that Outgate's own trust variables name, each once.
std::string read_host_roots();

// The certificates of one file. Throws an Error if it has none, or a damaged one.
std::string read_extra_roots(const std::string& path);

}  // namespace outgate
