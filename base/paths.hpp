#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace outgate {

// With a leading `~`, `$UID` and each `$NAME` filled in. Nothing if one of them is not set.
std::optional<std::string> expand_path(std::string_view text);

// The folder of a file that names other files. One that came down a pipe has none.
std::filesystem::path folder_of(const std::string& file);

// By their spelling alone. A folder is under itself.
bool is_under(const std::filesystem::path& path, const std::filesystem::path& folder);

// The text of a regular file, or nothing. For files that a sandbox may have made: it opens no pipe or device,
// and never throws.
std::optional<std::string> read_small_file(const std::filesystem::path& path, size_t limit);

}  // namespace outgate
