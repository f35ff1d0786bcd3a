// A worker: the process that serves one session of a daemon, and does as that tells it.
#include "service/worker_main.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <future>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "sandbox/confinement.hpp"
#include "service/clerk.hpp"
#include "service/hosted_session.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxParsedOnTheLoop = 32 * kKiB;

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
Task<UpdateRequest> read_update(std::string body) {
  if (body.size() <= kMaxParsedOnTheLoop) co_return read_update_request(body);
  const auto parse = std::make_shared<std::packaged_task<UpdateRequest()>>(
      [body = std::move(body)] { return read_update_request(body); });
  std::future<UpdateRequest> parsed = parse->get_future();
  std::function<void()> work = [parse] { (*parse)(); };
  co_await in_background(std::move(work));
  co_return parsed.get();
}

class WorkerMain : NonMovable {
 public:
  WorkerMain(const WorkerSettings& settings, Fd commands, Fd clerk)
      : config_(settings.config), commands_(std::move(commands)), clerk_(std::move(clerk)) {
    config_.meter = settings.is_metered ? &clerk_ : nullptr;
    config_.upstream.resolver.ask_host_servers = [this] { return clerk_.host_servers(); };
  }

  // Before it has read anything that could be hostile.
  void introduce_itself() {
    Envelope hello{"hello", std::to_string(getpid())};
    hello.fds.emplace_back(static_cast<int>(syscall(SYS_pidfd_open, getpid(), 0)));
    commands_.send(std::move(hello));
  }

  Task<> run() {
    {
      const Job reader(read_commands());
      while (!session_) co_await started_.wait();
      co_await session_->live();
      while (handlers_.size() > 0) co_await handlers_.shrunk().wait();
    }
    session_.reset();
    clerk_.say_ended();
    while (feeds_.size() > 0) co_await feeds_.shrunk().wait();
  }

 private:
  Task<> read_commands() {
    for (;;) {
      std::optional<Envelope> command = co_await commands_.next();
      if (!command) _exit(1);  // The daemon has gone, and so does the sandbox's network.
      handlers_.spawn(answer(std::move(*command)));
    }
  }

  Task<> answer(Envelope command) {
    LocalReply reply;
    try {
      reply = co_await handle(command);
    } catch (const Unrecorded& error) {
      reply = LocalReply::error(503, "audit_unavailable", error.what());
    } catch (const std::exception& error) {
      reply = LocalReply::error(400, "invalid", error.what());
    }
    commands_.send({std::to_string(reply.status), std::move(reply.body), {}, command.id});
  }

  Task<LocalReply> handle(Envelope& command) {
    const std::string& verb = command.verb;
    if (verb == "prepare") return prepare(command.body);
    if (verb == "start") return start(command);
    if (!session_ || session_->has_ended()) return at_once(no_such_session(session_ ? session_->name() : ""));
    if (verb == "show") return session_->describe_fully(200);
    if (verb == "list") return session_->describe();
    if (verb == "end") return session_->end(std::chrono::milliseconds(parse_unsigned(command.body).value()));
    if (verb == "attach") return session_->attach(FenceSockets::from_list(std::move(command.fds)));
    if (verb == "policy") return update(std::move(command.body));
    if (verb == "suspend" || verb == "resume") return session_->set_suspended(verb == "suspend");
    if (verb == "revoke") return session_->set_secret(command.body, std::nullopt);
    if (const Halves secret = cut(command.body, " "); verb == "rotate")
      return session_->set_secret(std::string(secret.before), read_secret_request(secret.after));
    if (verb != "events") fail("a session cannot `{}`", verb);
    feeds_.spawn(EventFeed::serve(session_->add_feed(), std::move(command.fds.at(0))));
    return at_once({});
  }

  Task<LocalReply> prepare(std::string_view body) {
    parts_.first = read_first_policy(body);
    static_cast<void>(
        Vault(*parts_.first.policy, parts_.first.secrets));  // It objects before any file is made.
    return at_once({});
  }

  Task<LocalReply> start(Envelope& command) {
    const Json given = Json::parse(command.body);
    SessionParts parts = std::exchange(parts_, {});
    parts.name = given["name"].text();
    parts.labels = given["labels"].text();
    parts.socket_path = percent_decode(given["socket"].view());
    if (given["ttl"]) parts.ttl = Duration(given["ttl"].count());
    if (!command.fds.empty()) parts.listening = std::move(command.fds.front());
    parts.log = clerk_.log(percent_decode(given["log"].view()));
    parts.authority = given["ca"] ? clerk_.authority(given["ca"].view()) : Authority::generate(wall_now());
    limit_memory(parts.first.policy->limits);
    session_.emplace(parts, config_);
    started_.notify();
    return session_->describe_fully(201);
  }

  Task<LocalReply> update(std::string body) {
    UpdateRequest asked = co_await read_update(std::move(body));
    if (session_->has_ended()) co_return no_such_session(session_->name());
    const Limits limits = asked.policy->limits;
    LocalReply reply = co_await session_->update(std::move(asked));
    limit_memory(limits);
    co_return reply;
  }

  RuntimeConfig config_;
  Channel commands_;
  ClerkLine clerk_;
  SessionParts parts_;
  std::optional<HostedSession> session_;
  Event started_;
  JobSet handlers_;
  JobSet feeds_;
};

void work(const WorkerSettings& settings, MessagePipe::Message request) {
  prctl(PR_SET_NAME, "outgate-session");
  Loop loop;
  WorkerMain worker(settings, std::move(request.fds.at(0)), std::move(request.fds.at(1)));
  worker.introduce_itself();
  confine_process(Files::none);
  loop.run(worker.run());
}

// A worker can open no file, and what is loaded here is shared by all of them.
void load_libraries(const RuntimeConfig& config) {
  config.upstream.roots->get();
  is_public_suffix("com");
  Authority::generate(wall_now()).leaf(HostName::parse(kInternalHost).value(), wall_now());
  SSL_CTX_free(SSL_CTX_new(TLS_method()));
}

}  // namespace

std::unique_ptr<ForkingHelper> start_spawner(WorkerSettings settings) {
  const auto prepare = [&settings] {
    load_libraries(settings.config);
    if (!drop_privileges(settings.user) && !settings.is_quiet && !settings.user)
      write_all(STDERR_FILENO,
                "outgate: sessions run as root with no capabilities, since it may not change its user\n");
  };
  return std::make_unique<ForkingHelper>("outgate-spawner", prepare,
                                         std::bind_front(work, std::cref(settings)));
}

}  // namespace outgate
