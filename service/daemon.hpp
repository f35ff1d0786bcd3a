#pragma once

#include <deque>

#include "sandbox/fencer.hpp"
#include "service/logs.hpp"
#include "service/worker.hpp"

namespace outgate {

// The set of sessions behind the control API. It lives on the control thread, which carries no traffic.
class Daemon : NonMovable {
 public:
  struct Settings {
    size_t threads = 1;
    std::shared_ptr<Log> log;  // Of sessions that name none. If null, each has a file of its own.
    std::optional<std::pair<Authority::Pem, Authority::Pem>> ca;
    bool trusts_other_networks = false;
  };

  Daemon(const RuntimeConfig& config, Settings settings, Fencer& fencer, Logs& logs);

  // Serves the API for as long as the task runs.
  Task<> serve(Fd listening);
  // Ends every session, after that long at most for what is under way.
  Task<> stop(Duration drain);

 private:
  struct Entry {
    size_t worker;
    bool is_attached = false;
    uint64_t network = 0;
  };

  std::string objection(int socket) const;
  Task<LocalReply> answer(LocalRequest request);
  Task<LocalReply> route(LocalRequest& request);
  Task<LocalReply> route_session(const std::string& name, const std::string& call, LocalRequest& request);
  Task<LocalReply> create(CreateRequest asked);
  Task<LocalReply> list();
  Task<LocalReply> attach(std::string name, AttachRequest asked);
  void forget(const std::string& name);

  Settings settings_;
  Fencer& fencer_;
  Logs& logs_;
  uint64_t own_network_ = 0;
  std::map<std::string, std::shared_ptr<Entry>> sessions_;
  std::vector<size_t> load_;
  Event shrunk_;
  std::deque<Worker> workers_;
};

}  // namespace outgate
