#include "cli/control_sockets.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "service/logs.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxSockets = 4096;

// A socket's name is `PID-NAMESPACE.sock`.
uint64_t maker_of(const fs::path& path) {
  return parse_unsigned(cut(path.filename().native(), "-").before).value_or(0);
}

// A `run` can remove no file by the time it ends, so its socket is left for the next command to clear away.
bool remove_if_stale(const fs::path& path) {
  const uint64_t pid = maker_of(path);
  const bool has_process =
      pid != 0 && pid <= INT32_MAX && (kill(static_cast<pid_t>(pid), 0) == 0 || errno != ESRCH);
  return !has_process && !connect_unix(path) && errno == ECONNREFUSED && unlink(path.c_str()) == 0;
}

bool make_private(const fs::path& folder) {
  constexpr size_t kMaxLength = 76;
  struct stat status {};
  return folder.native().size() <= kMaxLength && (mkdir(folder.c_str(), 0700) == 0 || errno == EEXIST) &&
         lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & 077) == 0;
}

std::vector<std::string> sockets_in(const std::vector<fs::path>& folders) {
  constexpr size_t kMaxLength = 107;
  std::vector<std::string> paths;
  for (const fs::path& folder : folders) {
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
      if (paths.size() == kMaxSockets) break;
      if (entry.path().native().size() <= kMaxLength && entry.is_socket(error) &&
          !remove_if_stale(entry.path()))
        paths.push_back(entry.path());
    }
  }
  return paths;
}

}  // namespace

std::vector<fs::path> control_folders() {
  std::vector<fs::path> folders{fmt::format("/tmp/outgate-sessions-{}", geteuid())};
  if (const fs::path runtime = environment_value("XDG_RUNTIME_DIR"); runtime.is_absolute())
    folders.insert(folders.begin(), runtime / "outgate-sessions");
  std::erase_if(folders, std::not_fn(make_private));
  // Anyone can take the name under /tmp.
  if (const fs::path last = state_folder() / "sessions"; folders.empty() && last.is_absolute()) {
    std::error_code error;
    if (fs::create_directories(state_folder(), error)) chmod(state_folder().c_str(), 0700);
    if (make_private(last)) folders.push_back(last);
  }
  return folders;
}

std::vector<std::string> control_sockets() {
  constexpr std::string_view kListens = "00010000";
  std::vector<std::string> paths = sockets_in(control_folders());
  const std::string table = paths.empty() ? "" : read_file("/proc/self/net/unix", 256 * kMiB);
  std::set<std::string_view> listening;
  for (const std::string_view line : split(table, "\n")) {
    const std::vector<std::string_view> columns = split_words(line, " ");
    if (columns.size() > 7 && columns[3] == kListens) listening.emplace(columns[7].begin(), line.end());
  }
  std::erase_if(paths, [&](const std::string& path) { return !listening.contains(path); });
  std::ranges::sort(paths);
  return paths;
}

std::unique_ptr<UnixListener> open_control_socket() {
  const std::vector<fs::path> folders = control_folders();
  const uint64_t network = own_network_cookie();
  if (folders.empty() || network == 0) return nullptr;
  sockets_in(folders);
  try {
    return std::make_unique<UnixListener>(folders.front() / fmt::format("{}-{}.sock", getpid(), network));
  } catch (const Error&) {
    return nullptr;
  }
}

bool is_own_server(int socket, const std::string& path) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid() &&
         static_cast<uint64_t>(peer.pid) == maker_of(path);
}

}  // namespace outgate
