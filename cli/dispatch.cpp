// The command line's grammar. Only this file includes CLI11, which is slow to compile.
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/file.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/grammar.hpp"

namespace outgate {
namespace {

CLI::Option* add_value(CLI::App& app, const char* flag, const char* kind, std::optional<std::string>& value,
                       const char* help) {
  return app
      .add_option_function<std::string>(
          flag, [&value](const std::string& text) { value = text; }, help)
      ->type_name(kind);
}

void add_list(CLI::App& app, const char* flag, const char* kind, std::vector<std::string>& values,
              const char* help) {
  app.add_option(flag, values, help)->type_name(kind)->allow_extra_args(false);
}

void add_rule_flags(CLI::App& app, PolicyOptions& options) {
  add_list(app, "--allow", "RULE", options.allow,
           "Allow '[METHODS ][SCHEME://]HOST[:PORT][/PATH]', or KIND:NAME for packages, service, git, github "
           "or s3");
  add_list(app, "--profile", "NAME", options.profiles,
           "Include a built-in policy; see `outgate profile list`");
  add_list(app, "--credential", "PROVIDER", options.providers,
           "A credential for that provider, from its usual variable");
  add_list(app, "--deny", "RULE", options.deny, "Deny it, whatever is allowed; may be repeated");
  add_list(app, "--ask", "RULE", options.ask,
           "Hold each such request until someone allows it; see `outgate watch`");
  add_list(app, "--forward", "PORT[:HOST_PORT]", options.forwards,
           "Lead the sandbox's localhost:PORT to that port on the host");
  add_value(app, "--unlisted", "MODE", options.unlisted,
            "For what no rule allows: deny; explain, so that a client can read why; or ask");
}

void add_proxy_flag(CLI::App& app, std::optional<std::string>& url) {
  add_value(app, "--upstream-proxy", "URL", url,
            "A company proxy, or none (default: from HTTPS_PROXY and HTTP_PROXY)");
}

void add_policy_flags(CLI::App& app, PolicyOptions& options) {
  add_list(app, "--policy", "FILE", options.files,
           "A policy; may be repeated. With none, and no --allow, everything is denied");
  add_rule_flags(app, options);
  app.add_flag("--observe", options.observes,
               "For a trusted run: let unlisted public hosts pass, for `audit suggest`");
}

void add_path_flags(CLI::App& app, PolicyOptions& options) {
  add_list(app, "--hide", "PATH", options.hidden, "Make it seem empty in the sandbox");
  add_list(app, "--read-only", "PATH", options.read_only, "Keep the sandbox from changing it");
  add_list(app, "--writable", "PATH", options.writable, "Open it again, inside one of those");
}

void add_upstream_flags(CLI::App& app, UpstreamOptions& options) {
  add_value(app, "--resolver", "ADDRESS[:PORT]", options.resolver, "Upstream DNS (default: the host's)");
  add_list(app, "--allow-address", "CIDR", options.permitted,
           "A non-public range that allowed names may resolve to");
  add_list(app, "--upstream-ca", "FILE", options.ca_files, "More roots for verifying origins");
  add_proxy_flag(app, options.proxy);
  add_value(app, "--synthetic-range", "CIDR", options.synthetic_range,
            "Where the stub's addresses come from (default: 198.18.0.0/15)");
}

void add_ca_flags(CLI::App& app, CaOptions& options) {
  CLI::Option* certificate =
      add_value(app, "--ca-cert", "FILE", options.certificate, "A lasting CA (default: one per session)");
  CLI::Option* key = add_value(app, "--ca-key", "FILE", options.key, "Its key");
  certificate->needs(key);
  key->needs(certificate);
}

void add_proof_flags(CLI::App& app, AuditOptions& options) {
  add_value(app, "--audit-key", "FILE", options.key, "Sign the audit log with this Ed25519 key, in PEM");
  app.add_flag("--audit-sync", options.syncs, "Let nothing leave before its record is on the disk");
}

void add_session_flags(CLI::App& app, SessionOptions& options) {
  add_policy_flags(app, options.policy);
  add_value(app, "--session", "NAME", options.name, "The session's name in the log (default: generated)");
  add_value(app, "--audit", "FILE", options.audit, "The audit log (default: under $XDG_STATE_HOME/outgate/)");
  add_ca_flags(app, options.ca);
}

void add_serving_flags(CLI::App& app, UpstreamOptions& upstream, std::optional<std::string>& metrics,
                       bool& quiet) {
  add_upstream_flags(app, upstream);
  add_value(app, "--metrics", "ADDRESS:PORT", metrics, "Serve Prometheus /metrics and /healthz");
  app.add_flag("--quiet", quiet, "Print no notices and no summary");
}

void add_file_flags(CLI::App& app, RuntimeFiles& files) {
  add_value(app, "--env-file", "FILE", files.variables, "Write the sandbox's variables there");
  add_value(app, "--ca-out", "FILE", files.bundle,
            "Write its trust bundle there; mount that at the same path");
}

void add_control_flag(CLI::App& app, std::optional<std::string>& path) {
  add_value(app, "--control", "PATH", path,
            "The daemon's socket (default: $OUTGATE_CONTROL, or /run/outgate/control.sock)");
}

void add_search_flag(CLI::App& app, std::optional<std::string>& path) {
  add_value(app, "--control", "PATH", path,
            "Only the sessions at that socket (default: $OUTGATE_CONTROL, or all of yours)");
}

CLI::Option* add_no_control_flag(CLI::App& app, SessionOptions& options) {
  return app.add_flag("--no-control", options.has_no_control, "Serve no socket for changes and approvals");
}

// What `run` and `container` share.
CLI::App& add_launching(CLI::App& app, const char* name, const char* help, RunOptions& options) {
  CLI::App& command = *app.add_subcommand(name, help);
  add_session_flags(command, options.session);
  add_serving_flags(command, options.session.upstream, options.metrics, options.quiet);
  add_proof_flags(command, options.session.proofs);
  add_list(command, "--publish", "[ADDRESS:]PORT[:INNER]", options.published,
           "Let the host reach a server in the sandbox");
  add_list(command, "--keep-socket", "PATH", options.kept_sockets,
           "Leave a host socket that would be hidden");
  command.footer(
      "Exits as the command does; 125 if Outgate itself fails, 126 or 127 if the command cannot be run.");
  return command;
}

CLI::App& add_run(CLI::App& app, RunOptions& options) {
  CLI::App& run = add_launching(
      app, "run", "Run a command behind a new fence: outgate run [OPTIONS] -- COMMAND...", options);
  add_path_flags(run, options.session.policy);
  add_value(run, "--control", "PATH", options.session.control, "Have the daemon at that socket serve it");
  add_no_control_flag(run, options.session)->excludes("--control");
  add_list(run, "--keep-env", "NAME", options.kept_variables,
           "Leave a variable as it is, that Outgate would set");
  return run;
}

void add_container(CLI::App& app, RunOptions& options) {
  CLI::App& container = add_launching(
      app, "container",
      "Run a container behind a new fence: outgate container [OPTIONS] -- podman|docker run ...", options);
  add_no_control_flag(container, options.session);
  container.callback([&options] { options.is_container = true; });
}

CLI::App& add_attach(CLI::App& app, AttachOptions& options) {
  CLI::App& attach =
      *app.add_subcommand("attach", "Fence an existing sandbox, and print `ready` once that holds");
  add_value(attach, "--pid", "PID", options.pid, "A process of the sandbox. The session ends with it");
  add_value(attach, "--netns", "PATH", options.netns,
            "Its network namespace. The session ends when the path is removed");
  CLI::Option* guest =
      add_value(attach, "--guest", "IFACE", options.guest, "An interface behind which a VM or gVisor runs");
  attach
      .add_flag("--pod", options.is_pod,
                "Outgate shares the namespace. The workload must lack NET_ADMIN and NET_RAW")
      ->excludes(guest);
  add_file_flags(attach, options.files);
  add_session_flags(attach, options.session);
  add_serving_flags(attach, options.session.upstream, options.metrics, options.quiet);
  add_value(attach, "--control", "PATH", options.session.control,
            "Have the daemon at that socket serve it, and exit");
  add_no_control_flag(attach, options.session)->excludes("--control");
  add_proof_flags(attach, options.session.proofs);
  attach.add_flag("--follow-policy", options.follows_policy, "Take up each change of the policy's files")
      ->excludes("--control")
      ->needs("--policy");
  return attach;
}

CLI::App& add_serve(CLI::App& app, ServeOptions& options) {
  CLI::App& serve = *app.add_subcommand("serve", "Serve many sessions, driven through a control socket");
  serve.add_option("--control", options.control, "The socket to make")->type_name("PATH")->required();
  add_value(serve, "--audit", "FILE", options.audit,
            "The log of sessions that name none; - is stdout (default: one for each)");
  add_value(serve, "--threads", "N", options.threads, "Has no effect, since each session is a process");
  add_value(serve, "--state", "DIR", options.state,
            "Let sessions outlive the daemon, and take up those in DIR");
  add_value(serve, "--max-memory", "SIZE", options.max_memory,
            "The most for all sessions' limits.memory together");
  add_value(serve, "--user", "NAME", options.user,
            "Whom sessions run as (default for root: outgate, or else nobody)");
  serve.add_option("--drain", options.drain, "How long SIGTERM waits for crossings under way (default: 10s)")
      ->type_name("DURATION");
  serve.add_flag("--trust-other-namespaces", options.trusts_other_networks,
                 "Take commands from any network namespace but a session's");
  add_proof_flags(serve, options.proofs);
  add_ca_flags(serve, options.ca);
  add_serving_flags(serve, options.upstream, options.metrics, options.quiet);
  return serve;
}

CLI::App& add_session(CLI::App& app, SessionCommand& command) {
  CLI::App& session = *app.add_subcommand("session", "Control running sessions, and create a daemon's");
  add_control_flag(session, command.session.control);
  const auto add_verb = [&](const std::string& verb, const char* help) -> CLI::App& {
    CLI::App& one = *session.add_subcommand(verb, help);
    one.callback([&command, verb] { command.verb = verb; });
    (is_word_of(verb, "create list") ? add_control_flag : add_search_flag)(one, command.session.control);
    if (verb != "list") add_value(one, "name", "NAME", command.session.name, "The session");
    if (verb != "events") one.add_flag("--json", command.as_json, "Print the daemon's answer");
    return one;
  };
  CLI::App& create = add_verb("create", "Make a session, and print its variables, CA and proxy as JSON");
  add_session_flags(create, command.session);
  add_file_flags(create, command.files);
  add_list(create, "--label", "NAME=VALUE", command.labels, "A label for its records");
  add_value(create, "--ttl", "DURATION", command.ttl, "End it after this long");
  add_value(create, "--listen", "ADDRESS:PORT|PATH", command.listen,
            "An explicit proxy, for a sandbox that something else confines");
  add_verb("list", "List the daemon's sessions")
      .add_flag("--all", command.lists_all, "Also those of `run` and `attach`");
  for (const auto& [verb, help] :
       {std::pair{"allow", "Add an allow rule to its policy"}, {"deny", "Add a deny rule to its policy"}})
    add_verb(verb, help).add_option("rule", command.rule, "In the short form")->type_name("RULE")->required();
  add_verb("show", "Print one as JSON");
  CLI::App& update = add_verb("update", "Replace its policy, and read its secrets again");
  add_policy_flags(update, command.session.policy);
  add_list(update, "--revoke", "CREDENTIAL", command.revoked, "Take that credential's secret away");
  add_verb("suspend", "Close its connections, and refuse everything");
  add_verb("resume", "Undo that");
  add_verb("events", "Print its records as they happen");
  add_verb("end", "End it");
  return session;
}

void add_approval(CLI::App& app, ApprovalCommand& command) {
  CLI::App& approval = *app.add_subcommand("approval", "List and answer the requests that are held");
  add_search_flag(approval, command.control);
  for (const auto& [verb, help] : {std::pair<std::string, const char*>{"list", "List them"},
                                   {"allow", "Let one pass"},
                                   {"deny", "Refuse one"}}) {
    CLI::App& one = *approval.add_subcommand(verb, help);
    one.callback([&command, chosen = verb] { command.verb = chosen; });
    add_search_flag(one, command.control);
    one.add_flag("--json", command.as_json, "Print JSON");
    if (verb == "list") continue;
    one.add_option("id", command.id, "As `list` shows it")->type_name("ID")->required();
    one.add_option("--for", command.span, "Exactly this request (the default), or all like it")
        ->check(CLI::IsMember({"once", "session"}));
    if (verb == "allow") add_value(one, "--save", "FILE", command.file, "Also add its rule to that policy");
  }
}

CLI::App& add_watch(CLI::App& app, WatchOptions& options) {
  CLI::App& watch =
      *app.add_subcommand("watch", "Show running sessions, and answer their held requests with one key");
  add_value(watch, "--session", "NAME", options.session, "Only this session");
  add_value(watch, "--save", "FILE", options.file,
            "Where rules are saved (default: the session's first policy file)");
  add_search_flag(watch, options.control);
  return watch;
}

CLI::App& add_check(CLI::App& app, CheckOptions& options) {
  CLI::App& check =
      *app.add_subcommand("check", "Validate a policy, or judge one request by it. Sends nothing");
  check.add_option("policies", options.policy.files, "The policy, or several")->type_name("FILE");
  add_list(check, "--policy", "FILE", options.policy.files, "The same");
  add_rule_flags(check, options.policy);
  add_path_flags(check, options.policy);
  CLI::Option* request =
      add_value(check, "--request", "'METHOD URL'", options.request, "The request to judge");
  add_value(check, "--as", "WHO", options.as,
            "anonymous (the default), a credential's name, VERIFIER:ACCOUNT, or anyone: a stranger")
      ->needs(request);
  check.add_flag("--print", options.prints, "Print the merged policy, with each rule's file and line")
      ->excludes(request);
  add_proxy_flag(check, options.proxy);
  check.footer(
      "Exits 0 if valid or allowed, 1 if denied, 2 if invalid, 3 if that depends on the body, a lookup or an "
      "approval.");
  return check;
}

void add_audit(CLI::App& app, AuditCommand& command) {
  CLI::App& audit = *app.add_subcommand("audit", "Read audit logs. Sends nothing");
  const auto add_verb = [&](const std::string& verb, const char* help) -> CLI::App& {
    CLI::App& one = *audit.add_subcommand(verb, help);
    one.callback([&command, verb] { command.verb = verb; });
    CLI::Option* logs = one.add_option("logs", command.files,
                                       "Files or folders; - is standard input (default: the last session's)")
                            ->type_name("FILE");
    one.add_flag("--all", command.takes_all, "Every session in the default folder")->excludes(logs);
    if (verb != "verify")
      add_list(one, "--session", "NAME", command.sessions, "Only this session; may be repeated");
    return one;
  };
  CLI::App& report = add_verb("report", "Show what a session did, and what it was refused");
  report.add_option("--format", command.format, "The form (default: text)")
      ->check(CLI::IsMember({"text", "json", "html"}));
  report.add_flag("--details", command.shows_details,
                  "Also every session and row, bytes by host, and hashes");
  add_verb("list", "List sessions, by default all in the default folder");
  CLI::App& tail = add_verb("tail", "Print crossings as they happen");
  add_value(tail, "--verdict", "WORD", command.decision, "Only these")
      ->check(CLI::IsMember({"allow", "deny"}));
  add_list(tail, "--kind", "KIND", command.kinds, "Only dns, http, tunnel, packet, inbound or lookup");
  add_list(tail, "--host", "PATTERN", command.hosts, "Only hosts that match, where * is any text");
  tail.add_option("-n,--lines", command.lines, "How many earlier lines to print (default: 20)")
      ->check(CLI::Range(0, 100000));
  tail.add_flag("--no-follow", command.stops_at_end, "Stop at the end of the logs");
  CLI::App& verify = add_verb("verify", "Check the hash chain. Exits 0 if it is intact and closed, else 1");
  add_value(verify, "--head", "HASH", command.head, "The last hash, which `run` printed");
  add_value(verify, "--key", "FILE", command.key, "The public key whose signatures must cover every record");
  add_verb("suggest", "Print a policy that allows what was done")
      .add_flag("--refused", command.is_for_refused,
                "Instead, rules for what was refused and raised no finding");
  CLI::App& replay =
      add_verb("replay", "List the verdicts that a policy would change. Exits 1 if there are any");
  add_list(replay, "--policy", "FILE", command.policy.files, "The policy; may be repeated");
  add_rule_flags(replay, command.policy);
}

void add_profile(CLI::App& app, std::string& verb, std::string& name) {
  CLI::App& profile = *app.add_subcommand("profile", "The built-in policies");
  profile.add_subcommand("list", "List them")->callback([&verb] { verb = "list"; });
  CLI::App& show = *profile.add_subcommand("show", "Print one, as the ordinary policy that it is");
  show.callback([&verb] { verb = "show"; });
  show.add_option("name", name, "The profile")->type_name("NAME")->required();
}

Grammar grammar_of(const CLI::App& app, const std::string& path) {
  Grammar grammar{path, app.get_description(), app.get_footer()};
  for (const CLI::Option* option : app.get_options()) {
    Grammar::Option& one = grammar.options.emplace_back(Grammar::Option{.help = option->get_description()});
    for (const std::string& name : option->get_snames()) one.flags.push_back('-' + name);
    for (const std::string& name : option->get_lnames()) one.flags.push_back("--" + name);
    if (option->get_items_expected_max() > 0) one.value = option->get_type_name();
  }
  for (const CLI::App* command : app.get_subcommands({}))
    grammar.commands.push_back(grammar_of(*command, path + ' ' + command->get_name()));
  return grammar;
}

int generate(const CLI::App& app, std::string_view form) {
  const Grammar grammar = grammar_of(app, "outgate");
  print(form == "man"    ? manual_page(grammar, OUTGATE_VERSION)
        : form == "bash" ? bash_completion(grammar)
        : form == "zsh"  ? zsh_completion(grammar)
                         : fish_completion(grammar));
  return 0;
}

// Names what was not understood, and what was probably meant.
void reject_extras(const CLI::App& app) {
  for (const CLI::App* command : app.get_subcommands()) reject_extras(*command);
  const std::vector<std::string> extras = app.remaining();
  if (extras.empty()) return;
  const std::string word(cut(extras.front(), "=").before);
  std::vector<std::string> names;
  for (const CLI::Option* option : app.get_options()) names.push_back(option->get_name());
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  const std::vector<std::string_view> candidates(names.begin(), names.end());
  if (const std::optional<std::string_view> close = closest_word(word, candidates);
      close && word.size() > 2) {
    fail("`{}` is not known; did you mean `{}`?", word, *close);
  }
  if (is_word_of(app.get_name(), "run container") && !word.starts_with('-')) {
    fail("`{}` is not an option; put `--` before the command, and quotes around a rule that has a space",
         word);
  }
  std::string path;
  for (const CLI::App* one = &app; one != nullptr; one = one->get_parent())
    path.insert(0, one->get_name() + ' ');
  fail("`{}` is not known; see `{}--help`", word, path);
}

// The exit status, if there is nothing left to do, as after `--help`.
std::optional<int> parse(CLI::App& app, std::vector<std::string> words, RunOptions& run_options) {
  // The command's own words are never shown to the parser.
  if (const auto end = std::ranges::find(words, "--");
      end != words.end() && is_word_of(words.front(), "run container")) {
    run_options.command.assign(end + 1, words.end());
    words.erase(end, words.end());
  }
  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::Success& success) {
    return app.exit(success);
  }
  reject_extras(app);
  return std::nullopt;
}

}  // namespace

