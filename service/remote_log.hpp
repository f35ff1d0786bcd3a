#pragma once

#include <deque>

#include "audit/log.hpp"
#include "service/daemon_link.hpp"

namespace outgate {

// A worker's log, which another process writes. The clerk gives it a channel to that one, and a new channel
// if that one dies. While it has none, records are late: their crossings are refused, and they follow later.
class RemoteLog final : public LogSink {
 public:
  RemoteLog(DaemonLink& link, std::string path)
      : link_(link), path_(std::move(path)), sender_(send_on_return()) {}

  const std::string& path() const override { return path_; }
  int append(std::string_view batch, std::string* written, bool* is_late) override;
  bool has_writer() override { return send_backlog() != ENOTCONN && send("ping", "", false); }
  // Gives errno, or zero.
  int send_backlog();

 private:
  std::optional<Envelope> send(const std::string& verb, std::string_view batch, bool is_repeated);
  Task<> send_on_return();

  DaemonLink& link_;
  std::string path_;
  std::optional<Channel> line_;
  std::deque<std::string> backlog_;
  size_t backlog_size_ = 0;
  Job sender_;
};

// The other side of that channel. It ends when the channel closes.
Task<> write_for_worker(Fd line, std::shared_ptr<Log> log);

}  // namespace outgate
