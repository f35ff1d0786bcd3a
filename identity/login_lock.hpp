#pragma once

#include "base/file.hpp"
#include "identity/login_file.hpp"
#include "net/job.hpp"

namespace outgate {

// A refresh token may be good for one use, so only one program may renew a login at a time. This holds off
// other sessions, and the user's own client by the lock that it takes itself.
class LoginLock : NonMovable {
 public:
  explicit LoginLock(const RenewalSpec& spec);
  ~LoginLock();

  // Each throws an Error that names the cause.
  Task<> acquire();
  // Makes room for the new file, before a token is spent that could then not be saved.
  void reserve();
  // A reader finds the old file or the new, and the new is on the disk.
  void replace(const Secret& text);

 private:
  bool try_all();
  bool try_folder();
  Task<> show_life() const;

  const LoginSpec& spec_;
  std::filesystem::path folder_;  // Where its client looks.
  std::filesystem::path path_;    // With links followed.
  std::string temporary_;
  Fd file_, lock_file_, next_;
  bool has_folder_ = false;
  std::optional<Job> touching_;
};

}  // namespace outgate
