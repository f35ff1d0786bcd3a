#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.hpp"
#include "certs/roots.hpp"
#include "cli/commands.hpp"
#include "cli/mount_plan.hpp"
#include "cli/notices.hpp"
#include "identity/sources.hpp"
#include "sandbox/launch.hpp"
#include "sandbox/lockdown.hpp"
#include "sandbox/socket_maker.hpp"
#include "sandbox/supervisor.hpp"
#include "service/client_setup.hpp"
#include "service/environment.hpp"
#include "service/live_session.hpp"
#include "service/trust_setup.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

std::string audit_path(const RunOptions& options, const std::string& session) {
  if (options.audit == "-") fail("--audit: with `run`, stdout is the command's; name a file");
  if (options.audit) return *options.audit;
  const fs::path folder = state_folder();
  if (folder.empty())
    fail("there is no place for the audit log; set HOME or XDG_STATE_HOME, or use --audit FILE");
  std::error_code error;
  if (fs::create_directories(folder, error)) chmod(folder.c_str(), 0700);
  if (error) fail("cannot create {}: {}; use --audit FILE", folder.string(), error.message());
  return folder / (session + ".jsonl");
}

std::vector<std::string> own_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

// Gives the sandbox its resolver files and variables.
void furnish(LaunchPlan& plan, const Session& session, const UpstreamSettings& upstream,
             const TrustSetup& trust) {
  plan.mounts.files.push_back({"resolv.conf", sandbox_resolv_conf(), {"/etc/resolv.conf"}});
  plan.mounts.files.push_back(
      {"hosts", sandbox_hosts_file(upstream.resolver.hosts, *session.policy()), {"/etc/hosts"}});
  std::vector<std::string> added = session_variables(session);
  added.insert(added.end(), trust.variables().begin(), trust.variables().end());
  std::ranges::move(add_registry_files(*session.policy(), plan.mounts), std::back_inserter(added));
  plan.environment = sandbox_environment(own_environment(), std::move(added), session);
}

struct PublishedPort {
  Publication publication;
  Fd listening;
};

std::vector<PublishedPort> open_published_ports(const RunOptions& options) {
  std::vector<PublishedPort> ports;
  for (const std::string& text : options.published) {
    for_flag("--publish", [&] {
      const Publication publication = Publication::parse(text);
      ports.push_back({publication, open_server_socket(publication.outside, SOCK_STREAM)});
    });
  }
  return ports;
}

// After the fork, so that the command keeps the limits that it would have had.
void prepare_for_traffic() {
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // OpenSSL frees and takes its buffers around every read. Giving that memory back to the kernel each time is
  // slow.
  mallopt(M_TRIM_THRESHOLD, 4 * kMiB);
}

Task<> serve_until_exit(LiveSession& live, Launch& launch, Witness& witness, int& status) {
  launch.release();
  status = co_await supervise(launch.pid(), witness);
  co_await live.drain();
}

int run_to_status(const RunOptions& options) {
  // Everything that can be wrong in what the user gave is found before a secret is read or a file is made.
  const PolicyPtr policy = load_policy(options.policy);
  const std::string name = options.session.value_or(generate_session_name());
  for_flag("--session", [&] { check_session_name(name); });
  const Cidr synthetic_range =
      for_flag("--synthetic-range", [&] { return parse_synthetic_range(options.synthetic_range); });
  const std::string host_roots = read_host_roots();
  const UpstreamSettings upstream = load_upstream_settings(options.upstream, host_roots);
  Authority authority = options.ca_key ? Authority::load(*options.ca_certificate, *options.ca_key, wall_now())
                                       : Authority::generate(wall_now());
  std::vector<PublishedPort> published = open_published_ports(options);
  const std::string log_path = audit_path(options, name);
  std::vector<std::string> notes = describe_what_is_given_up(*policy, upstream.proxies);
  LaunchPlan plan{.command = options.command, .mounts = plan_mounts(options, *policy, log_path, notes)};

  const Secrets secrets = read_secrets(*policy, policy_folder(options.policy));
  Session session(name, policy, secrets, std::make_shared<Log>(log_path));
  for (const auto& proxy : {upstream.proxies.for_http, upstream.proxies.for_others}) {
    if (!proxy) continue;
    session.vault().guard(proxy->password);
    session.vault().guard(Secret(std::string(cut(proxy->authorization.expose(), " ").after)));
  }
  const MountFolder folder;
  plan.mounts.folder = folder.path();
  const TrustSetup trust(plan.mounts, host_roots, authority.pem(), session.vault());
  furnish(plan, session, upstream, trust);
  Launch launch(std::move(plan));
  Witness witness(launch.pid());
  std::optional<SocketMaker> maker;
  if (!published.empty()) maker.emplace(launch.sockets().explicit_proxy.get());
  const OpenInside open_inside = [&maker](int family) { return maker->open(family); };
  prepare_for_traffic();

  Loop loop;
  std::optional<Notices> notices;
  if (!options.quiet) {
    notices.emplace(session);
    for (const std::string& line : notes) fmt::print(stderr, "outgate: {}\n", line);
  }
  int status = 0;
  {
    LiveSession live(session, authority, upstream, synthetic_range, launch.take_sockets());
    for (PublishedPort& port : published)
      live.publish(std::move(port.listening), port.publication, open_inside);
    JobSet refreshers;
    const auto report = [&session](const std::string& line) { session.note(line); };
    for (const CredentialSpec& spec : policy->credentials) {
      if (spec.refresh)
        refreshers.spawn(keep_fresh(spec, policy_folder(options.policy), session.vault(), report));
    }
    loop.run(serve_until_exit(live, launch, witness, status));
  }
  if (notices) notices->print_summary();
  return status;
}

}  // namespace

int run(const RunOptions& options) {
  if (options.command.empty()) fail("there is no command to run; write: outgate run [OPTIONS] -- COMMAND...");
  // Before any secret is read. It also keeps this process's memory and environment from the user's other
  // processes.
  prctl(PR_SET_DUMPABLE, 0);
  forbid_core_dumps();
  return mirror_status(run_to_status(options));
}

}  // namespace outgate
