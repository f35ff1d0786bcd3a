#include "certs/roots.hpp"
#include "cli/commands.hpp"
#include "cli/notices.hpp"
#include "cli/process.hpp"
#include "cli/refresher.hpp"
#include "cli/sandbox_environment.hpp"
#include "sandbox/confinement.hpp"
#include "sandbox/socket_maker.hpp"
#include "sandbox/supervisor.hpp"
#include "service/environment.hpp"

namespace outgate {
namespace {

struct PublishedPort {
  Publication publication;
  Fd listening;
};

std::vector<PublishedPort> open_published_ports(const RunOptions& options) {
  std::vector<PublishedPort> ports;
  for (const std::string& text : options.published) {
    about("--publish", [&] {
      const Publication publication = Publication::parse(text);
      ports.push_back({publication, open_server_socket(publication.outside, SOCK_STREAM)});
    });
  }
  return ports;
}

Task<> serve_until_exit(LiveSession& live, Launch& launch, Witness& witness, int& status) {
  launch.release();
  status = co_await supervise(launch.pid(), witness);
  co_await live.drain();
}

int run_alone(const RunOptions& options) {
  // Everything that can be wrong in what the user gave is found before a secret is read or a file is made.
  const SessionOptions& given = options.session;
  const PolicyPtr policy = load_policy(given.policy).policy;
  const std::string name = session_name(given);
  const std::string host_roots = read_host_roots();
  RuntimeConfig config = load_runtime_config(given.upstream, host_roots);
  Authority authority = make_authority(given.ca);
  std::vector<PublishedPort> published = open_published_ports(options);
  MetricsServer metrics(options.metrics);
  config.meter = metrics.meter();
  const std::string log_path = given.audit ? *given.audit : default_log_path(name);
  std::vector<std::string> notes = describe_what_is_given_up(*policy, config.upstream.proxies);
  LaunchPlan plan{.command = options.command, .mounts = plan_mounts(options, *policy, log_path, notes)};

  const Secrets secrets = read_secrets(*policy, policy_folder(given.policy));
  Session session(name, policy, secrets, std::make_shared<Log>(log_path));
  config.guard_passwords(session.vault());
  const SandboxEnvironment environment(plan, *policy, session.vault(), config.upstream.resolver.hosts,
                                       host_roots, authority.pem(),
                                       session_variables(name, *policy, session.vault()));
  Launch launch(std::move(plan));
  Witness witness(launch.pid());
  std::optional<SocketMaker> maker;
  if (!published.empty()) maker.emplace(launch.sockets().explicit_proxy.get());
  const OpenInside open_inside = [&maker](int family) { return maker->open(family); };
  Refresher refresher(policy, policy_folder(given.policy));
  prepare_for_traffic();
  confine_process(Files::read_only);

  Loop loop;
  SessionNotices notices(session, options.quiet, notes);
  int status = 0;
  {
    LiveSession live(session, authority, config);
    live.attach(launch.take_sockets());
    for (PublishedPort& port : published)
      live.publish(std::move(port.listening), port.publication, open_inside);
    const Job refreshing(refresher.serve(replacing_in(session), noting_in(session)));
    const Job metering(metrics.serve());
    loop.run(serve_until_exit(live, launch, witness, status));
  }
  notices.print_summary();
  return status;
}

}  // namespace

int run(const RunOptions& options) {
  if (options.command.empty()) fail("there is no command to run; write: outgate run [OPTIONS] -- COMMAND...");
  if (options.session.audit == "-") fail("--audit: with `run`, stdout is the command's; name a file");
  keep_secrets_in();
  return mirror_status(options.session.control ? run_through_daemon(options) : run_alone(options));
}

}  // namespace outgate
