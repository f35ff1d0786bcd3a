// Every way in which a crossing can be refused or fail. One name serves the reply, the record and the notice.
#pragma once

#include <string>
#include <string_view>

namespace outgate {

enum class Reason {
  none,
  // Refused by Outgate.
  host_not_allowed,
  request_not_allowed,
  denied_by_rule,
  foreign_credential,
  account_not_allowed,
  credential_required,
  credential_misplaced,
  identity_unavailable,
  signature_not_supported,
  encoding_not_supported,
  host_mismatch,
  ambiguous_path,
  malformed_request,
  address_not_allowed,
  protocol_not_allowed,
  certificate_rejected,
  operation_not_allowed,
  body_not_judgeable,
  package_not_allowed,
  package_too_new,
  limit_exceeded,
  not_judged,
  session_suspended,
  audit_unavailable,
  credential_revoked,
  credential_unavailable,
  proxy_password_required,
  approval_denied,
  approval_timeout,
  decider_unavailable,
  receiver_not_allowed,
  secret_in_content,
  // Allowed, and then failed.
  dns_failed,
  dns_timeout,
  upstream_unreachable,
  upstream_timeout,
  upstream_certificate,
  upstream_tls_failed,
  upstream_reset,
  upstream_malformed,
  upstream_proxy_failed,
  idle_timeout,
  internal_error,
};

inline constexpr Reason kLastReason = Reason::internal_error;

struct ReasonInfo {
  std::string_view code;
  int status;
  std::string_view proxy_error;  // The error type in Proxy-Status (RFC 9209).
};
ReasonInfo describe(Reason reason);

inline std::string_view name_of(Reason reason) { return describe(reason).code; }
constexpr bool is_failure(Reason reason) { return reason >= Reason::dns_failed; }

struct Refusal {
  Reason reason = Reason::none;
  std::string detail;  // A clause that names the cause. The sandbox reads it.
  std::string remedy;  // For the person outside. It may hold what the sandbox must not learn.

  bool is_routine = false;    // Clients cause it by themselves, so it is neither printed nor counted.
  bool looks_absent = false;  // The client gets a 404, since it would stop at anything else.
  bool lacks_room = false;    // It could pass once the session holds less.
  const char* stand_in =
      nullptr;  // JSON that the client gets with a 200, since it would stop at anything else.

  // The hint keeps the code for refusals out of the way of the code for allowed requests.
  explicit operator bool() const {
    return __builtin_expect(static_cast<long>(reason != Reason::none), 0) != 0;
  }
};

}  // namespace outgate
