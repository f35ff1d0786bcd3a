#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "base/handle.hpp"
#include "sandbox/mounts.hpp"
#include "session/vault.hpp"

namespace outgate {

// Makes each toolchain in a sandbox trust the session's CA beside the host's roots. The host's own files are
// covered inside the sandbox, and never changed.
class TrustSetup : NonMovable {
 public:
  // Adds the trust stores to `plan`, whose folder must be set.
  TrustSetup(MountPlan& plan, const std::string& host_roots, const std::string& ca_pem, const Vault& vault);
  ~TrustSetup();

  // `NAME=VALUE`
  const std::vector<std::string>& variables() const { return variables_; }

 private:
  void add_nss_database(MountPlan& plan, const std::string& ca_pem);

  std::vector<std::string> variables_;
  // A mount needs a folder to stand on. Those that had to be made are removed again, innermost first, unless
  // another session, which then holds a lock on it too, is standing on them.
  std::vector<std::filesystem::path> made_;
  Fd in_use_;
};

// Under this name, Outgate's binary is the Finisher of a sandbox's NSS database. It is given the folder, the
// CA, and a descriptor for each file.
inline constexpr std::string_view kNssFinisher = "outgate-nss";
inline constexpr size_t kNssFinisherWords = 4;
void finish_nss_database(std::span<const std::string> words);

}  // namespace outgate
