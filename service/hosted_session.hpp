#pragma once

#include <list>
#include <memory>

#include "base/json_writer.hpp"
#include "service/api_input.hpp"
#include "service/event_feed.hpp"
#include "service/keeper_lines.hpp"
#include "service/live_session.hpp"
#include "service/local_http.hpp"

namespace outgate {

struct SessionParts {
  PolicyPtr policy;
  std::optional<Vault> vault;
  std::string name;
  std::string labels = "{}";
  std::optional<Duration> ttl;
  std::shared_ptr<LogSink> log;
  std::optional<Authority> authority;
  Fd listening;
  std::string socket_path;  // If that is a Unix socket.
  std::shared_ptr<const PolicyInputs> inputs;
  std::string command, folder;
  std::string key_file;  // Of the daemon's --audit-key, which a sandbox must not see.
  bool may_ask = true;   // False if its sandbox was left the means to answer for itself.
};

// A session in its worker. Each command answers the API, or throws an Error before it has
// changed anything.
class HostedSession : NonMovable {
 public:
  HostedSession(SessionParts& parts, const RuntimeConfig& config);

  Session& session() { return session_; }
  const std::string& name() const { return session_.name(); }
  bool has_ended() const { return !live_; }
  // Serves until it is told to end or its time is up, and then ends.
  Task<> live();

  Task<LocalReply> describe_fully(int status);
  Task<LocalReply> describe();
  // A session of `run` or `attach` has its sandbox from its start, so that is no event of its own.
  Task<LocalReply> attach(FenceSockets sockets, bool is_event);
  void publish(Fd listening, Publication publication, OpenInside open_inside);
  enum class Change { replaces, adds };
  Task<LocalReply> update(UpdateRequest asked, Change change);
  const std::shared_ptr<const PolicyInputs>& inputs() const { return inputs_; }
  // Bytes by host, and the latest refusals.
  Task<LocalReply> describe_activity();
  Task<LocalReply> list_approvals();
  Task<LocalReply> answer(const std::string& id, const std::string& by, AnswerRequest given);
  // Without a value, it is revoked.
  Task<LocalReply> set_secret(std::string name, std::optional<SecretValue> value);
  void add_keeper(const std::string& credential, Fd end);
  Task<LocalReply> set_suspended(bool suspended);
  Task<LocalReply> end(Duration drain);
  std::shared_ptr<EventFeed> add_feed();

 private:
  Task<LocalReply> settle(JsonObject more = {});
  void listen(SessionParts& parts);
  std::string state(bool with_settings, const JsonObject& more = {}) const;

  Session session_;
  Authority authority_;
  std::shared_ptr<const PolicyInputs> inputs_;
  bool may_ask_;
  std::string labels_;
  std::string key_file_;
  std::string proxy_url_;
  bool has_password_ = false;
  bool is_attached_ = false;
  std::vector<uint16_t> captured_;  // The ports that its fence forwards.
  std::vector<std::shared_ptr<EventFeed>> feeds_;
  Event changed_;
  Deadline expiry_{changed_};
  std::optional<Duration> drain_;  // Set once it is to end.
  std::list<std::pair<Publication, OpenInside>> published_;
  std::optional<LiveSession> live_;
  std::optional<KeeperLines> keepers_;
};

}  // namespace outgate
