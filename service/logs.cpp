#include "service/logs.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/file.hpp"

namespace outgate {

namespace fs = std::filesystem;

fs::path state_folder() {
  if (const fs::path state = environment_value("XDG_STATE_HOME"); state.is_absolute())
    return state / "outgate";
  if (const fs::path home = environment_value("HOME"); home.is_absolute())
    return home / ".local/state/outgate";
  return {};
}

std::string default_log_path(const std::string& session) {
  const fs::path folder = state_folder();
  if (folder.empty())
    fail("there is no place for the audit log; set HOME or XDG_STATE_HOME, or use --audit FILE");
  std::error_code error;
  if (fs::create_directories(folder, error)) chmod(folder.c_str(), 0700);
  if (error) fail("cannot create {}: {}; use --audit FILE", folder.string(), error.message());
  return folder / (session + ".jsonl");
}

std::string whole_log_path(const std::string& path) {
  std::error_code error;
  return path == "-" ? path : fs::absolute(path, error).lexically_normal().string();
}

}  // namespace outgate
