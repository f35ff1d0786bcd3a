#pragma once

#include <optional>

#include "audit/log.hpp"
#include "base/secret.hpp"
#include "net/job.hpp"

namespace outgate {

// --audit-key and --audit-sync.
struct AuditOptions {
  std::optional<std::string> key;
  bool syncs = false;

  // Empty if there is no key. Throws an Error that names the flag and the cause.
  Secret read_key() const;
};

// For a process that may hold the key. `pem` may be empty.
LogProofs proofs_with(const Secret& pem, bool syncs);

// Adds a checkpoint every few seconds in which there has been a record, for as long as the task runs.
Task<> sign_regularly(Log& log);

}  // namespace outgate
