// The control API, as the command line uses it.
#pragma once

#include "base/json.hpp"
#include "cli/options.hpp"
#include "net/task.hpp"
#include "service/keeper.hpp"
#include "session/vault.hpp"

namespace outgate {

class ControlClient {
 public:
  // Without a path: $OUTGATE_CONTROL, or the usual one.
  explicit ControlClient(const std::optional<std::string>& path);

  // Every socket at which the user may have sessions, unless one is named in either of those ways.
  static std::vector<ControlClient> find_all(const std::optional<std::string>& path);
  // The one of those that has the session. It must not be called in a loop.
  static ControlClient find(const std::optional<std::string>& path, const std::string& session);
  // The items under `key` in each one's answer to a GET. One that was not named and does not answer is passed
  // over, with a line on stderr.
  static std::vector<std::pair<ControlClient, Json>> gather(const std::optional<std::string>& path,
                                                            const std::string& route, std::string_view key);

  const std::string& path() const { return path_; }

  // Each throws an Error with the daemon's own message if that refuses. The first must not be called in a
  // loop.
  Json call(std::string_view method, const std::string& route, std::string body = "") const;
  Task<Json> ask(std::string method, std::string route, std::string body) const;
  // Shows each of a session's records until it ends. `on_open` is called once none can be missed.
  Task<> follow(std::string session, std::function<void()> on_open,
                std::function<void(std::string_view)> on_record) const;

  // Starts a keeper for each credential of the session that needs one. Call it while there is no loop.
  void start_keepers(const std::string& session, const Policy& policy, const Secrets& secrets,
                     Keepers& keepers, Keepers::Life life,
                     const std::vector<std::string>& revoked = {}) const;

 private:
  Task<> exchange(std::string method, std::string route, std::string body,
                  std::function<void(std::string_view)> take) const;

  Fd connect() const;

  std::string path_;
  bool is_found_ = false;  // In a folder of control sockets.
};

std::string session_route(const std::string& name, std::string_view rest = "");

// The members `resolved` and `secrets`.
JsonObject policy_order(const LoadedPolicy& loaded, const Secrets& secrets);
JsonObject create_request(const SessionOptions& options, const LoadedPolicy& loaded, const Secrets& secrets);
// A reply's `env`, as `NAME=VALUE`.
std::vector<std::string> variables_in(const Json& reply);

}  // namespace outgate
