#pragma once

#include <map>

#include "net/job.hpp"
#include "service/clerk.hpp"
#include "service/local_http.hpp"

namespace outgate {

// A supervisor's hold on the process of one session, or on the one that writes logs. Those read what a
// sandbox sends, so nothing here trusts them or waits for them without a limit.
class Worker : NonMovable {
 public:
  static constexpr Duration kAnswerTime = std::chrono::minutes(1);

  // `hand_over` gets the far ends of its two channels to the process. Throws an Error.
  using HandOver = std::function<void(std::vector<Fd>)>;
  Worker(const HandOver& hand_over, Meter* meter);
  // Kills the process, unless its session has ended in good order.
  ~Worker();

  Clerk& clerk() { return *clerk_; }
  // Nothing if it has gone or does not answer in time.
  Task<std::optional<LocalReply>> ask(Envelope command, Duration timeout = kAnswerTime);

  bool is_gone() const { return is_gone_; }
  Task<bool> until_gone();  // It is always true.
  // Why it has gone, if its session has not ended in good order.
  std::string_view cause() const { return cause_; }
  void kill(std::string_view cause);
  // From now on it counts as gone, but is left running.
  void let_go() { is_gone_ = true; }
  // Once it has gone: closes its channels, and drops its CA.
  void release();

 private:
  bool note_answer(const Envelope& answer);
  Task<> read_answers();
  Task<> serve_clerk();

  std::optional<Channel> commands_;
  std::optional<Clerk> clerk_;
  Fd process_;
  uint64_t last_id_ = 0;
  size_t unanswered_ = 0;
  std::map<uint64_t, std::optional<LocalReply>*> awaited_;
  bool is_gone_ = false;
  std::string_view cause_;
  Event changed_;
  std::optional<JobSet> jobs_;
};

}  // namespace outgate
