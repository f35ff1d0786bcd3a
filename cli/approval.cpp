#include "base/encoding.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/control_client.hpp"
#include "cli/new_rules.hpp"
#include "policy/yaml/units.hpp"

namespace outgate {
namespace {

void print_held(const Json& held) {
  const auto text = [&](std::string_view key) { return printable(held[key].view(), 16 * kKiB); };
  fmt::print("{}  {}  {} {}\n  as {}; {} s left\n", text("id"), text("session"), text("method"), text("url"),
             text("account"), held["seconds_left"].count());
  if (!text("operation").empty()) fmt::print("  does: {}\n", text("operation"));
  if (!text("body_start").empty())
    fmt::print("  body ({}): {}\n", size_text(held["body_bytes"].count()),
               replace_all(text("body_start"), "\\\\", "\\"));
  if (!text("headers").empty()) fmt::print("  headers: {}\n", replace_all(text("headers"), "\\\\", "\\"));
  if (!text("rule").empty()) fmt::print("  rule: {}\n", text("rule"));
}

}  // namespace

int approval(const ApprovalCommand& command) {
  const auto all = ControlClient::gather(command.control, "/v1/approvals", "approvals");
  if (command.verb == "list") {
    if (command.as_json) {
      fmt::print(
          "{}\n",
          ascii_json(JsonObject()
                         .raw("approvals", json_array(all, [](const auto& one) { return one.second.dump(); }))
                         .done()));
    } else {
      for (const auto& [server, held] : all) print_held(held);
      if (all.empty()) fmt::print(stderr, "outgate: no request is waiting\n");
    }
    return 0;
  }
  const auto found =
      std::ranges::find_if(all, [&](const auto& one) { return one.second["id"].view() == command.id; });
  if (found == all.end())
    fail("no request `{}` is waiting; it may have been answered, or its time is up",
         printable(command.id, 64));
  const auto& [server, held] = *found;
  std::optional<RuleSaver> saver;
  if (command.file) saver.emplace(*command.file, held["rule"].text());
  const Json reply = server.call("POST", "/v1/approvals/" + percent_encode(command.id),
                                 JsonObject().text("verdict", command.verb).text("for", command.span).done());
  if (saver) saver->save();
  if (saver && held["held_by"].view() != "unlisted: ask")
    fmt::print(stderr, "outgate: the rule is saved, but {} still holds such requests\n",
               printable(held["held_by"].view()));
  if (command.as_json) {
    fmt::print("{}\n", reply.dump());
  } else {
    fmt::print("{} {}: {} {}\n", command.verb == "allow" ? "allowed" : "refused",
               command.span == "once" ? "once" : "for the session", printable(held["method"].view()),
               printable(held["url"].view()));
  }
  return 0;
}

}  // namespace outgate
