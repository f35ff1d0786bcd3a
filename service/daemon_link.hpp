#pragma once

#include "net/job.hpp"
#include "service/channel.hpp"

namespace outgate {

// A worker's two channels to its supervisor. When they close, the process exits and the sandbox has no
// network; unless it has been given a door, at which the next daemon will call with new channels.
class DaemonLink : NonMovable {
 public:
  struct Command {
    Envelope envelope;
    std::shared_ptr<Channel> from;  // The answer goes there, and not to a later daemon.
  };

  DaemonLink(Fd commands, Fd clerk) { connect(std::move(commands), std::move(clerk)); }

  // `door` is a listening Unix socket, and `door_file` an O_PATH descriptor of its name.
  void outlive_daemon(Fd door, Fd door_file = {});
  // Ends when there is no daemon, and that name has been removed, so that none can call.
  Task<> until_abandoned();
  Task<Command> next_command();
  // Blocks for the clerk's answer. If the daemon has just gone, it also waits a few seconds for the next.
  std::optional<Envelope> ask(const Envelope& question);
  // The same, but it throws an Error unless the clerk has done as it was asked.
  Envelope demand(const Envelope& question);
  void tell(Envelope news) const { clerk_->send(std::move(news)); }

  bool can_tell_at_once() const { return clerk_->has_room(); }
  bool is_away() const { return left_.has_value(); }
  // When the daemon goes, or the next one calls.
  Event& changed() { return changed_; }

 private:
  void connect(Fd commands, Fd clerk);
  void note_absence();
  void answer_door(Duration timeout);
  Task<> watch_door();

  std::shared_ptr<Channel> commands_;
  std::optional<Channel> clerk_;
  std::optional<Inbox> door_;
  Fd door_file_;
  std::optional<Instant> left_;
  Event changed_;
  std::optional<Job> doorman_;
};

}  // namespace outgate
