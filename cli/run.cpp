#include <unistd.h>

#include "audit/reader.hpp"
#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "certs/roots.hpp"
#include "cli/commands.hpp"
#include "cli/control_client.hpp"
#include "cli/mount_plan.hpp"
#include "cli/notices.hpp"
#include "cli/process.hpp"
#include "cli/refresher.hpp"
#include "dns/host_config.hpp"
#include "sandbox/confinement.hpp"
#include "sandbox/launch.hpp"
#include "sandbox/socket_maker.hpp"
#include "sandbox/supervisor.hpp"
#include "service/client_setup.hpp"
#include "service/environment.hpp"
#include "service/trust_setup.hpp"

namespace outgate {
namespace {

// What a sandbox is given. It must outlive the command.
class SandboxEnvironment {
 public:
  SandboxEnvironment(LaunchPlan& plan, const Policy& policy, const Vault& vault,
                     const std::vector<HostsEntry>& hosts, const std::string& host_roots,
                     const std::string& ca_pem, std::vector<std::string> variables) {
    plan.mounts.folder = folder_.path();
    trust_.emplace(plan.mounts, host_roots, ca_pem, vault);
    plan.mounts.files.push_back({"resolv.conf", sandbox_resolv_conf(), {"/etc/resolv.conf"}});
    plan.mounts.files.push_back({"hosts", sandbox_hosts_file(hosts, policy), {"/etc/hosts"}});
    variables.insert(variables.end(), trust_->variables().begin(), trust_->variables().end());
    std::ranges::move(add_registry_files(policy, plan.mounts), std::back_inserter(variables));
    std::vector<std::string> inherited;
    for (char** entry = environ; *entry != nullptr; ++entry) inherited.emplace_back(*entry);
    plan.environment = sandbox_environment(inherited, std::move(variables), policy, vault);
  }

 private:
  MountFolder folder_;
  std::optional<TrustSetup> trust_;
};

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

// A command whose session is a daemon's. The daemon ends that when the command has exited.
class DaemonsRun {
 public:
  DaemonsRun(const ControlClient& daemon, const Policy& policy, const Json& session, bool quiet)
      : daemon_(daemon), policy_(policy), name_(session["name"].text()), quiet_(quiet) {
    summary_.log = session["audit"].text();
  }

  Task<int> serve(Launch& launch, Witness& witness, Refresher& refresher) {
    Event wake;
    bool is_open = false;
    const auto on_open = [&] {
      is_open = true;
      wake.notify();
    };
    const Job follower(follow(on_open), &wake);
    while (!is_open && !follower.done()) co_await wake.wait();
    const std::string order = JsonObject().number("pid", static_cast<uint64_t>(launch.pid())).done();
    co_await daemon_.ask("POST", session_route(name_, "/attach"), order);
    const Job refreshing(refresher.serve(std::bind_front(&DaemonsRun::rotate, this),
                                         std::bind_front(&DaemonsRun::note, this)));
    launch.release();
    const int status = co_await supervise(launch.pid(), witness);
    const Deadline limit(wake, std::chrono::seconds(10));
    while (!follower.done() && !limit.expired()) co_await wake.wait();
    if (!quiet_) notices_.print_summary(summary_);
    co_return status;
  }

 private:
  void note(const std::string& line) {
    if (!quiet_) notices_.add_line(line);
  }

  Task<> rotate(std::string credential, SecretValue value) {
    co_await daemon_.ask("PUT", session_route(name_, "/secrets/" + credential), secret_json(value));
  }

  Task<> follow(std::function<void()> on_open) {
    try {
      co_await daemon_.follow(name_, std::move(on_open), std::bind_front(&DaemonsRun::see, this));
    } catch (const Error& error) {
      note(fmt::format("{}; if it has stopped, the sandbox has no network", error.what()));
    }
  }

  void see(std::string_view line) {
    const Record record = Record::parse(line);
    if (record.type == Record::Type::unknown)
      return note("the daemon sends no more notices, since they came too fast; its log is whole");
    summary_.head = sha256_hex(line);
    if (record.type == Record::Type::outcome) {
      const Outcome outcome = record.outcome();
      summary_.totals.add(outcome);
      const auto open = under_way_.extract(outcome.id);
      if (open && outcome.reason != Reason::none)
        tell(open.mapped(), {outcome.reason, "the audit log has its outcome"});
    } else if (record.type == Record::Type::crossing) {
      Crossing crossing = record.crossing();
      if (crossing.refusal && !crossing.routine) tell(crossing, crossing.refusal);
      if (crossing.refusal || crossing.kind == CrossingKind::dns) return;
      ++summary_.totals.allowed;
      under_way_.emplace(crossing.id, std::move(crossing));
    }
  }

  void tell(Crossing& crossing, Refusal refusal) {
    if (!is_failure(refusal.reason)) summary_.refused += crossing.count;
    crossing.refusal = std::move(refusal);
    if (!quiet_) notices_.add(explain(policy_, crossing));
  }

  const ControlClient& daemon_;
  const Policy& policy_;
  std::string name_;
  bool quiet_;
  Notices notices_;
  Notices::Summary summary_;
  std::map<uint64_t, Crossing> under_way_;
};

int run_through_daemon(const RunOptions& options) {
  if (!options.published.empty() || options.metrics)
    fail("--publish and --metrics cannot be used with --control");
  const SessionOptions& given = options.session;
  const ControlClient daemon(given.control);
  const LoadedPolicy loaded = load_policy(given.policy);
  const Policy& policy = *loaded.policy;
  const Secrets secrets = read_secrets(policy, policy_folder(given.policy));
  const Json session = daemon.call("POST", "/v1/sessions", create_request(given, loaded, secrets).done());
  try {
    std::vector<std::string> notes = describe_what_is_given_up(policy, {});
    LaunchPlan plan{.command = options.command,
                    .mounts = plan_mounts(options, policy, session["audit"].text(), notes),
                    .raises_fence = false};
    const std::string host_roots = read_host_roots();
    const RuntimeConfig config = load_runtime_config(given.upstream, "");
    Vault vault(policy, secrets);
    config.guard_passwords(vault);
    const SandboxEnvironment environment(plan, policy, vault, config.upstream.resolver.hosts, host_roots,
                                         session["ca_pem"].text(), variables_in(session));
    if (!options.quiet) Notices::print_now(notes);
    Launch launch(std::move(plan));
    Witness witness(launch.pid());
    Refresher refresher(loaded.policy, policy_folder(given.policy));
    confine_process(Files::read_only);
    Loop loop;
    DaemonsRun run(daemon, *loaded.policy, session, options.quiet);
    std::optional<int> status;
    loop.run(store_result(run.serve(launch, witness, refresher), status));
    return status.value();
  } catch (const Error& error) {
    about(error.what(), [&] { daemon.call("DELETE", session_route(session["name"].text())); });
    throw;
  }
}

}  // namespace

int run(const RunOptions& options) {
  if (options.command.empty()) fail("there is no command to run; write: outgate run [OPTIONS] -- COMMAND...");
  if (options.session.audit == "-") fail("--audit: with `run`, stdout is the command's; name a file");
  keep_secrets_in();
  return mirror_status(options.session.control ? run_through_daemon(options) : run_alone(options));
}

}  // namespace outgate
