// A worker: the process that serves one session, and does as its supervisor tells it.
#include "service/worker_main.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <future>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "sandbox/confinement.hpp"
#include "service/audit_options.hpp"
#include "service/clerk_line.hpp"
#include "service/remote_log.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxParsedOnTheLoop = 32 * kKiB;
constexpr Duration kTimeToHandOver = std::chrono::hours(24);

class OverBudget : public Error {
 public:
  using Error::Error;
};

std::string summary_of(const Session& session) {
  return JsonObject()
      .number("allowed", session.totals().allowed)
      .number("refused", session.denials().count())
      .number("sent", session.totals().sent)
      .number("received", session.totals().received)
      .number("lost", session.journal().lost())
      .number("errno", static_cast<uint64_t>(session.journal().error()))
      .done();
}

// A last resort, for memory that `limits.memory` does not count. It is of address space, of which a string
// that grows takes twice its size.
void limit_memory([[maybe_unused]] const Limits& limits) {
#ifndef OUTGATE_SANITIZED
  if (rlimit data{}; getrlimit(RLIMIT_DATA, &data) == 0) {
    data.rlim_cur =
        std::min<rlim_t>(data.rlim_max, 2 * std::min<uint64_t>(limits.memory, UINT64_MAX / 4) + 1024 * kMiB);
    setrlimit(RLIMIT_DATA, &data);
  }
#endif
}

// A long policy takes seconds, for which the session's traffic must not wait.
Task<UpdateRequest> read_update(std::function<UpdateRequest()> read, size_t size) {
  if (size <= kMaxParsedOnTheLoop) co_return read();
  const auto parse = std::make_shared<std::packaged_task<UpdateRequest()>>(std::move(read));
  std::future<UpdateRequest> parsed = parse->get_future();
  std::function<void()> work = [parse] { (*parse)(); };
  co_await in_background(std::move(work));
  co_return parsed.get();
}

class WorkerMain : NonMovable {
 public:
  WorkerMain(const WorkerSettings& settings, SessionParts parts, Fd commands, Fd clerk)
      : config_(settings.config),
        link_(std::move(commands), std::move(clerk)),
        clerk_(link_),
        parts_(std::move(parts)) {
    config_.meter = settings.is_metered ? &clerk_ : nullptr;
    config_.upstream.resolver.ask_host_servers = [this] { return host_servers(); };
    config_.ask_for_last_packets = [this](int socket) {
      link_.ask(envelope_with("packets", "", duplicate(socket)));
    };
    if (settings.marks_sockets)
      mark_sockets_with([this](int socket) { link_.ask(envelope_with("mark", "", duplicate(socket))); });
  }

  Task<> run() {
    {
      const Job reader(read_commands());
      while (!session_) co_await started_.wait();
      co_await session_->live();
      while (handlers_.size() > 0) co_await handlers_.shrunk().wait();
    }
    const std::string summary = summary_of(session_->session());
    session_.reset();
    // Otherwise the next daemon would take it to have died.
    const Deadline limit(link_.changed(), kTimeToHandOver);
    while (link_.is_away() && !limit.expired() && !abandoned_->done()) co_await link_.changed().wait();
    if (remote_log_) remote_log_->send_backlog();
    clerk_.send_counts();
    link_.tell({"ended", summary});
    while (feeds_.size() > 0) co_await feeds_.shrunk().wait();
  }

 private:
  // Without a daemon, the last answer stands.
  std::string host_servers() {
    const std::optional<Envelope> answer = link_.is_away() ? std::nullopt : link_.ask({"servers"});
    if (answer && answer->verb == "failed") fail("{}", answer->body);
    if (answer) servers_ = answer->body;
    if (servers_.empty()) fail("no supervisor has named the host's DNS servers");
    return servers_;
  }

  Task<> end_if_abandoned() {
    co_await link_.until_abandoned();
    if (session_ && !session_->has_ended()) handlers_.spawn(end_at_once());
  }

  Task<> end_at_once() { co_await session_->end({}); }

  Task<> read_commands() {
    for (;;) {
      DaemonLink::Command command = co_await link_.next_command();
      handlers_.spawn(answer(std::move(command.envelope), std::move(command.from)));
    }
  }

