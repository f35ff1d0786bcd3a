#pragma once

#include "certs/authority.hpp"
#include "service/daemon_link.hpp"
#include "session/meter.hpp"

namespace outgate {

// A worker's CA and meter, which its supervisor's Clerk keeps for it.
class ClerkLine final : public Meter {
 public:
  explicit ClerkLine(DaemonLink& link);

  Authority authority(std::string_view pem);
  // Counts are otherwise sent at the end of the loop's turn.
  void send_counts();

  void count(const Crossing& crossing) override;
  void count(const Outcome& outcome) override;
  void count_sessions(int /*change*/) override {}  // The daemon knows, even of one that dies.
  void count_lost(uint64_t records) override;

 private:
  void add_count(std::initializer_list<uint64_t> numbers);
  Task<> send_counts_each_turn();

  DaemonLink& link_;
  std::string counts_;
  Event counted_;
  Job sender_;
};

}  // namespace outgate
