#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "audit/log.hpp"
#include "service/health.hpp"

namespace outgate {

// Where logs go by default. Empty if the environment gives no place.
std::filesystem::path state_folder();
// A session's own log in that folder, which is made if need be. Throws an Error.
std::string default_log_path(const std::string& session);

// The logs that a process has open. Sessions that name one file share it.
class Logs {
 public:
  // A log that cannot be written is reported to `health`, if that is given. It must outlive the logs.
  explicit Logs(Health* health = nullptr) : health_(health) {}

  // Throws an Error that names the cause.
  std::shared_ptr<Log> open(const std::string& path, Duration timeout = Log::kTimeout);
  // After rotation. Says on stderr which could not be; those stay as they were.
  void reopen();

 private:
  Health* health_;
  std::vector<std::weak_ptr<Log>> open_;
};

}  // namespace outgate
