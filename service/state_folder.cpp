#include "service/state_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "session/session.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

// It also stands for what a daemon and its workers say to each other.
constexpr uint64_t kFormat = 1;

// Texts are percent-encoded, since a path need not be UTF-8.
constexpr std::array kTexts = {std::pair{"labels", &SavedSession::labels},
                               std::pair{"state", &SavedSession::last_state},
                               std::pair{"log", &SavedSession::log},
                               std::pair{"socket", &SavedSession::socket},
                               std::pair{"ca_sha256", &SavedSession::ca_sha256},
                               std::pair{"netns", &SavedSession::netns}};
constexpr std::array kNumbers = {
    std::pair{"memory", &SavedSession::memory}, std::pair{"network", &SavedSession::network},
    std::pair{"namespace_inode", &SavedSession::namespace_inode}, std::pair{"pid", &SavedSession::pid}};

SavedSession read_one(const fs::path& path) {
  const Json root = Json::parse(read_file(path, kMiB));
  if (root["format"].count() > kFormat) fail("it is from a newer version of Outgate");
  SavedSession session{.name = path.stem()};
  check_session_name(session.name);
  bool is_whole = root["format"].count() == kFormat;
  for (const auto& [key, member] : kTexts) {
    is_whole = is_whole && root[key].is_string();
    session.*member = percent_decode(root[key].view());
  }
  for (const auto& [key, member] : kNumbers) {
    is_whole = is_whole && root[key].number();
    session.*member = root[key].count();
  }
  if (!is_whole || !Json::parse(session.labels).is_object() || !Json::parse(session.last_state).is_object())
    fail("it is damaged");
  return session;
}

}  // namespace

StateFolder::StateFolder(fs::path path) : path_(std::move(path)) {
  if (mkdir(path_.c_str(), 0700) != 0 && errno != EEXIST) fail_errno("cannot create {}", path_.string());
  folder_ = Fd(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat status {};
  if (!folder_ || fstat(folder_.get(), &status) != 0) fail_errno("cannot open {}", path_.string());
  if (status.st_uid != geteuid() || (status.st_mode & 022) != 0)
    fail("others can write to {}; give the daemon a folder of its own", path_.string());
  if (flock(folder_.get(), LOCK_EX | LOCK_NB) != 0) fail("{} is in use by another daemon", path_.string());
}

std::vector<SavedSession> StateFolder::read(Health& health) const {
  std::vector<SavedSession> sessions;
  for (const fs::directory_entry& file : fs::directory_iterator(path_)) {
    try {
      if (file.path().extension() == ".json") sessions.push_back(read_one(file.path()));
    } catch (const Error& error) {
      health.report("the session in " + file.path().string(),
                    fmt::format("cannot be taken up: {}", error.what()));
    }
  }
  return sessions;
}

void StateFolder::save(const SavedSession& session) const {
  JsonObject out;
  out.number("format", kFormat);
  for (const auto& [key, member] : kTexts) out.text(key, percent_encode(session.*member, "/"));
  for (const auto& [key, member] : kNumbers) out.number(key, session.*member);
  const fs::path draft = path_ / (session.name + ".new"), final = path_ / (session.name + ".json");
  const Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!file || !write_all(file.get(), out.done() + '\n') || rename(draft.c_str(), final.c_str()) != 0)
    fail_errno("cannot write {}", final.string());
}

bool StateFolder::has(const std::string& name) const {
  return access((path_ / (name + ".json")).c_str(), F_OK) == 0;
}

void StateFolder::remove(const std::string& name) const {
  for (const char* ending : {".json", ".new", ".door"}) unlink((path_ / (name + ending)).c_str());
}

// A socket's path has 107 bytes at most.
std::string StateFolder::door(const std::string& name) const {
  return fmt::format("/proc/self/fd/{}/{}.door", folder_.get(), name);
}

}  // namespace outgate
