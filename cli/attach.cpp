#include <unistd.h>

#include "base/text.hpp"
#include "certs/roots.hpp"
#include "cli/commands.hpp"
#include "cli/control_client.hpp"
#include "cli/own_session.hpp"
#include "sandbox/confinement.hpp"
#include "sandbox/fencer.hpp"
#include "service/environment.hpp"

namespace outgate {
namespace {

constexpr Duration kDrainTime = std::chrono::seconds(10);
constexpr Duration kDrainAfterSandbox = std::chrono::seconds(2);

Target find_target(const AttachOptions& options) {
  if (options.pid && options.netns) fail("give one of --pid and --netns");
  if (!options.pid && !options.netns && !options.is_pod)
    fail("say which sandbox, with --pid, --netns or --pod");
  if (options.pid && parse_unsigned(*options.pid).value_or(0) == 0)
    fail("--pid: `{}` is not a process's number", *options.pid);
  Target target = options.pid ? Target::of_process(*parse_unsigned(*options.pid))
                              : Target::of_path(options.netns.value_or("/proc/self/ns/net"));
  if (options.is_pod && !target.is_outgates_own())
    fail("--pod: Outgate must run in the namespace that it fences");
  return target;
}

// With no policy of its own, --session names a session that the daemon has already.
int attach_through_daemon(const AttachOptions& options) {
  if (options.is_pod || options.metrics) fail("--pod and --metrics cannot be used with --control");
  find_target(options);
  const ControlClient daemon(options.session.control);
  const bool exists = options.session.name && options.session.policy.is_empty();
  if (exists && (options.session.audit || options.session.proofs.key || options.session.proofs.syncs ||
                 options.session.ca.certificate || !options.session.upstream.is_empty()))
    fail("the session `{}` has its log, CA and upstream settings already; leave those options out",
         *options.session.name);
  const Json session = exists ? daemon.call("GET", session_route(*options.session.name))
                              : create_session(daemon, options.session, {});
  const std::string route = session_route(session["name"].text());
  JsonObject order;
  options.pid ? order.number("pid", *parse_unsigned(*options.pid))
              : order.text("netns", std::filesystem::absolute(*options.netns).string());
  if (options.guest) order.text("guest", *options.guest);
  try {
    daemon.call("POST", route + "/attach", order.done());
    write_runtime_files(options.files, variables_in(session), session["ca_pem"].view());
  } catch (const Error&) {
    if (!exists) daemon.call("DELETE", route);
    throw;
  }
  write_all(STDOUT_FILENO, "ready\n");
  return 0;
}

Task<FenceSockets> raise(const AttachOptions& options, const Policy& policy, Fencer& fencer,
                         const Target& target) {
  FenceSockets sockets;
  if (options.is_pod)
    raise_fence({.is_attached = true, .is_pod = true, .forwarded = policy.forwarded_ports()},
                [&](FenceSockets made) { sockets = std::move(made); });
  if (!options.is_pod)
    sockets = co_await fencer.raise(target, options.guest.value_or(""), policy.forwarded_ports());
  co_return std::move(sockets);
}

Task<> serve_until_gone(OwnSession::Running& running, Target& target) {
  const std::function<Task<>()> reopen = std::bind_front(&OwnSession::Running::reopen_log, &running);
  Event wake;
  const Job ended(running.until_ended(), &wake), gone(target.until_gone(), &wake);
  const Job told(until_told_to_stop(reopen), &wake);
  while (!ended.done() && !gone.done() && !told.done()) co_await wake.wait();
  const Duration drain = told.done() ? kDrainTime : kDrainAfterSandbox;
  co_await running.end(drain);
  while (!ended.done()) co_await wake.wait();
}

}  // namespace

int attach(const AttachOptions& options) {
  keep_secrets_in();
  if (options.session.control) return attach_through_daemon(options);
  Fencer fencer;
  Target target = find_target(options);
  if (options.is_pod) start_marking_sockets();
  const SessionOptions& given = options.session;
  const LoadedPolicy loaded = load_policy(given.policy);
  const PolicyPtr& policy = loaded.policy;
  const std::vector<std::string> skipped = skip_sandbox_keys(*policy);
  if (!options.quiet) Notices::print_now(skipped);
  const std::string name = session_name(given);
  const RuntimeConfig config = load_runtime_config(given.upstream, read_host_roots());
  MetricsServer metrics(options.metrics);
  OwnSession session(given, name, loaded, whole_log_path(given.audit ? *given.audit : default_log_path(name)),
                     {config, {}, options.metrics.has_value(), options.quiet, options.is_pod}, true);
  std::vector<std::string> variables = session.variables();
  variables.push_back("OUTGATE_PROXY=" + attached_proxy_url());
  block_stop_signals();

  Loop loop;
  std::optional<FenceSockets> sockets;
  loop.run(store_result(raise(options, *policy, fencer, target), sockets));
  write_runtime_files(options.files, std::move(variables), session.ca_pem());
  confine_process(Files::writable);  // To open its log again.
  if (!options.quiet) Notices::print_now(notes_at_start(*policy, config.upstream.proxies));
  OwnSession::Running running(session, metrics.meter(), options.quiet);
  if (options.metrics) running.report_to(metrics.health());
  loop.run(running.start(std::move(sockets).value()));
  const Job metering(metrics.serve());
  std::optional<Job> following;
  if (options.follows_policy)
    following.emplace(running.follow_policy(given.policy, loaded, metrics.health()));
  write_all(STDOUT_FILENO, "ready\n");
  loop.run(serve_until_gone(running, target));
  running.print_summary();
  if (!running.cause().empty()) fail("the session `{}` has ended: {}", name, running.cause());
  return 0;
}

}  // namespace outgate
