#include "cli/own_session.hpp"

#include <unistd.h>

#include "audit/reader.hpp"
#include "base/encoding.hpp"
#include "base/memory.hpp"
#include "base/text.hpp"
#include "cli/control_sockets.hpp"
#include "identity/sources.hpp"
#include "service/environment.hpp"
#include "service/remote_log.hpp"

namespace outgate {
namespace {

constexpr Duration kTimeToEnd = std::chrono::seconds(10);  // Beyond the time to drain.

}  // namespace

OwnSession::OwnSession(const SessionOptions& options, std::string name, const LoadedPolicy& loaded,
                       const std::string& log_path, const WorkerSettings& settings, bool may_ask)
    : parts_{.policy = loaded.policy,
             .name = std::move(name),
             .inputs = std::make_shared<const PolicyInputs>(loaded.inputs),
             .command = options.command,
             .folder = options.folder,
             .may_ask = may_ask},
      roots_(settings.config.upstream.roots) {
  const PolicyPtr& policy = loaded.policy;
  if (std::error_code error; !loaded.paths.empty())
    policy_file_ = std::filesystem::absolute(loaded.paths.front(), error);
  Secrets secrets = read_secrets(*policy);
  settings.config.guard_passwords(parts_.vault.emplace(*policy, secrets));
  wipe_stack();  // A login's whole file has passed through it.
  if (!options.ca.key) parts_.authority = Authority::generate(wall_now());
  process_.emplace([&](const MessagePipe& pipe) {
    secrets = {};
    prepare_for_traffic();
    become_worker(settings, parts_, pipe);
  });
  for (const CredentialSpec& spec : policy->credentials) {
    if (!needs_keeper(spec)) continue;
    auto [workers, keepers] = Channel::open();
    keepers_.start(spec, secrets, std::move(keepers), settings.config.upstream.roots,
                   Keepers::Life::with_supervisor);
    lines_to_keepers_.push_back(envelope_with("keeper", spec.name, std::move(workers)));
  }
  if (!policy->approvals.notify.empty()) {
    auto [workers, notifiers] = Channel::open();
    keepers_.start_notifier(policy->approvals.notify, std::move(notifiers), Keepers::Life::with_supervisor);
    lines_to_keepers_.push_back(envelope_with("keeper", std::string(kNotifier), std::move(workers)));
  }
  // In a pod the workload is in Outgate's own network namespace, and could not be told from the user.
  if (!options.has_no_control && !settings.marks_sockets) control_ = open_control_socket();
  if (!control_ && policy->asks() && !policy->approvals.decider) {
    fail("the policy asks, but nobody could answer: {}. Name a decider under `approvals`",
         options.has_no_control ? "--no-control is given"
         : settings.marks_sockets
             ? "a pod has no control socket"
             : "a control socket needs Linux 5.14, and a private folder under $XDG_RUNTIME_DIR or /tmp");
  }
  if (options.ca.key) lasting_authority_ = make_authority(options.ca);
  ca_pem_ = (options.ca.key ? lasting_authority_ : parts_.authority)->pem();
  LogProofs proofs = proofs_with(options.proofs.read_key(), options.proofs.syncs);
  log_ = std::make_shared<Log>(log_path);
  log_->proofs = std::move(proofs);
  if (log_->proofs.syncs) sync_log_name(log_->file(), log_path);
}

std::vector<std::string> OwnSession::variables() const {
  return session_variables(parts_.name, *parts_.policy, vault());
}

OwnSession::Running::Running(OwnSession& session, Meter* meter, bool quiet)
    : session_(session),
      meter_(meter),
      worker_(
          [&session](const std::vector<Fd>& channels) {
            if (!session.process_->pipe().send("start", channels)) fail("the session's process has died");
          },
          meter) {
  if (!quiet) notices_.emplace();
  Clerk& clerk = worker_.clerk();
  clerk.authority = std::move(session.lasting_authority_);
  clerk.listeners["notice"] = [this](const Envelope& news) { note(news.body); };
  clerk.listeners["ended"] = [this](const Envelope& news) { summary_ = news.body; };
  clerk.duties["log"] = [this](const Envelope& /*question*/) { return give_log(); };
  // Only a daemon shares memory out among sessions.
  clerk.duties["memory"] = [](const Envelope& /*question*/) { return just(Envelope{"done"}); };
  clerk.duties["checkpoint"] = [&session](const Envelope& question) {
    const Record record = Record::parse(question.body);
    if (!session.log_->proofs.sign || record.type != Record::Type::checkpoint ||
        record.session() != session.parts_.name)
      fail("only this session's checkpoints are signed");
    return just(Envelope{"done", session.log_->proofs.sign(question.body)});
  };
  clerk.duties["mark"] = [](const Envelope& question) {
    if (!question.fds.empty()) mark_as_own(question.fds.front().get());
    return just(Envelope{"done"});
  };
}

void OwnSession::Running::report_to(Health& health) {
  const auto report = [&health, part = "the audit log " + session_.log_->path()](int error) {
    health.report(part, error == 0 ? "" : "cannot be written: " + describe_errno(error));
  };
  session_.log_->on_fault = report;
  worker_.clerk().listeners["fault"] = [report](const Envelope& news) {
    report(static_cast<int>(parse_unsigned(news.body).value_or(EIO)));
  };
}

void OwnSession::Running::note(std::string_view notice) {
  if (notices_) notices_->add(notice);
}

Task<> OwnSession::Running::command(Envelope envelope) {
  const std::optional<LocalReply> reply = co_await worker_.ask(std::move(envelope));
  if (!reply) fail("the session's process {}", worker_.is_gone() ? "has died" : "does not answer");
  if (reply->status >= 300) fail("{}", printable(Json::parse(reply->body)["error"].view(), 1024));
}

// The worker writes a file itself. A pipe cannot be read back, so its chain stays here.
Task<Envelope> OwnSession::Running::give_log() {
  if (!session_.log_->is_stream()) fail("the session has its log already");
  auto [mine, theirs] = Channel::open();
  log_line_.emplace(write_for_worker(std::move(mine), session_.log_));
  return just(envelope_with("done", "", std::move(theirs)));
}

Task<> OwnSession::Running::start(FenceSockets fence) {
  Log& log = *session_.log_;
  JsonObject out;
  out.text("command", percent_encode(session_.parts_.command))
      .text("folder", percent_encode(session_.parts_.folder));
  out.text("name", session_.parts_.name).text("labels", "{}").text("log", percent_encode(log.path()));
  if (worker_.clerk().authority) out.text("ca", session_.ca_pem_);
  Envelope next{"start"};
  if (!log.is_stream()) {
    out.flag("own_log", true).text("key", log.proofs.key_id).flag("sync", log.proofs.syncs);
    next.fds.push_back(duplicate(log.file().get()));
  } else if (log.proofs.sign) {
    signer_.emplace(sign_regularly(log));
  }
  next.body = out.done();
  co_await command(std::move(next));
  if (meter_ != nullptr) meter_->count_sessions(1);
  next = {"notices"};
  if (notices_) co_await command(std::move(next));
  for (Envelope& line : session_.lines_to_keepers_) co_await command(std::move(line));
  next = {"attach", "from its start", std::move(fence).to_list()};
  co_await command(std::move(next));
  if (session_.control_) control_.emplace(serve_control());
}

Task<> OwnSession::Running::publish(std::string flag, Fd listening, const OpenInside& open_inside) {
  worker_.clerk().duties["socket"] = [&open_inside](const Envelope& question) {
    Fd made = open_inside(question.body == std::to_string(AF_INET6) ? AF_INET6 : AF_INET);
    if (!made) fail("no socket can be made in the sandbox");
    return just(envelope_with("done", "", std::move(made)));
  };
  return command(envelope_with("publish", std::move(flag), std::move(listening)));
}

Task<> OwnSession::Running::reopen_log() {
  Log& log = *session_.log_;
  if (log.is_stream()) co_return;
  try {
    log.catch_up();
    log.continue_in(open_log_file(log.path()));
    make_log_private(log.file(), log.path());
    if (log.proofs.syncs) sync_log_name(log.file(), log.path());
    Envelope next = envelope_with("log", "", duplicate(log.file().get()));
    co_await command(std::move(next));
  } catch (const Error& error) {
    write_all(STDERR_FILENO, fmt::format("outgate: {}; the old file stays in use\n", error.what()));
  }
}

Task<> OwnSession::Running::until_ended() {
  co_await worker_.until_gone();
  log_line_.reset();
  if (meter_ != nullptr) meter_->count_sessions(-1);
  Log& log = *session_.log_;
  try {
    log.catch_up();
  } catch (const Error& error) {
    note(error.what());
  }
  if (cause().empty()) co_return;
  std::string record;
  append_record(record, {wall_now(), session_.parts_.name, session_.parts_.policy->sha256, "{}"},
                SessionEvent{.event = "end", .cause = cause()});
  log.append(record);
  note(fmt::format("the session has ended, and the sandbox has no network: {}", cause()));
}

Task<> OwnSession::Running::end(Duration drain) {
  Envelope order{"end", std::to_string(drain / std::chrono::milliseconds(1))};
  const std::optional<LocalReply> reply = co_await worker_.ask(std::move(order), drain + kTimeToEnd);
  if (reply) co_await with_timeout(kTimeToEnd, worker_.until_gone());
  worker_.kill("its process did not end when it was told to");
}

void OwnSession::Running::print_summary() {
  if (!notices_) return;
  const Json said = Json::parse(summary_);
  if (const uint64_t lost = said["lost"].count(); lost > 0) {
    Notices::print_now({fmt::format("{} could not be written: {}", count_of(lost, "record"),
                                    describe_errno(static_cast<int>(said["errno"].count())))});
  }
  Notices::Summary summary{{said["allowed"].count(), said["sent"].count(), said["received"].count()},
                           said["refused"].count(),
                           session_.log_->path(),
                           session_.log_->head()};
  summary.has_totals = said.is_object();
  summary.session = session_.parts_.name;
  notices_->print_summary(summary);
}

}  // namespace outgate