  Task<> answer(Envelope command, std::shared_ptr<Channel> from) {
    LocalReply reply;
    try {
      reply = co_await handle(command);
    } catch (const Unrecorded& error) {
      reply = LocalReply::error(503, "audit_unavailable", error.what());
    } catch (const OverBudget& error) {
      reply = LocalReply::error(429, "limit_exceeded", error.what());
    } catch (const std::exception& error) {
      reply = LocalReply::error(400, "invalid", error.what());
    }
    from->send({std::to_string(reply.status), std::move(reply.body), {}, command.id});
  }

  Task<LocalReply> handle(Envelope& command) {
    const std::string& verb = command.verb;
    if (verb == "prepare") return prepare(command.body);
    if (verb == "start") return start(command);
    if (!session_ || session_->has_ended()) return at_once(no_such_session(session_ ? session_->name() : ""));
    if (verb == "show") return session_->describe_fully(200);
    if (verb == "list") return session_->describe();
    if (verb == "end") return session_->end(std::chrono::milliseconds(parse_unsigned(command.body).value()));
    if (verb == "attach")
      return session_->attach(FenceSockets::from_list(std::move(command.fds)), command.body.empty());
    if (verb == "policy") return replace_policy(std::move(command.body));
    if (verb == "rules") return add_rules(std::move(command.body));
    if (verb == "activity") return session_->describe_activity();
    if (verb == "approvals") return session_->list_approvals();
    if (const Halves id = cut(command.body, " "), by = cut(id.after, " "); verb == "answer")
      return session_->answer(std::string(id.before), std::string(by.before), read_answer_request(by.after));
    if (verb == "suspend" || verb == "resume") return session_->set_suspended(verb == "suspend");
    if (verb == "revoke") return session_->set_secret(command.body, std::nullopt);
    if (const Halves secret = cut(command.body, " "); verb == "rotate")
      return session_->set_secret(std::string(secret.before), read_secret_request(secret.after));
    carry_out(command);
    return at_once({});
  }

  void carry_out(Envelope& command) {
    const std::string& verb = command.verb;
    if (verb == "events") {
      feeds_.spawn(EventFeed::serve(session_->add_feed(), std::move(command.fds.at(0))));
    } else if (verb == "outlive") {
      link_.outlive_daemon(std::move(command.fds.at(0)), std::move(command.fds.at(1)));
      if (!config_.upstream.resolver.server) host_servers();
      abandoned_.emplace(end_if_abandoned(), &link_.changed());
    } else if (verb == "notices") {
      session_->session().denials().on_denial = [this](const Denial& one) {
        link_.tell({"notice", notice_of(one)});
      };
      session_->session().on_note = [this](const std::string& line) { link_.tell({"notice", line}); };
    } else if (verb == "publish") {
      session_->publish(std::move(command.fds.at(0)), Publication::parse(command.body), [this](int family) {
        std::optional<Envelope> made = link_.ask({"socket", std::to_string(family)});
        return made && !made->fds.empty() ? std::move(made->fds.front()) : Fd();
      });
    } else if (verb == "keeper") {
      session_->add_keeper(command.body, std::move(command.fds.at(0)));
    } else if (verb == "log" && own_log_) {
      own_log_->continue_in(std::move(command.fds.at(0)));
    } else {
      fail("this session was started by a daemon that could not `{}`", verb);
    }
  }

  void reserve(uint64_t memory) {
    const Envelope answer = link_.demand({"memory", std::to_string(memory)});
    if (answer.verb == "refused") throw OverBudget(answer.body);
  }

  // It objects before any file is made.
  Task<LocalReply> prepare(std::string_view body) {
    const UpdateRequest first = read_first_policy(body);
    parts_.policy = first.policy;
    parts_.inputs = first.inputs;
    parts_.vault.emplace(*first.policy, first.secrets);
    reserve(first.policy->limits.memory);
    return at_once({});
  }

