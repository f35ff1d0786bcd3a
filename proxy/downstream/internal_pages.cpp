// The pages of outgate.internal.
#include <fmt/format.h>

#include "proxy/downstream/replies.hpp"

namespace outgate {
namespace {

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
