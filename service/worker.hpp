#pragma once

#include <map>
#include <thread>

#include "service/hosted_session.hpp"

namespace outgate {

// A thread with a loop of its own, and the sessions that live on it. The control thread calls these
// functions.
class Worker : NonMovable {
 public:
  using Command = std::function<Task<LocalReply>(HostedSession&)>;

  // Answers, and the news that a session has ended, are posted to `control`.
  Worker(const RuntimeConfig& config, Loop& control, std::function<void(const std::string&)> on_ended);
  // Its sessions must have ended.
  ~Worker();

  Task<LocalReply> open(std::shared_ptr<SessionParts> parts);
  Task<LocalReply> ask(std::string session, Command command);
  Task<LocalReply> stream_events(std::string session, int socket);

 private:
  struct State;
  struct Pending;
  using PendingPtr = std::shared_ptr<Pending>;

  Task<> serve();
  Task<LocalReply> await_answer(PendingPtr pending);
  void answer(const PendingPtr& pending, LocalReply reply);
  void start(const std::string& session, const Command& command, const PendingPtr& pending);
  Task<> handle(std::shared_ptr<HostedSession> session, Command command, PendingPtr pending);
  Task<> host(std::string name, std::shared_ptr<HostedSession> session);

  const RuntimeConfig& config_;
  Loop& control_;
  std::function<void(const std::string&)> on_ended_;
  Loop loop_{Loop::Thread::other};
  State* state_ = nullptr;  // Only its own thread uses it.
  std::thread thread_;
};

LocalReply no_such_session(std::string_view name);

}  // namespace outgate