  // Its descriptor is the log's file if `own_log` is set, and else a listening socket.
  Task<LocalReply> start(Envelope& command) {
    const Json given = Json::parse(command.body);
    SessionParts parts = std::exchange(parts_, {});
    parts.name = given["name"].text();
    parts.labels = given["labels"].text();
    parts.socket_path = percent_decode(given["socket"].view());
    parts.command = percent_decode(given["command"].view());
    parts.folder = percent_decode(given["folder"].view());
    parts.key_file = percent_decode(given["key_file"].view());
    if (given["ttl"]) parts.ttl = Duration(given["ttl"].count());
    const std::string log = percent_decode(given["log"].view());
    if (given["own_log"]) {
      parts.log = own_log_ = std::make_shared<Log>(log, std::move(command.fds.at(0)));
      own_log_->on_fault = [this](int error) { link_.tell({"fault", std::to_string(error)}); };
      // The key stays with the supervisor.
      const auto sign = [this](std::string_view line) {
        const std::optional<Envelope> answer = link_.ask({"checkpoint", std::string(line)});
        return answer && answer->verb == "done" ? answer->body : "";
      };
      own_log_->proofs = {given["key"].text(), sign, given["sync"].boolean() == true};
      if (!own_log_->proofs.key_id.empty()) signer_.emplace(sign_regularly(*own_log_));
    } else {
      parts.log = remote_log_ = std::make_shared<RemoteLog>(link_, log);
      if (!command.fds.empty()) parts.listening = std::move(command.fds.front());
    }
    if (given["ca"]) parts.authority = clerk_.authority(given["ca"].view());
    if (!parts.authority) parts.authority = Authority::generate(wall_now());
    limit_memory(parts.policy->limits);
    session_.emplace(parts, config_);
    started_.notify();
    return session_->describe_fully(201);
  }

  Task<LocalReply> replace_policy(std::string body) {
    const size_t size = body.size();
    std::function<UpdateRequest()> read = [body = std::move(body)] { return read_update_request(body); };
    UpdateRequest asked = co_await read_update(std::move(read), size);
    LocalReply reply = co_await update(std::move(asked), HostedSession::Change::replaces);
    co_return reply;
  }

  // It starts again if another change has come in between.
  Task<LocalReply> add_rules(std::string body) {
    UpdateRequest asked;
    for (std::shared_ptr<const PolicyInputs> base; base != session_->inputs();) {
      base = session_->inputs();
      std::function<UpdateRequest()> read = [body, base] { return read_rules_request(body, *base); };
      asked = co_await read_update(std::move(read), SIZE_MAX);
    }
    LocalReply reply = co_await update(std::move(asked), HostedSession::Change::adds);
    co_return reply;
  }

  Task<LocalReply> update(UpdateRequest asked, HostedSession::Change change) {
    if (session_->has_ended()) co_return no_such_session(session_->name());
    const auto limits = [this]() -> const Limits& { return session_->session().policy()->limits; };
    reserve(std::max(limits().memory, asked.policy->limits.memory));
    const std::shared_ptr<void> settle(nullptr, [&](void*) {
      link_.ask({"memory", std::to_string(limits().memory)});
      limit_memory(limits());
    });
    LocalReply reply = co_await session_->update(std::move(asked), change);
    co_return reply;
  }

  RuntimeConfig config_;
  DaemonLink link_;
  ClerkLine clerk_;
  SessionParts parts_;
  std::string servers_;
  std::shared_ptr<Log> own_log_;
  std::optional<Job> signer_;
  std::shared_ptr<RemoteLog> remote_log_;
  std::optional<HostedSession> session_;
  Event started_;
  JobSet handlers_;
  JobSet feeds_;
  std::optional<Job> abandoned_;  // Only a session that has this can be without a daemon.
};

}  // namespace

void serve_session(const WorkerSettings& settings, SessionParts parts,
                   const std::function<std::vector<Fd>()>& await_channels) {
  prctl(PR_SET_NAME, "outgate-session");
  Loop loop;
  confine_process(Files::none);
  std::vector<Fd> channels = await_channels();
  if (channels.size() != 2) return;
  WorkerMain worker(settings, std::move(parts), std::move(channels[0]), std::move(channels[1]));
  loop.run(worker.run());
}

}  // namespace outgate
