#include "service/logs.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"

namespace outgate {

namespace fs = std::filesystem;

fs::path state_folder() {
  if (const fs::path state = environment_value("XDG_STATE_HOME"); state.is_absolute())
    return state / "outgate";
  if (const fs::path home = environment_value("HOME"); home.is_absolute())
    return home / ".local/state/outgate";
  return {};
}

std::string default_log_path(const std::string& session) {
  const fs::path folder = state_folder();
  if (folder.empty())
    fail("there is no place for the audit log; set HOME or XDG_STATE_HOME, or use --audit FILE");
  std::error_code error;
  if (fs::create_directories(folder, error)) chmod(folder.c_str(), 0700);
  if (error) fail("cannot create {}: {}; use --audit FILE", folder.string(), error.message());
  return folder / (session + ".jsonl");
}

std::shared_ptr<Log> Logs::open(const std::string& path, Duration timeout) {
  std::error_code error;
  const std::string whole = path == "-" ? path : fs::absolute(path, error).lexically_normal().string();
  std::erase_if(open_, [](const std::weak_ptr<Log>& log) { return log.expired(); });
  for (const std::weak_ptr<Log>& weak : open_) {
    if (std::shared_ptr<Log> log = weak.lock(); log && log->path() == whole) return log;
  }
  const std::string part = "the audit log " + whole;
  std::shared_ptr<Log> log(new Log(whole, timeout), [health = health_, part](Log* closed) {
    if (health != nullptr) health->forget(part);
    delete closed;
  });
  if (health_ != nullptr) {
    log->on_fault = [health = health_, part](int error) {
      health->report(part, error == 0 ? "" : "cannot be written: " + describe_errno(error));
    };
  }
  open_.push_back(log);
  return log;
}

void Logs::reopen() {
  for (const std::weak_ptr<Log>& weak : open_) {
    try {
      if (const std::shared_ptr<Log> log = weak.lock()) log->reopen();
    } catch (const Error& error) {
      write_all(STDERR_FILENO, fmt::format("outgate: {}; the old file stays in use\n", error.what()));
    }
  }
}

}  // namespace outgate
