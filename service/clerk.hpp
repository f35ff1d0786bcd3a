// The few things that a worker cannot do for itself: write its log, have a lasting CA sign, and read the
// host's resolver settings. It asks, and waits for the answer. Clerk is the daemon's side, and ClerkLine the
// worker's.
#pragma once

#include "audit/log.hpp"
#include "certs/authority.hpp"
#include "net/job.hpp"
#include "service/channel.hpp"
#include "session/meter.hpp"

namespace outgate {

class Clerk : NonMovable {
 public:
  // `meter` may be null.
  Clerk(Fd end, Meter* meter) : channel_(std::move(end)), meter_(meter) {}

  // Until the worker has said that its session has ended, and then it is true; or has gone, or has sent
  // nonsense.
  Task<bool> serve();

  std::shared_ptr<Log> log;
  std::optional<Authority> authority;

 private:
  std::optional<Envelope> answer(const Envelope& question);
  bool count(std::string_view bytes);

  Channel channel_;
  Meter* meter_;
};

// If the daemon does not answer, the process exits: nothing may cross without its record.
class ClerkLine final : public Meter {
 public:
  explicit ClerkLine(Fd end) : channel_(std::move(end)), sender_(send_counts_each_turn()) {}

  std::shared_ptr<LogSink> log(std::string path);
  Authority authority(std::string_view pem);
  std::string host_servers();
  // The session's last record has been written.
  void say_ended();

  void count(const Crossing& crossing) override;
  void count(const Outcome& outcome) override;
  void count_sessions(int /*change*/) override {}  // The daemon knows, even of one that dies.
  void count_lost(uint64_t records) override;

  Envelope ask(Envelope question);

 private:
  void add_count(std::initializer_list<uint64_t> numbers);
  void send_counts();
  Task<> send_counts_each_turn();

  Channel channel_;
  std::string counts_;
  Event counted_;
  Job sender_;
};

}  // namespace outgate
