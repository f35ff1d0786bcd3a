#include "base/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/error.hpp"

namespace outgate {

void Fd::close() {
  if (fd_ < 0) return;
  const int saved = errno;
  ::close(std::exchange(fd_, -1));
  errno = saved;
}

std::string read_all(int fd, size_t limit, std::string_view name) {
  std::string text;
  std::array<char, 16 * kKiB> block;
  for (;;) {
    const ssize_t got = ::read(fd, block.data(), block.size());
    if (got == 0) return text;
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail_errno("cannot read {}", name);
    text.append(block.data(), static_cast<size_t>(got));
    if (text.size() > limit) fail("{} is larger than the limit of {} KiB", name, limit / kKiB);
  }
}

std::string read_file(const std::string& path, size_t limit) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) fail_errno("cannot read {}", path);
  return read_all(file.get(), limit, path);
}

std::optional<std::string> read_file_if_present(const std::string& path, size_t limit) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0 || S_ISDIR(status.st_mode)) return std::nullopt;
  return read_all(file.get(), limit, path);
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t put = ::write(fd, bytes.data(), bytes.size());
    if (put < 0 && errno == EINTR) continue;
    if (put <= 0) return false;
    bytes.remove_prefix(static_cast<size_t>(put));
  }
  return true;
}

bool write_existing_file(const std::string& path, std::string_view bytes) {
  const Fd file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return file && write_all(file.get(), bytes);
}

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) fail_errno("cannot write");
}

std::string environment_value(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

Fd duplicate(int fd) {
  Fd copy(fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (!copy) fail_errno("cannot copy a descriptor");
  return copy;
}

}  // namespace outgate
