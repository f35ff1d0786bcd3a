// How sessions outlive a daemon: it saves what it knows of each, and the next one calls at each worker's
// door.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/crypto.hpp"
#include "base/error.hpp"
#include "service/daemon.hpp"

namespace outgate {

// The door comes last. Until it has one, the worker dies with the daemon, so none is left that no daemon
// knows of.
Task<> Daemon::make_lasting(EntryPtr entry) {
  entry->door = std::make_unique<UnixListener>(settings_.state->door(entry->name));
  entry->folder = settings_.state;
  entry->folder->save(*entry);
  Envelope command{"outlive"};
  command.fds.push_back(entry->door->take());
  command.fds.emplace_back(open(settings_.state->door(entry->name).c_str(), O_PATH | O_CLOEXEC));
  if (!command.fds.back()) fail_errno("cannot open the session's socket in the state folder");
  const LocalReply reply = co_await ask(entry, std::move(command));
  if (reply.status != 200 && reply.status != 404) fail("the session's process does not answer");
}

void Daemon::take_up_sessions() {
  const size_t faults = health_.count();
  for (const SavedSession& saved : settings_.state->read(health_)) {
    try {
      take_up(saved);
    } catch (const Error& error) {
      health_.report(fmt::format("the session `{}`", saved.name),
                     fmt::format("cannot be taken up: {}", error.what()));
    }
  }
  has_strays_ = health_.count() > faults;
}

// So that this daemon learns if the log is failing.
Task<> Daemon::follow_log(EntryPtr entry) {
  try {
    co_await logs_.open(entry->name, entry->log);
  } catch (const Error& error) {
    write_all(STDERR_FILENO, fmt::format("outgate: {}\n", error.what()));
  }
  co_await keep(entry);
}

void Daemon::take_up(const SavedSession& saved) {
  // If nothing listens, the worker has died. Its channels then close at once, and it ends as any that dies.
  Fd door = connect_unix(settings_.state->door(saved.name));
  if (!door && errno != ECONNREFUSED) fail_errno("cannot reach its process");
  const bool is_alive = static_cast<bool>(door);
  std::optional<Authority> authority;
  if (is_alive && !saved.ca_sha256.empty()) {
    if (settings_.ca) authority = Authority::from_pem(settings_.ca->first, settings_.ca->second, wall_now());
    if (!authority || sha256_hex(authority->pem()) != saved.ca_sha256)
      fail("it needs the --ca-cert and --ca-key that it was created under");
  }
  const auto call = [&door](std::vector<Fd> channels) {
    Channel(std::move(door)).send({"resume", "", std::move(channels)});
  };
  const auto entry = std::make_shared<Entry>(*this, saved, call);
  entry->folder = settings_.state;
  entry->worker.clerk().authority = std::move(authority);
  entry->is_attached = saved.network != 0;
  sessions_.emplace(entry->name, entry);
  keepers_.spawn(follow_log(entry));
  if (!entry->is_attached || !is_alive) return;

  std::optional<Target> target;
  try {
    target = saved.pid != 0 ? Target::of_process(saved.pid) : Target::of_path(saved.netns);
  } catch (const Error&) {
    // The sandbox went while no daemon was watching.
  }
  const bool is_there = target && inode_of(*target) == saved.namespace_inode;
  entry->watcher.emplace(is_there ? watch(*entry, std::move(*target)) : end(*entry, {}));
}

uint64_t Daemon::inode_of(const Target& target) {
  struct stat status {};
  return fstat(target.network().get(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace outgate
