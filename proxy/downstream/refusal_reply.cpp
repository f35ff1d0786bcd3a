#include "proxy/downstream/refusal_reply.hpp"

#include <fmt/core.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "policy/packages/ecosystem.hpp"

namespace outgate {
namespace {

constexpr std::string_view kPlainText = "text/plain; charset=utf-8";

Reply make_reply(const Request& request, int status, std::string_view phrase, std::string_view type,
                 std::string body) {
  Reply reply{{status, std::string(phrase)}, std::move(body)};
  reply.head.fields = {{"Content-Type", std::string(type)},
                       {"X-Content-Type-Options", "nosniff"},
                       {"Cache-Control", "no-store"}};
  reply.head.framing = {request.method != "HEAD", reply.body.size()};
  return reply;
}

bool speaks_json(const Request& request) {
  return contains_ignoring_case(field_value(request.fields, "Accept"), "json") ||
         contains_ignoring_case(field_value(request.fields, "Content-Type"), "json") ||
         field_value(request.fields, "User-Agent").starts_with("npm/");
}

std::string sentence(const std::string& subject, const Refusal& refusal) {
  return fmt::format(
      "{} {}: {}.",
      is_failure(refusal.reason) ? "Outgate could not complete" : "Outgate's network policy refused", subject,
      printable(refusal.detail, 400));
}

// A gRPC client shows only a status of its own kind, which it takes from a head with no body.
Reply grpc_reply(Reason reason, std::string_view message) {
  constexpr const char* kPermissionDenied = "7";
  constexpr const char* kUnavailable = "14";
  Reply reply{{200, "OK"}};
  reply.head.fields = {
      {"Content-Type", "application/grpc"},
      {"grpc-status", is_failure(reason) ? kUnavailable : kPermissionDenied},
      {"grpc-message", percent_encode(fmt::format("{} ({})", message, describe(reason).code), " /:'(),`")}};
  return reply;
}

std::string list_denials(const Denials& denials) {
  if (denials.recent().empty()) return "Outgate has refused nothing in this session.\n";
  std::string text;
  for (const Denial& denial : denials.recent()) {
    text += fmt::format("#{} {}: {}\n", denial.id, describe(denial.refusal.reason).code,
                        sentence(denial.subject, denial.refusal));
    if (!denial.rule.empty())
      text += fmt::format("    Whoever starts Outgate can allow it with: --allow '{}'\n", denial.rule);
  }
  return text;
}

}  // namespace

Reply refusal_reply(const Crossing& crossing, const Request& request, bool contacted, const Push* push) {
  const ReasonInfo reason = describe(crossing.refusal.reason);
  std::string message = sentence(subject_of(crossing), crossing.refusal);
  if (!contacted && !is_failure(crossing.refusal.reason) && !(crossing.package && crossing.package->is_file))
    message += " The service was not contacted.";

  // A client of an OCI registry shows only that API's own form of error.
  const bool is_image = crossing.package && crossing.package->ecosystem == kOci.name;
  const bool json = is_image || speaks_json(request);
  std::string body;
  if (json) {
    body = fmt::format(R"({{"reason": "{}", "id": {}, "error": )", reason.code, crossing.id);
    append_json_string(body, message);
    if (is_image)
      append_json_string(body += R"(, "errors": [{"code": "DENIED", "message": )",
                         fmt::format("{} ({})", message, reason.code));
    if (is_image) body += "}]";
    // git-lfs and Anthropic's SDK show this key.
    if (!crossing.operation.empty() || contains(request.target, "/info/lfs/"))
      append_json_string(body += R"(, "message": )", fmt::format("{} ({})", message, reason.code));
    body += "}\n";
  } else {
    body = fmt::format("{}\n(reason: {}, id: {})\n", message, reason.code, crossing.id);
  }
  // Some clients show nothing but the status line, so the code stands there too.
  Reply reply = make_reply(request, crossing.refusal.looks_absent ? 404 : reason.status,
                           fmt::format("Outgate: {}", reason.code), json ? "application/json" : kPlainText,
                           std::move(body));
  if (is_grpc(request.fields)) reply = grpc_reply(crossing.refusal.reason, message);
  // After any other reply to a push, git says that everything is up to date.
  if (push != nullptr && reason.status != 401) {
    std::string report =
        push->report(fmt::format("Outgate: {}: {}", reason.code, printable(crossing.refusal.detail, 400)));
    if (!report.empty())
      reply = make_reply(request, 200, "OK", "application/x-git-receive-pack-result", std::move(report));
  }
  Fields& fields = reply.head.fields;
  fields.push_back({"Outgate-Reason", std::string(reason.code)});
  fields.push_back({"Outgate-Id", std::to_string(crossing.id)});
  fields.push_back(
      {"Proxy-Status", fmt::format(R"(outgate; error={}; details="{}")", reason.proxy_error, reason.code)});
  if (reply.head.status == 407) fields.push_back({"Proxy-Authenticate", R"(Basic realm="Outgate")"});
  // git, among others, sends its credential only after a challenge.
  if (reply.head.status == 401) fields.push_back({"WWW-Authenticate", R"(Basic realm="Outgate")"});
  return reply;
}

Reply internal_reply(const Request& request, const Denials& denials, std::string_view ca_pem) {
  if (request.path() == "/why") return make_reply(request, 200, "OK", kPlainText, list_denials(denials));
  if (request.path() == "/ca.pem")
    return make_reply(request, 200, "OK", "application/x-pem-file", std::string(ca_pem));
  const bool is_index = request.path() == "/";
  return make_reply(request, is_index ? 200 : 404, is_index ? "OK" : "Not Found", kPlainText,
                    "Outgate filters this sandbox's network.\n"
                    "  http://outgate.internal/why     what it refused lately, and why\n"
                    "  http://outgate.internal/ca.pem  this session's certificate authority\n");
}

}  // namespace outgate
