// `run --control`.
#include <unistd.h>

#include "audit/reader.hpp"
#include "base/crypto.hpp"
#include "certs/roots.hpp"
#include "cli/commands.hpp"
#include "cli/control_client.hpp"
#include "cli/notices.hpp"
#include "cli/sandbox_environment.hpp"
#include "sandbox/confinement.hpp"
#include "sandbox/supervisor.hpp"
#include "session/leaks.hpp"

namespace outgate {
namespace {

// A command whose session is a daemon's. The daemon ends that when the command has exited.
class DaemonsRun {
 public:
  DaemonsRun(const ControlClient& daemon, const Policy& policy, const Json& session, bool quiet)
      : daemon_(daemon), policy_(policy), name_(session["name"].text()), quiet_(quiet) {
    summary_.log = session["audit"].text();
    summary_.session = name_;
  }

  Task<int> serve(Launch& launch, Witness& witness, SandboxEnvironment& environment) {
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
    launch.release();
    const int status = co_await supervise(launch.pid(), witness);
    launch.dismiss_finisher();
    const Deadline limit(wake, std::chrono::seconds(10));
    while (!follower.done() && !limit.expired()) co_await wake.wait();
    environment.tidy();
    if (!quiet_) notices_.print_summary(summary_);
    co_return status;
  }

 private:
  void note(const std::string& line) {
    if (!quiet_) notices_.add(line);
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
      if (const auto leak = notice_of_leak(outcome)) note(*leak);
      const auto open = under_way_.extract(outcome.id);
      if (open && outcome.reason != Reason::none)
        tell(open.mapped(), {outcome.reason, "the audit log has its outcome"});
    } else if (record.type == Record::Type::crossing) {
      Crossing crossing = record.crossing();
      if (crossing.refusal && !crossing.routine) tell(crossing, crossing.refusal);
      if (crossing.refusal || crossing.kind == CrossingKind::dns) return;
      ++summary_.totals.allowed;
      if (const auto leak = notice_of_leak(crossing)) note(*leak);
      under_way_.emplace(crossing.id, std::move(crossing));
    }
  }

  void tell(Crossing& crossing, Refusal refusal) {
    if (!is_failure(refusal.reason)) summary_.refused += crossing.count;
    crossing.refusal = std::move(refusal);
    if (!quiet_) notices_.add(notice_of(explain(policy_, crossing)));
  }

  const ControlClient& daemon_;
  const Policy& policy_;
  std::string name_;
  bool quiet_;
  Notices notices_;
  Notices::Summary summary_;
  std::map<uint64_t, Crossing> under_way_;
};

}  // namespace

int run_through_daemon(const RunOptions& options) {
  if (!options.published.empty() || options.metrics)
    fail("--publish and --metrics cannot be used with --control");
  const SessionOptions& given = options.session;
  const ControlClient daemon(given.control);
  const LoadedPolicy loaded = load_policy(given.policy);
  const Policy& policy = *loaded.policy;
  const Secrets secrets = read_secrets(policy);
  const Json session = daemon.call("POST", "/v1/sessions", create_request(given, loaded, secrets).done());
  try {
    Keepers keepers;
    keepers.prints_failures = !options.quiet;
    daemon.start_keepers(session["name"].text(), policy, secrets, keepers, Keepers::Life::with_supervisor);
    std::vector<std::string> notes = notes_at_start(policy, {});
    RunOptions with_key = options;
    if (const std::string key = session["audit_key"].text(); access(key.c_str(), R_OK) == 0)
      with_key.session.proofs.key = key;
    LaunchPlan plan{.command = options.command,
                    .mounts = plan_mounts(with_key, loaded, session["audit"].text(), notes)};
    const std::string host_roots = read_host_roots();
    const RuntimeConfig config = load_runtime_config(given.upstream, "");
    Vault vault(policy, secrets);
    config.guard_passwords(vault);
    std::map<std::string, std::string> placeholders;
    for (const auto& [name, text] : session["placeholders"].members())
      placeholders.emplace(name, text.view());
    SandboxEnvironment environment(options, plan, policy, vault, config.upstream.resolver.hosts, host_roots,
                                   session["ca_pem"].text(), variables_in(session));
    environment.plan_files(plan, policy, vault, placeholders, notes);
    if (!options.quiet) Notices::print_now(notes);
    Launch launch(std::move(plan));
    Witness witness(launch.pid());
    launch.await_ready();
    environment.watch_over(launch.pid());
    confine_process(Files::read_only);
    Loop loop;
    DaemonsRun run(daemon, *loaded.policy, session, options.quiet);
    std::optional<int> status;
    loop.run(store_result(run.serve(launch, witness, environment), status));
    return status.value();
  } catch (const Error& error) {
    about(error.what(), [&] { daemon.call("DELETE", session_route(session["name"].text())); });
    throw;
  }
}

}  // namespace outgate
