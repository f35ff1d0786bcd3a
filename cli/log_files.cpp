#include "cli/log_files.hpp"

#include "audit/lines.hpp"
#include "audit/reader.hpp"
#include "base/encoding.hpp"
#include "service/logs.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

// A folder may also hold a key, a report or a policy.
bool is_log(const fs::directory_entry& entry) {
  if (std::error_code error; !entry.is_regular_file(error) || entry.file_size(error) == 0) return false;
  return contains(entry.path().filename().string(), ".jsonl") ||
         (access(entry.path().c_str(), R_OK) == 0 &&
          Record::parse(Lines(entry.path()).next_or_rest().value_or("")).type != Record::Type::damaged);
}

std::vector<std::string> logs_in(const fs::path& folder) {
  std::vector<std::string> files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (is_log(entry)) files.push_back(entry.path());
  }
  if (error && error != std::errc::no_such_file_or_directory)
    fail("cannot read {}: {}", printable(folder.string()), error.message());
  if (files.empty())
    fail("there is no audit log in {}; name one, or start a session first", printable(folder.string()));
  std::ranges::sort(files);
  return files;
}

}  // namespace

std::vector<std::string> find_logs(const AuditCommand& command) {
  std::vector<std::string> files;
  std::error_code error;
  for (const std::string& given : command.files)
    std::ranges::move(given != "-" && fs::is_directory(given, error) ? logs_in(given) : std::vector{given},
                      std::back_inserter(files));
  if (!files.empty()) return files;
  if (state_folder().empty()) fail("there is no default folder; set HOME or XDG_STATE_HOME, or name a log");
  files = logs_in(state_folder());
  if (command.takes_all || (command.verb == "list" && command.sessions.empty())) return files;
  // Each session has a file of its name there, and rotation adds to that name.
  std::vector<std::string> names;
  names.reserve(command.sessions.size());
  for (const std::string& session : command.sessions) names.push_back(state_folder() / session);
  if (names.empty()) {
    const std::string newest = std::ranges::max(
        files, {}, [&](const std::string& file) { return fs::last_write_time(file, error); });
    names = {newest.substr(0, newest.rfind(".jsonl"))};
  }
  std::vector<std::string> named;
  std::ranges::copy_if(files, std::back_inserter(named), [&](const std::string& file) {
    return is_one_of(file.substr(0, file.rfind(".jsonl")), names);
  });
  return named.size() >= names.size() ? named : files;
}

}  // namespace outgate
