#pragma once

#include <filesystem>
#include <vector>

#include "base/file.hpp"
#include "service/health.hpp"

namespace outgate {

// What a daemon must know of a session to take it up. The rest, and every secret, stays in its worker.
struct SavedSession {
  std::string name;
  std::string labels;
  std::string last_state;  // As the worker last gave it, without its settings.
  std::string log;
  std::string socket;     // The path of its `listen`, if that is one.
  std::string ca_sha256;  // Of the daemon's lasting CA, if it uses that.
  uint64_t memory = 0;    // Its `limits.memory`.
  uint64_t network = 0;   // The cookie of its sandbox's namespace, once it has one.
  uint64_t namespace_inode = 0;
  uint64_t pid = 0;   // Of its sandbox; or
  std::string netns;  // the path of the namespace.
};

// The folder of `serve --state`. Each session has NAME.json there, and the socket NAME.door at which its
// worker waits.
class StateFolder {
 public:
  // Makes it if need be, and locks it. Throws an Error that names the cause.
  explicit StateFolder(std::filesystem::path path);

  // A file that cannot be read is reported to `health`, and left as it is.
  std::vector<SavedSession> read(Health& health) const;
  // Throws an Error.
  void save(const SavedSession& session) const;
  bool has(const std::string& name) const;
  void remove(const std::string& name) const;
  std::string door(const std::string& name) const;

 private:
  std::filesystem::path path_;
  Fd folder_;
};

}  // namespace outgate
