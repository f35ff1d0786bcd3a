#pragma once

#include <memory>

#include "net/unix_socket.hpp"
#include "sandbox/target.hpp"
#include "service/api_input.hpp"
#include "service/event_feed.hpp"
#include "service/live_session.hpp"
#include "service/local_http.hpp"

namespace outgate {

// What the control thread has made ready for a new session.
struct SessionParts {
  CreateRequest asked;
  std::shared_ptr<Log> log;
  Fd listening;
  std::unique_ptr<UnixListener> socket_file;
};

struct Attachment {
  Target target;
  FenceSockets sockets;
};

// A session of the daemon. All of it runs on its worker, in a lane of its own. Each command answers the API,
// or throws an Error before it has changed anything.
class HostedSession : NonMovable {
 public:
  HostedSession(SessionParts& parts, const RuntimeConfig& config);

  Lane& lane() { return *lane_; }
  bool has_ended() const { return !live_; }
  // Serves until it is told to end, its sandbox has gone or its time is up, and then ends.
  Task<> live();

  Task<LocalReply> describe_fully(int status);
  Task<LocalReply> describe();
  Task<LocalReply> attach(std::shared_ptr<Attachment> attachment);
  Task<LocalReply> update(UpdateRequest asked);
  // Without a value, it is revoked.
  Task<LocalReply> set_secret(std::string name, std::optional<SecretValue> value);
  Task<LocalReply> set_suspended(bool suspended);
  Task<LocalReply> end(Duration drain);
  std::shared_ptr<EventFeed> add_feed();

 private:
  Task<LocalReply> settle();
  Task<> watch(std::shared_ptr<Attachment> attachment);
  void listen(SessionParts& parts);
  std::string state(bool with_settings) const;

  Lane::Lease lane_;
  Session session_;
  Authority authority_;
  std::string labels_;
  std::string proxy_url_;
  std::unique_ptr<UnixListener> socket_file_;
  std::vector<std::shared_ptr<EventFeed>> feeds_;
  Event changed_;
  Deadline expiry_{changed_};
  std::optional<Duration> drain_;  // Set once it is to end.
  std::optional<LiveSession> live_;
  std::optional<Job> watcher_;
};

}  // namespace outgate
