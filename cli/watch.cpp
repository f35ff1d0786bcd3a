// `outgate watch`: asks the servers, and does what the keys say.
#include <poll.h>
#include <unistd.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/control_client.hpp"
#include "cli/new_rules.hpp"
#include "cli/terminal.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;

constexpr Duration kAskEvery = 300ms;
constexpr Duration kKeysEvery = 40ms;
constexpr Duration kPatience = 5s;
constexpr size_t kMaxWithActivity = 32;  // Sessions of one server.

class Watcher : NonMovable {
 public:
  explicit Watcher(const WatchOptions& options) : options_(options) {}

  Task<> run() {
    for (Instant next_round; take_keys();) {
      if (steady_now() >= next_round) {
        ask_servers();
        next_round = steady_now() + kAskEvery;
        has_news_ = true;
      }
      if (std::exchange(has_news_, false)) show();
      co_await sleep_for(kKeysEvery);
    }
  }

 private:
  struct Server {
    ControlClient client;
    Board::Facts facts;
    bool is_busy = false;
  };
  using ServerPtr = std::shared_ptr<Server>;

  void ask_servers() {
    std::map<std::string, ServerPtr> now;
    for (const ControlClient& client : ControlClient::find_all(options_.control)) {
      const auto known = servers_.find(client.path());
      const ServerPtr server = now[client.path()] =
          known != servers_.end() ? known->second : std::make_shared<Server>(Server{client});
      if (!std::exchange(server->is_busy, true)) jobs_.spawn(refresh(server));
    }
    servers_ = std::move(now);
  }

  Task<Board::Facts> read_facts(const ControlClient& client) const {
    Board::Facts facts;
    const auto is_wanted = [this](const Json& name) {
      return !options_.session || name.view() == options_.session;
    };
    const Json sessions = co_await client.ask("GET", "/v1/sessions", "");
    const Json held = co_await client.ask("GET", "/v1/approvals", "");
    for (const Json& one : held["approvals"].items()) {
      if (is_wanted(one["session"])) facts.held.push_back({client.path(), one["session"].text(), one, true});
    }
    for (const Json& one : sessions["sessions"].items()) {
      if (!is_wanted(one["name"])) continue;
      const std::string name = one["name"].text();
      facts.sessions.push_back({client.path(), name, one});
      if (facts.sessions.size() > kMaxWithActivity) continue;
      Json activity;
      try {
        activity = co_await client.ask("GET", session_route(name, "/activity"), "");
      } catch (const Error&) {  // It has just ended.
        continue;
      }
      for (const Json& host : activity["hosts"].items()) facts.hosts.push_back({client.path(), name, host});
      for (const Json& refusal : activity["refusals"].items())
        facts.refusals.insert(facts.refusals.begin(), {client.path(), name, refusal});
    }
    co_return facts;
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): a task outlives its caller's arguments.
  Task<> refresh(ServerPtr server) {
    std::optional<Board::Facts> facts;
    try {
      facts = co_await with_timeout(kPatience, read_facts(server->client));
      if (!facts)
        board_.message = "The session at " + server->client.path() + " does not answer; it may be stopped.";
    } catch (const Error& error) {
      if (servers_.size() == 1 && server->facts.sessions.empty()) board_.message = error.what();
    }
    server->facts = facts.value_or(Board::Facts());
    server->is_busy = false;
    has_news_ = true;
  }

  void show() {
    Board::Facts all;
    for (const auto& [path, server] : servers_) {
      for (const auto part :
           {&Board::Facts::sessions, &Board::Facts::held, &Board::Facts::refusals, &Board::Facts::hosts})
        std::ranges::copy(server->facts.*part, std::back_inserter(all.*part));
    }
    std::ranges::stable_sort(all.hosts, std::greater(),
                             [](const Sighted& host) { return host.json["sent"].count(); });
    if (std::exchange(was_idle_, all.held.empty()) && !was_idle_) Terminal::ring();
    board_.update(std::move(all), steady_now());
    terminal_.show(board_.draw(Terminal::width(), Terminal::height()));
  }

  // False to quit. A paste, or a terminal's reply to an escape, comes as several keys at once and answers
  // nothing.
  bool take_keys() {
    const std::vector<int> keys = Terminal::keys();
    for (const int key : keys) {
      has_news_ = true;
      board_.note_key(steady_now());
      if (key == Terminal::kUp || key == 'k') board_.move(-1);
      if (key == Terminal::kDown || key == 'j') board_.move(1);
      if (key == ' ') ++board_.scrolled;
      if (key == 'b') board_.scrolled = 0;
    }
    const int key = keys.size() == 1 ? keys.front() : Terminal::kOther;
    if (const Sighted* item = board_.shown();
        item != nullptr && key > 0 && contains("yswnN", std::string(1, static_cast<char>(key))))
      jobs_.spawn(act(*item, static_cast<char>(key)));
    pollfd input{.fd = STDIN_FILENO};
    return key != 'q' && poll(&input, 1, 0) == 0;
  }

  std::string file_for(const Sighted& item) const {
    const Sighted* session = board_.session_of(item);
    std::string file = options_.file.value_or(session != nullptr ? session->json["policy_file"].text() : "");
    if (file.empty()) fail("This session has no policy file; start `watch` with --save FILE.");
    return file;
  }

  Task<> act(Sighted item, char key) {
    const std::string rule = item.json["rule"].text();
    if (!item.is_held && (rule.empty() || (key != 's' && key != 'w'))) co_return;
    const bool allows = key != 'n' && key != 'N', is_once = key == 'y' || key == 'n';
    try {
      std::optional<RuleSaver> saver;
      if (key == 'w') saver.emplace(file_for(item), rule);
      std::string said = !allows ? "Refused" : item.is_held ? "Allowed" : "Allowed " + rule;
      said += is_once ? " once" : " for the session";
      if (saver) said += ", and saved in " + file_for(item);
      if (saver && item.is_held && item.json["held_by"].view() != "unlisted: ask")
        said += ", where an ask rule still wins";
      const std::string route = item.is_held ? "/v1/approvals/" + percent_encode(item.json["id"].view())
                                             : session_route(item.session, "/rules");
      const std::string order = item.is_held ? JsonObject()
                                                   .text("verdict", allows ? "allow" : "deny")
                                                   .text("for", is_once ? "once" : "session")
                                                   .done()
                                             : rule_order("allow", rule);
      const ControlClient client = servers_.at(item.server)->client;
      board_.note_answered(steady_now());
      co_await client.ask("POST", route, order);
      if (saver) saver->save();
      board_.message = said + '.';
    } catch (const std::exception& error) {
      board_.note_failed();
      board_.message = error.what();
    }
    has_news_ = true;
  }

  const WatchOptions& options_;
  Terminal terminal_;
  Board board_;
  std::map<std::string, ServerPtr> servers_;
  bool has_news_ = true;
  bool was_idle_ = true;
  JobSet jobs_;
};

}  // namespace

int watch(const WatchOptions& options) {
  if (options.session) about("--session", [&] { check_session_name(*options.session); });
  Loop loop;
  Watcher watcher(options);
  loop.run(watcher.run());
  return 0;
}

}  // namespace outgate
