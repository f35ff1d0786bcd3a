#pragma once

#include <filesystem>
#include <functional>
#include <list>
#include <string>

#include "net/task.hpp"
#include "policy/policy.hpp"
#include "sandbox/helper.hpp"
#include "session/vault.hpp"

namespace outgate {

// Reads each credential that has `refresh` again, that often. The process that serves traffic cannot run a
// command, so each has a helper that does the reading.
class Refresher : NonMovable {
 public:
  using OnReading = std::function<Task<>(std::string credential, SecretValue value)>;
  using OnFailure = std::function<void(const std::string&)>;

  // Call it before any thread exists. Throws an Error.
  Refresher(PolicyPtr policy, const std::filesystem::path& folder);

  // Goes on for as long as the task runs. If a reading fails, the last value stays.
  Task<> serve(OnReading on_reading, OnFailure on_failure);

 private:
  struct Reader {
    Reader(const CredentialSpec& credential, const std::filesystem::path& folder);
    const CredentialSpec& spec;
    Helper helper;
  };

  static Task<> keep_fresh(const Reader& reader, const OnReading& on_reading, const OnFailure& on_failure);

  PolicyPtr policy_;
  std::list<Reader> readers_;
};

}  // namespace outgate
