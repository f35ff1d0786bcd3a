#pragma once

#include <map>

#include "net/tls.hpp"
#include "net/unix_socket.hpp"
#include "sandbox/fencer.hpp"
#include "service/api_input.hpp"
#include "service/log_writer.hpp"

namespace outgate {

// The set of sessions behind the control API. Each is a process of its own, so this one carries no traffic.
class Daemon : NonMovable {
 public:
  struct Settings {
    std::string log;                   // Of sessions that name none. If empty, each has a file of its own.
    uint64_t max_memory = UINT64_MAX;  // For the sum of the sessions' `limits.memory`.
    std::optional<std::pair<Authority::Pem, Authority::Pem>> ca;
    Meter* meter = nullptr;
    const StateFolder* state = nullptr;  // If sessions are to outlive the daemon.
    bool trusts_other_networks = false;
    std::shared_ptr<TrustStore> roots;
    AuditOptions audit;
  };

  Daemon(Settings settings, const ForkingHelper& spawner, Fencer& fencer, Health& health)
      : settings_(std::move(settings)),
        spawner_(spawner),
        fencer_(fencer),
        health_(health),
        logs_(spawner, settings_.state, health, settings_.audit) {}

  // Throws an Error if the daemon's own log cannot be opened.
  Task<> open_log();
  // Takes up the sessions in the state folder. One that cannot be is reported, and left running.
  void take_up_sessions();
  // After rotation.
  Task<> reopen_logs();
  // Serves the API for as long as the task runs.
  Task<> serve(Fd listening);
  // Ends every session, after that long at most for what is under way.
  Task<> stop(Duration drain);

 private:
  struct Entry : SavedSession {
    Entry(Daemon& owner, SavedSession saved, const Worker::HandOver& hand_over);
    ~Entry() { reserve(0); }
    void reserve(uint64_t size) { daemon.reserved_ += size - std::exchange(memory, size); }

    Daemon& daemon;
    Worker worker;
    const StateFolder* folder = nullptr;  // Once it is saved there.
    std::unique_ptr<UnixListener> socket_file;
    std::unique_ptr<UnixListener> door;
    bool is_attached = false;
    std::optional<Job> watcher;
  };
  using EntryPtr = std::shared_ptr<Entry>;

  std::string objection(int socket) const;
  Task<LocalReply> route(LocalRequest& request);
  Task<LocalReply> route_session(const EntryPtr& entry, const std::string& call, LocalRequest& request);
  Task<LocalReply> create(CreateRequest asked);
  Envelope open_what_it_needs(CreateRequest& asked, Entry& entry);
  Task<Envelope> give_log(Entry& entry);
  Task<Envelope> give_memory(Entry& entry, const Envelope& question) const;
  Task<> close_log(Entry& entry);
  Task<> make_lasting(EntryPtr entry);
  void take_up(const SavedSession& saved);
  Task<> follow_log(EntryPtr entry);
  Task<LocalReply> list();
  Task<LocalReply> attach(EntryPtr entry, AttachRequest asked);
  Task<LocalReply> remove(EntryPtr entry);
  Task<> keep(EntryPtr entry);
  Task<> until_removed(EntryPtr entry);

  static Task<LocalReply> ask(EntryPtr entry, Envelope command, Duration timeout = Worker::kAnswerTime);
  static Task<> note_state(EntryPtr entry, std::string& state);
  static void note_reply(Entry& entry, const LocalReply& reply);
  static Task<> end(Entry& entry, Duration drain);
  static uint64_t inode_of(const Target& target);
  static Task<> watch(Entry& entry, Target target);

  Settings settings_;
  const ForkingHelper& spawner_;
  Fencer& fencer_;
  Health& health_;
  LogWriter logs_;
  uint64_t reserved_ = 0;
  uint64_t own_network_ = 0;
  bool has_strays_ = false;  // Sessions that were not taken up, whose sandboxes it cannot recognise.
  std::map<std::string, EntryPtr> sessions_;
  Event shrunk_;
  JobSet keepers_;
};

}  // namespace outgate
