#pragma once

#include <map>

#include "net/unix_socket.hpp"
#include "sandbox/fencer.hpp"
#include "service/api_input.hpp"
#include "service/logs.hpp"
#include "service/worker.hpp"

namespace outgate {

// The set of sessions behind the control API. Each is a process of its own, so this one carries no traffic.
class Daemon : NonMovable {
 public:
  struct Settings {
    std::shared_ptr<Log> log;  // Of sessions that name none. If null, each has a file of its own.
    std::optional<std::pair<Authority::Pem, Authority::Pem>> ca;
    Meter* meter = nullptr;
    bool trusts_other_networks = false;
  };

  Daemon(Settings settings, const ForkingHelper& spawner, Fencer& fencer, Logs& logs)
      : settings_(std::move(settings)), spawner_(spawner), fencer_(fencer), logs_(logs) {}

  // Serves the API for as long as the task runs.
  Task<> serve(Fd listening);
  // Ends every session, after that long at most for what is under way.
  Task<> stop(Duration drain);

 private:
  struct Entry {
    Entry(const ForkingHelper& spawner, Meter* meter) : worker(spawner, meter) {}

    Worker worker;
    std::string name;
    std::string labels;
    std::string last_state;  // As the worker last gave it.
    std::unique_ptr<UnixListener> socket_file;
    bool is_attached = false;
    uint64_t network = 0;
    std::optional<Job> watcher;
  };
  using EntryPtr = std::shared_ptr<Entry>;

  std::string objection(int socket) const;
  Task<LocalReply> answer(LocalRequest request);
  Task<LocalReply> route(LocalRequest& request);
  Task<LocalReply> route_session(const EntryPtr& entry, const std::string& call, LocalRequest& request);
  Task<LocalReply> create(CreateRequest asked);
  Envelope open_what_it_needs(CreateRequest& asked, Entry& entry);
  Task<LocalReply> list();
  Task<LocalReply> attach(EntryPtr entry, AttachRequest asked);
  Task<LocalReply> remove(EntryPtr entry);
  Task<> keep(EntryPtr entry);

  static Task<LocalReply> ask(EntryPtr entry, Envelope command, Duration timeout = Worker::kAnswerTime);
  static Task<LocalReply> stream_events(EntryPtr entry, int socket);
  static Task<> note_state(EntryPtr entry, std::string& state);
  static Task<> end(Entry& entry, Duration drain);
  static Task<> watch(Entry& entry, Target target);

  Settings settings_;
  const ForkingHelper& spawner_;
  Fencer& fencer_;
  Logs& logs_;
  uint64_t own_network_ = 0;
  std::map<std::string, EntryPtr> sessions_;
  Event shrunk_;
  JobSet keepers_;
};

}  // namespace outgate
