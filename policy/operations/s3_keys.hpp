#pragma once

#include <optional>
#include <string>
#include <vector>

namespace outgate {

// The keys in the body of S3's DeleteObjects. Nothing if it has anything that parsers could read differently.
std::optional<std::vector<std::string>> keys_to_delete(std::string_view xml);

}  // namespace outgate
