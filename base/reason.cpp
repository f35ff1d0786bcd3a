#include "base/reason.hpp"

#include <cstdlib>

namespace outgate {

ReasonInfo describe(Reason reason) {
  constexpr std::string_view denied = "http_request_denied";
  switch (reason) {
    case Reason::none: return {"", 200, ""};
    case Reason::host_not_allowed: return {"host_not_allowed", 403, denied};
    case Reason::request_not_allowed: return {"request_not_allowed", 403, denied};
    case Reason::denied_by_rule: return {"denied_by_rule", 403, denied};
    case Reason::foreign_credential: return {"foreign_credential", 403, denied};
    case Reason::account_not_allowed: return {"account_not_allowed", 403, denied};
    case Reason::credential_required: return {"credential_required", 401, denied};
    case Reason::credential_misplaced: return {"credential_misplaced", 403, denied};
    case Reason::identity_unavailable: return {"identity_unavailable", 403, denied};
    case Reason::signature_not_supported: return {"signature_not_supported", 403, denied};
    case Reason::encoding_not_supported: return {"encoding_not_supported", 403, denied};
    case Reason::host_mismatch: return {"host_mismatch", 421, denied};
    case Reason::ambiguous_path: return {"ambiguous_path", 403, denied};
    case Reason::malformed_request: return {"malformed_request", 400, "http_request_error"};
    case Reason::address_not_allowed: return {"address_not_allowed", 403, "destination_ip_prohibited"};
    case Reason::protocol_not_allowed: return {"protocol_not_allowed", 403, denied};
    case Reason::certificate_rejected: return {"certificate_rejected", 403, denied};
    case Reason::operation_not_allowed: return {"operation_not_allowed", 403, denied};
    case Reason::body_not_judgeable: return {"body_not_judgeable", 403, denied};
    case Reason::package_not_allowed: return {"package_not_allowed", 403, denied};
    case Reason::package_too_new: return {"package_too_new", 403, denied};
    case Reason::not_judged: return {"not_judged", 403, denied};
    case Reason::limit_exceeded: return {"limit_exceeded", 403, denied};
    case Reason::session_suspended: return {"session_suspended", 403, denied};
    case Reason::audit_unavailable: return {"audit_unavailable", 503, "proxy_internal_error"};
    case Reason::credential_revoked: return {"credential_revoked", 403, denied};
    case Reason::credential_unavailable: return {"credential_unavailable", 503, denied};
    case Reason::proxy_password_required: return {"proxy_password_required", 407, denied};
    case Reason::approval_denied: return {"approval_denied", 403, denied};
    case Reason::approval_timeout: return {"approval_timeout", 403, denied};
    case Reason::decider_unavailable: return {"decider_unavailable", 403, denied};
    case Reason::receiver_not_allowed: return {"receiver_not_allowed", 403, denied};
    case Reason::secret_in_content: return {"secret_in_content", 403, denied};
    case Reason::dns_failed: return {"dns_failed", 502, "dns_error"};
    case Reason::dns_timeout: return {"dns_timeout", 504, "dns_timeout"};
    case Reason::upstream_unreachable: return {"upstream_unreachable", 502, "destination_unavailable"};
    case Reason::upstream_timeout: return {"upstream_timeout", 504, "connection_timeout"};
    case Reason::upstream_certificate: return {"upstream_certificate", 502, "tls_certificate_error"};
    case Reason::upstream_tls_failed: return {"upstream_tls_failed", 502, "tls_protocol_error"};
    case Reason::upstream_reset: return {"upstream_reset", 502, "connection_terminated"};
    case Reason::upstream_malformed: return {"upstream_malformed", 502, "http_protocol_error"};
    case Reason::upstream_proxy_failed: return {"upstream_proxy_failed", 502, "destination_unavailable"};
    case Reason::idle_timeout: return {"idle_timeout", 504, "http_response_timeout"};
    case Reason::internal_error: return {"internal_error", 500, "proxy_internal_error"};
  }
  std::abort();
}

}  // namespace outgate
