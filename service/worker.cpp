#include "service/worker.hpp"

#include "base/encoding.hpp"
#include "base/error.hpp"

namespace outgate {

struct Worker::State {
  std::map<std::string, std::shared_ptr<HostedSession>> sessions;
  JobSet jobs;
  bool is_stopping = false;
  Event stopped;
};

// It belongs to the control thread. The worker only passes it back.
struct Worker::Pending {
  std::optional<LocalReply> reply;
  Event done;
};

namespace {

constexpr Duration kTimeForLastEvents = std::chrono::seconds(1);

Task<LocalReply> handed_over() { co_return LocalReply{.is_handed_over = true}; }

}  // namespace

LocalReply no_such_session(std::string_view name) {
  return LocalReply::error(404, "no_such_session",
                           fmt::format("there is no session `{}`; it may have ended", printable(name, 64)));
}

Worker::Worker(const RuntimeConfig& config, Loop& control, std::function<void(const std::string&)> on_ended)
    : config_(config),
      control_(control),
      on_ended_(std::move(on_ended)),
      thread_([this] { loop_.run(serve()); }) {}

Worker::~Worker() {
  loop_.post([this] {
    state_->is_stopping = true;
    state_->stopped.notify();
  });
  thread_.join();
}

Task<> Worker::serve() {
  State state;
  state_ = &state;
  while (!state.is_stopping) co_await state.stopped.wait();
  const Deadline limit(state.jobs.shrunk(), kTimeForLastEvents);
  while (state.jobs.size() > 0 && !limit.expired()) co_await state.jobs.shrunk().wait();
}

void Worker::answer(const PendingPtr& pending, LocalReply reply) {
  control_.post([pending, reply = std::move(reply)] {
    pending->reply = reply;
    pending->done.notify();
  });
}

Task<LocalReply> Worker::await_answer(PendingPtr pending) {
  while (!pending->reply) co_await pending->done.wait();
  co_return std::move(*pending->reply);
}

Task<> Worker::handle(std::shared_ptr<HostedSession> session, Command command, PendingPtr pending) {
  LocalReply reply;
  try {
    reply = co_await command(*session);
  } catch (const Unrecorded& error) {
    reply = LocalReply::error(503, "audit_unavailable", error.what());
  } catch (const std::exception& error) {
    reply = LocalReply::error(400, "invalid", error.what());
  }
  answer(pending, std::move(reply));
}

void Worker::start(const std::string& session, const Command& command, const PendingPtr& pending) {
  const auto found = state_->sessions.find(session);
  if (found == state_->sessions.end()) return answer(pending, no_such_session(session));
  const Lane::Scope scope(found->second->lane());
  state_->jobs.spawn(handle(found->second, command, pending));
}

Task<> Worker::host(std::string name, std::shared_ptr<HostedSession> session) {
  co_await session->live();
  state_->sessions.erase(name);
  session.reset();
  control_.post([this, name] { on_ended_(name); });
}

Task<LocalReply> Worker::open(std::shared_ptr<SessionParts> parts) {
  const auto pending = std::make_shared<Pending>();
  loop_.post([this, parts = std::move(parts), pending] {
    const std::string name = parts->asked.name;
    try {
      const auto session = std::make_shared<HostedSession>(*parts, config_);
      const Lane::Scope scope(session->lane());
      state_->sessions.emplace(name, session);
      state_->jobs.spawn(host(name, session));
      start(
          name, [](HostedSession& made) { return made.describe_fully(201); }, pending);
    } catch (const std::exception& error) {
      control_.post([this, name] { on_ended_(name); });
      answer(pending, LocalReply::error(400, "invalid", error.what()));
    }
  });
  return await_answer(pending);
}

Task<LocalReply> Worker::ask(std::string session, Command command) {
  const auto pending = std::make_shared<Pending>();
  loop_.post([this, session = std::move(session), command = std::move(command), pending] {
    start(session, command, pending);
  });
  return await_answer(pending);
}

Task<LocalReply> Worker::stream_events(std::string session, int socket) {
  return ask(std::move(session),
             [this, copy = std::make_shared<Fd>(duplicate(socket))](HostedSession& hosted) {
               state_->jobs.spawn(EventFeed::serve(hosted.add_feed(), std::move(*copy)));
               return handed_over();
             });
}

}  // namespace outgate
