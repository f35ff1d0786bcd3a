#include "proxy/downstream/replies.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

bool speaks_json(const Request& request) {
  return contains_ignoring_case(field_value(request.fields, "Accept"), "json") ||
         contains_ignoring_case(field_value(request.fields, "Content-Type"), "json") ||
         field_value(request.fields, "User-Agent").starts_with("npm/");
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

}  // namespace

Reply make_reply(const Request& request, int status, std::string_view phrase, std::string_view type,
                 std::string body) {
  Reply reply{{status, std::string(phrase)}, std::move(body)};
  reply.head.fields = {{"Content-Type", std::string(type)},
                       {"X-Content-Type-Options", "nosniff"},
                       {"Cache-Control", "no-store"}};
  reply.head.framing = {request.method != "HEAD", reply.body.size()};
  return reply;
}

std::string sentence(const std::string& subject, const Refusal& refusal) {
  return fmt::format(
      "{} {}: {}.",
      is_failure(refusal.reason) ? "Outgate could not complete" : "Outgate's network policy refused", subject,
      printable(refusal.detail, 400));
}

Reply refusal_reply(const Crossing& crossing, const Request& request, bool contacted, const Condition* reader,
                    const Body* start) {
  const ReasonInfo reason = describe(crossing.refusal.reason);
  std::string message = sentence(subject_of(crossing), crossing.refusal);
  if (!contacted && !is_failure(crossing.refusal.reason) && !(crossing.package && crossing.package->is_file))
    message += " The service was not contacted.";

  // A client of an OCI registry shows only that API's own form of error.
  const bool is_image = crossing.package && crossing.package->lists_errors;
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
  if (const char* json_answer = crossing.refusal.stand_in)
    reply = make_reply(request, 200, "OK", "application/json", json_answer);
  if (is_grpc(request.fields)) reply = grpc_reply(crossing.refusal.reason, message);
  if (reader != nullptr && reason.status != 401) {
    Content own = reader->word_refusal(
        *start, fmt::format("Outgate: {}: {}", reason.code, printable(crossing.refusal.detail, 400)));
    if (!own.body.empty()) reply = make_reply(request, 200, "OK", own.type, std::move(own.body));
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

}  // namespace outgate
