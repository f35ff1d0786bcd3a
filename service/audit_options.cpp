#include "service/audit_options.hpp"

#include "audit/key.hpp"
#include "base/error.hpp"

namespace outgate {

constexpr Duration kCheckpointEvery = std::chrono::seconds(5);

Secret AuditOptions::read_key() const {
  if (!key) return {};
  return about("--audit-key", [&] {
    Secret pem(read_file(*key, 64 * kKiB));
    AuditKey::from_private_pem(pem.expose(), *key);
    return pem;
  });
}

LogProofs proofs_with(const Secret& pem, bool syncs) {
  if (pem.empty()) return {.syncs = syncs};
  const AuditKey key = AuditKey::from_private_pem(pem.expose(), "the key of the audit log");
  return {key.id(), [key](std::string_view line) { return key.sign(line); }, syncs};
}

Task<> sign_regularly(Log& log) {
  for (;;) {
    co_await sleep_for(kCheckpointEvery);
    log.add_checkpoint();
  }
}

}  // namespace outgate
