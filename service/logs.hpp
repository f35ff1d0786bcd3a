#pragma once

#include <filesystem>
#include <string>

namespace outgate {

// Where logs go by default. Empty if the environment gives no place.
std::filesystem::path state_folder();
// A session's own log in that folder, which is made if need be. Throws an Error.
std::string default_log_path(const std::string& session);

// The one spelling of a log's path, by which sessions that share it are known.
std::string whole_log_path(const std::string& path);

}  // namespace outgate
