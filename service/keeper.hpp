// A keeper is a process that holds what one credential's secret is got from: a file or command that is read
// again, a login's refresh token, a client secret or a private key. Its session's worker asks it for values.
//
// For a request to a token endpoint, the worker records the lookup and dials, and lends the bare connection.
// TLS starts in the keeper, so the worker sees neither the request nor a new refresh token.
//
//   worker: use | renew CLIENT_SECRET
//   keeper: connect METHOD URL    worker: socket | refused DETAIL    keeper, after a socket: outcome JSON
//   keeper: value JSON | failed CAUSE | rejected CAUSE
#pragma once

#include <list>

#include "net/tls.hpp"
#include "policy/policy.hpp"
#include "sandbox/helper.hpp"
#include "service/channel.hpp"
#include "session/vault.hpp"

namespace outgate {

inline bool needs_keeper(const CredentialSpec& spec) { return spec.refresh || spec.renewal; }

// The process that runs `approvals.notify` is connected as a keeper of this name, which no credential can
// have.
inline constexpr std::string_view kNotifier = "(notify)";

class Keepers : NonMovable {
 public:
  // With `outlives`, it goes on in the background for as long as its session does.
  enum class Life { with_supervisor, outlives };

  // Starts one at that end of a channel. Call it before any thread or loop exists. Throws an Error.
  void start(const CredentialSpec& spec, const Secrets& secrets, Fd end,
             const std::shared_ptr<TrustStore>& roots, Life life);

  // The same for that one. It runs the command once for each line that the worker sends.
  void start_notifier(const std::vector<std::string>& command, Fd end, Life life);

  bool prints_failures = false;  // For a session whose worker cannot give notices.

 private:
  std::list<Helper> helpers_;
};

}  // namespace outgate
