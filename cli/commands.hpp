// The subcommands. Each gives its exit code, and throws an Error for a fault of its own.
#pragma once

#include "base/json.hpp"
#include "base/json_writer.hpp"
#include "cli/options.hpp"

namespace outgate {

inline constexpr int kInvalid = 2;

// Parses the words after the program's name, and runs the subcommand that they name.
int dispatch(std::vector<std::string> words);

struct RunOptions {
  SessionOptions session;
  std::vector<std::string> kept_sockets;
  std::vector<std::string> kept_variables;
  std::vector<std::string> published;
  std::optional<std::string> metrics;
  bool quiet = false;
  std::vector<std::string> command;
  bool is_container = false;  // The command is an engine's.
};
int run(const RunOptions& options);
int run_through_daemon(const RunOptions& options);

struct AttachOptions {
  SessionOptions session;
  std::optional<std::string> pid;
  std::optional<std::string> netns;
  std::optional<std::string> guest;
  bool is_pod = false;
  bool follows_policy = false;
  RuntimeFiles files;
  std::optional<std::string> metrics;
  bool quiet = false;
};
int attach(const AttachOptions& options);

struct ServeOptions {
  std::string control;
  UpstreamOptions upstream;
  CaOptions ca;
  std::optional<std::string> audit;
  std::optional<std::string> metrics;
  AuditOptions proofs;
  std::optional<std::string> threads;
  std::optional<std::string> user;
  std::optional<std::string> state;
  std::optional<std::string> max_memory;
  std::string drain = "10s";
  bool trusts_other_networks = false;
  bool quiet = false;
};
int serve(const ServeOptions& options);

struct SessionCommand {
  std::string verb;
  SessionOptions session;
  RuntimeFiles files;
  std::vector<std::string> labels;
  std::optional<std::string> ttl;
  std::optional<std::string> listen;
  std::vector<std::string> revoked;
  std::string rule;
  bool as_json = false;
  bool lists_all = false;
};
int session(const SessionCommand& command);

struct ApprovalCommand {
  std::string verb;
  std::optional<std::string> control;
  std::string id;
  std::string span = "once";
  std::optional<std::string> file;
  bool as_json = false;
};
int approval(const ApprovalCommand& command);

struct WatchOptions {
  std::optional<std::string> control;
  std::optional<std::string> session;
  std::optional<std::string> file;
};
int watch(const WatchOptions& options);

int hook(const std::optional<std::string>& control);

class ControlClient;
// `more` holds further members of the request.
Json create_session(const ControlClient& daemon, const SessionOptions& options, const JsonObject& more);

struct CheckOptions {
  PolicyOptions policy;
  std::optional<std::string> request;
  std::optional<std::string> as;
  std::optional<std::string> proxy;
  bool prints = false;
};
int check(const CheckOptions& options);

int init(const std::string& output);
// The commands that a policy would run and the secrets that it would read, as lines. It runs and reads none.
std::string describe_trust(const std::string& file);
int list_profiles();
int show_profile(const std::string& name);

struct AuditCommand {
  std::string verb;
  std::vector<std::string> files;
  std::vector<std::string> sessions;
  std::string format = "text";
  std::optional<std::string> head;
  std::optional<std::string> key;
  bool takes_all = false;
  bool shows_details = false;
  bool is_for_refused = false;
  PolicyOptions policy;

  std::optional<std::string> decision;
  std::vector<std::string> kinds;
  std::vector<std::string> hosts;
  size_t lines = 20;
  bool stops_at_end = false;
};
int audit(const AuditCommand& command);

int doctor();

}  // namespace outgate