int dispatch(std::vector<std::string> words) {
  RunOptions run_options;
  CheckOptions check_options;
  CLI::App app("Outgate: an identity-aware egress proxy and DNS filter for sandboxes.", "outgate");
  app.allow_extras()->require_subcommand(0, 1);
  app.set_version_flag("--version", "outgate " OUTGATE_VERSION);
  app.get_formatter()->column_width(32);
  std::string output = "outgate.yaml", profile_verb, profile_name;
  CLI::App& init_command = *app.add_subcommand(
      "init", "Write a first policy for the current folder. Sends nothing, and runs nothing");
  init_command.add_option("--output", output, "Where (default: outgate.yaml)")->type_name("FILE");
  add_run(app, run_options);
  // People wrap every tool call in `run`, so it does not wait for the other commands' grammar.
  if (!words.empty() && words.front() == "run") {
    const std::optional<int> status = parse(app, std::move(words), run_options);
    return status ? *status : run(run_options);
  }
  add_container(app, run_options);
  add_profile(app, profile_verb, profile_name);
  WatchOptions watch_options;
  ApprovalCommand approval_options;
  const CLI::App& watch_command = add_watch(app, watch_options);
  add_approval(app, approval_options);
  const CLI::App& check_command = add_check(app, check_options);
  AttachOptions attach_options;
  ServeOptions serve_options;
  SessionCommand session_options;
  std::optional<std::string> hook_control;
  const CLI::App& attach_command = add_attach(app, attach_options);
  const CLI::App& serve_command = add_serve(app, serve_options);
  add_session(app, session_options);
  AuditCommand audit_options;
  add_audit(app, audit_options);
  CLI::App& hook_command = *app.add_subcommand(
      "hook", "The OCI createRuntime hook: attach a container to the session in its annotation");
  add_control_flag(hook_command, hook_control);
  const CLI::App& doctor_command = *app.add_subcommand("doctor", "Say whether this machine can hold a fence");
  std::string form;
  app.add_subcommand("generate", "Print the manual page, or a shell's completions")
      ->add_option("form", form, "Which")
      ->type_name("FORM")
      ->required()
      ->check(CLI::IsMember({"man", "bash", "zsh", "fish"}));

  if (const std::optional<int> status = parse(app, std::move(words), run_options)) return *status;
  if (app.got_subcommand("run") || run_options.is_container) return run(run_options);
  if (init_command.parsed()) return init(output);
  if (!profile_verb.empty()) return profile_verb == "list" ? list_profiles() : show_profile(profile_name);
  if (check_command.parsed()) return check(check_options);
  if (attach_command.parsed()) return attach(attach_options);
  if (serve_command.parsed()) return serve(serve_options);
  if (!session_options.verb.empty()) return session(session_options);
  if (!approval_options.verb.empty()) return approval(approval_options);
  if (watch_command.parsed()) return watch(watch_options);
  if (!audit_options.verb.empty()) return audit(audit_options);
  if (hook_command.parsed()) return hook(hook_control);
  if (doctor_command.parsed()) return doctor();
  if (!form.empty()) return generate(app, form);
  write_all(STDERR_FILENO, app.help());
  return kInvalid;
}

}  // namespace outgate
