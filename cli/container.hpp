#pragma once

#include "cli/engine.hpp"
#include "cli/own_session.hpp"
#include "sandbox/fencer.hpp"
#include "sandbox/launch.hpp"

namespace outgate {

// A container that is made with no network, and fenced before its first instruction. A helper removes what is
// left of it, also if Outgate is killed.
class Container : NonMovable {
 public:
  // Call it before any thread exists, or any secret is read. Throws an Error.
  explicit Container(const Words& command);
  ~Container();

  // Creates it and raises its fence. `plan` comes with what a sandbox must not reach, and leaves with the
  // engine's command that starts it. Call it before any thread or loop exists. Throws an Error.
  FenceSockets prepare(LaunchPlan& plan, const Policy& policy, const OwnSession& session,
                       const std::vector<HostsEntry>& hosts, const std::string& host_roots);

 private:
  std::string name() const { return folder_.path().filename(); }
  Words give_files_and_variables(MountPlan& plan, const Policy& policy, const OwnSession& session,
                                 const std::vector<HostsEntry>& hosts, const std::string& host_roots);
  Json create(Words options, const MountPlan& plan, const Vault& vault) const;
  Target make_network(const Json& container) const;
  void tidy_when_told(const MessagePipe& pipe) const;

  Engine engine_;
  MountFolder folder_;
  Fencer fencer_;
  Helper tidier_;
};

}  // namespace outgate
