#include <unistd.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/control_client.hpp"
#include "cli/control_sockets.hpp"
#include "cli/new_rules.hpp"
#include "cli/notices.hpp"
#include "cli/process.hpp"
#include "policy/yaml/units.hpp"

namespace outgate {
namespace {

void print_table(const Json& reply) {
  const std::vector<Json> sessions = reply["sessions"].items();
  size_t width = 4;
  for (const Json& session : sessions) width = std::max(width, session["name"].view().size());
  const auto row = [&](auto... cells) { fmt::print("{:{}}  {:9}  {:8}  {:>8}  {:>8}  {:>9}\n", cells...); };
  row("NAME", width, "STATE", "ATTACHED", "ALLOWED", "REFUSED", "SENT");
  for (const Json& session : sessions) {
    row(session["name"].view(), width, session["state"].view(),
        session["attached"].boolean() == true ? "yes" : "no", session.at("/counters/allowed").text(),
        session.at("/counters/denied").text(), size_text(session.at("/upload/bytes").count()));
  }
}

Json list(const SessionCommand& command) {
  if (!command.lists_all && !command.session.control && !command.as_json && !control_sockets().empty())
    fmt::print(stderr, "outgate: to list the sessions of `run` and `attach` too, add --all\n");
  if (!command.lists_all) return ControlClient(command.session.control).call("GET", "/v1/sessions");
  const auto all = ControlClient::gather(command.session.control, "/v1/sessions", "sessions");
  const auto with_socket = [](std::pair<ControlClient, Json> one) {
    one.second.set("control", one.first.path());
    return one.second.dump();
  };
  return Json::parse(JsonObject().raw("sessions", json_array(all, with_socket)).done());
}

Json create(const ControlClient& daemon, const SessionCommand& command) {
  JsonObject more, labels;
  for (const std::string& label : command.labels) {
    if (!contains(label, "=")) fail("--label: `{}` is not NAME=VALUE", label);
    labels.text(cut(label, "=").before, cut(label, "=").after);
  }
  more.raw("labels", labels.done());
  if (command.ttl) more.text("ttl", *command.ttl);
  if (command.listen)
    more.text("listen", contains(*command.listen, "/") ? std::filesystem::absolute(*command.listen).string()
                                                       : *command.listen);
  Json session = create_session(daemon, command.session, more);
  try {
    write_runtime_files(command.files, variables_in(session), session["ca_pem"].view());
  } catch (const Error&) {
    daemon.call("DELETE", session_route(session["name"].text()));
    throw;
  }
  return session;
}

Json update(const ControlClient& daemon, const SessionCommand& command, const std::string& route) {
  const PolicyOptions& options = command.session.policy;
  if (options.is_empty() && command.revoked.empty())
    fail("there is nothing to change; give the whole new policy, or --revoke");
  Json session;
  if (!options.is_empty()) {
    const LoadedPolicy loaded = load_policy(options);
    Notices::print_now(skip_sandbox_keys(*loaded.policy));
    Secrets secrets = read_secrets(*loaded.policy);
    for (const std::string& name : command.revoked) secrets.credentials.erase(name);
    session = daemon.call("PUT", route + "/policy", policy_order(loaded, secrets).done());
    Keepers keepers;
    daemon.start_keepers(*command.session.name, *loaded.policy, secrets, keepers, Keepers::Life::outlives,
                         command.revoked);
    for (const Json& part : session["dropped"].items())
      fmt::print(stderr, "outgate: the new policy replaces the old, and drops: {}\n", part.view());
  }
  for (const std::string& name : command.revoked)
    session = daemon.call("DELETE", route + "/secrets/" + percent_encode(name));
  return session;
}

}  // namespace

Json create_session(const ControlClient& daemon, const SessionOptions& options, const JsonObject& more) {
  const LoadedPolicy loaded = load_policy(options.policy);
  Notices::print_now(skip_sandbox_keys(*loaded.policy));
  Notices::print_now(notes_at_start(*loaded.policy, {}));
  const Secrets secrets = read_secrets(*loaded.policy);
  Json session =
      daemon.call("POST", "/v1/sessions", create_request(options, loaded, secrets).add_all(more).done());
  try {
    Keepers keepers;
    daemon.start_keepers(session["name"].text(), *loaded.policy, secrets, keepers, Keepers::Life::outlives);
  } catch (const Error&) {
    daemon.call("DELETE", session_route(session["name"].text()));
    throw;
  }
  return session;
}

int session(const SessionCommand& command) {
  keep_secrets_in();
  const std::string& verb = command.verb;
  if (verb == "list" || verb == "create") {
    const Json reply =
        verb == "list" ? list(command) : create(ControlClient(command.session.control), command);
    verb == "list" && !command.as_json ? print_table(reply) : fmt::print("{}\n", reply.dump());
    return 0;
  }
  if (!command.session.name) fail("say which session: outgate session {} NAME", verb);
  const std::string route = session_route(*command.session.name);
  const ControlClient daemon = ControlClient::find(command.session.control, *command.session.name);
  if (verb == "events") {
    Loop().run(daemon.follow(*command.session.name, nullptr, [](std::string_view line) {
      write_all(STDOUT_FILENO, std::string(line) + '\n');
    }));
    return 0;
  }
  const Json reply = verb == "show"  ? daemon.call("GET", route)
                     : verb == "end" ? daemon.call("DELETE", route)
                     : is_word_of(verb, "allow deny")
                         ? daemon.call("POST", route + "/rules", rule_order(verb, command.rule))
                     : verb == "update" ? update(daemon, command, route)
                                        : daemon.call("POST", route + '/' + verb);
  if (verb == "show" || command.as_json) fmt::print("{}\n", reply.dump());
  return 0;
}

// The runtime starts the container only if this succeeds.
int hook(const std::optional<std::string>& control) {
  const Json state = Json::parse(read_all(STDIN_FILENO, 4 * kMiB, "the container's state"));
  if (state["pid"].count() == 0)
    fail("standard input is not a container's state with a `pid`; this command is an OCI createRuntime hook");
  const std::string name = state["annotations"]["outgate.session"].text();
  if (name.empty()) fail("the container has no annotation outgate.session, which names its session");
  ControlClient(control).call("POST", session_route(name, "/attach"),
                              JsonObject().number("pid", state["pid"].count()).done());
  return 0;
}

}  // namespace outgate
