#include "certs/roots.hpp"
#include "cli/commands.hpp"
#include "cli/container.hpp"
#include "cli/own_session.hpp"
#include "cli/sandbox_environment.hpp"
#include "sandbox/confinement.hpp"
#include "sandbox/socket_maker.hpp"
#include "sandbox/supervisor.hpp"
#include "service/environment.hpp"

namespace outgate {
namespace {

constexpr Duration kDrainTime = std::chrono::seconds(2);

struct PublishedPort {
  std::string flag;
  Fd listening;
};

std::vector<PublishedPort> open_published_ports(const RunOptions& options, const Policy& policy) {
  std::vector<PublishedPort> ports;
  for (const std::string& text : options.published) {
    about("--publish", [&] {
      const Publication publication = Publication::parse(text);
      if (is_one_of(publication.inside, policy.forwarded_ports()))
        fail("the sandbox's port {} is forwarded to the host, so no server can be reached there",
             publication.inside);
      ports.push_back({text, open_server_socket(publication.outside, SOCK_STREAM)});
    });
  }
  return ports;
}

Task<> start(OwnSession::Running& running, FenceSockets fence, std::vector<PublishedPort> ports,
             const OpenInside& open_inside) {
  co_await running.start(std::move(fence));
  for (PublishedPort& port : ports)
    co_await running.publish(port.flag, std::move(port.listening), open_inside);
}

Task<> serve_until_exit(OwnSession::Running& running, Launch& launch, Witness& witness, int& status) {
  Event ended;
  const Job ending(running.until_ended(), &ended);
  launch.release();
  status = co_await supervise(launch.pid(), witness);
  witness.dismiss();
  launch.dismiss_finisher();
  co_await running.end(kDrainTime);
  while (!ending.done()) co_await ended.wait();
}

int run_alone(const RunOptions& options) {
  // Everything that can be wrong in what the user gave is found before a secret is read or a file is made.
  const SessionOptions& given = options.session;
  const LoadedPolicy loaded = load_policy(given.policy);
  const PolicyPtr& policy = loaded.policy;
  std::optional<FencedNetwork> network;
  if (!options.is_container) network.emplace(policy->forwarded_ports());
  const std::string name = session_name(given);
  const std::string host_roots = read_host_roots();
  const RuntimeConfig config = load_runtime_config(given.upstream, host_roots);
  std::optional<Container> container;
  if (options.is_container) container.emplace(options.command);
  std::vector<PublishedPort> published = open_published_ports(options, *policy);
  MetricsServer metrics(options.metrics);
  const std::string log_path = given.audit ? *given.audit : default_log_path(name);
  std::vector<std::string> notes = notes_at_start(*policy, config.upstream.proxies);
  if (container) std::ranges::move(skip_sandbox_keys(*policy), std::back_inserter(notes));
  LaunchPlan plan{.command = options.command,
                  .mounts = plan_mounts(options, loaded, log_path, notes),
                  .network = network ? &*network : nullptr};

  OwnSession session(given, name, loaded, log_path,
                     {.config = config, .is_metered = options.metrics.has_value(), .is_quiet = true},
                     policy->asks());
  const std::vector<HostsEntry>& hosts = config.upstream.resolver.hosts;
  std::optional<SandboxEnvironment> environment;
  FenceSockets fence;
  if (container) {
    fence = container->prepare(plan, *policy, session, hosts, host_roots);
  } else {
    environment.emplace(options, plan, *policy, session.vault(), hosts, host_roots, session.ca_pem(),
                        session.variables());
    std::map<std::string, std::string> placeholders;
    for (const Vault::Entry& entry : session.vault().entries())
      placeholders.emplace(entry.name, entry.placeholder);
    environment->plan_files(plan, *policy, session.vault(), placeholders, notes);
  }
  Launch launch(std::move(plan));
  Witness witness(launch.pid());
  // Confined, this process can start no other. If it has none to start, it need not wait for the sandbox.
  const bool starts_more = !published.empty() || (environment && environment->needs_watching());
  if (!starts_more) confine_process(Files::read_only);
  if (FenceSockets own = launch.await_ready(); network) fence = std::move(own);
  network.reset();
  std::optional<SocketMaker> maker;
  if (!published.empty()) maker.emplace(fence.explicit_proxy.get());
  const OpenInside open_inside = [&maker](int family) { return maker->open(family); };
  if (environment) environment->watch_over(launch.pid());
  if (starts_more) confine_process(Files::read_only);

  Loop loop;
  if (!options.quiet) Notices::print_now(notes);
  OwnSession::Running running(session, metrics.meter(), options.quiet);
  if (options.metrics) running.report_to(metrics.health());
  loop.run(start(running, std::move(fence), std::move(published), open_inside));
  const Job metering(metrics.serve());
  int status = 0;
  loop.run(serve_until_exit(running, launch, witness, status));
  if (environment) environment->tidy();
  running.print_summary();
  return status;
}

}  // namespace

int run(const RunOptions& options) {
  if (options.command.empty()) fail("there is no command to run; write: outgate run [OPTIONS] -- COMMAND...");
  if (options.session.audit == "-") fail("--audit: with `run`, stdout is the command's; name a file");
  if (!options.is_container && Engine::is_named_by(options.command) && is_one_of("run", options.command))
    fail(
        "an engine cannot run containers from behind the fence; write `outgate container` in place of "
        "`outgate run`");
  keep_secrets_in();
  RunOptions named = options;
  std::error_code error;
  named.session.command =
      std::filesystem::path(options.command.front()).filename().string().substr(0, NAME_MAX);
  named.session.folder = std::filesystem::current_path(error);
  return mirror_status(named.session.control ? run_through_daemon(named) : run_alone(named));
}

}  // namespace outgate
