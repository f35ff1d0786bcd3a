#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace outgate {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    other.close();
    return *this;
  }
  ~Fd() { close(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  void close();

 private:
  int fd_ = -1;
};

// Throws an Error if there is no descriptor to spare.
Fd duplicate(int fd);

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;

// Both throw if the file cannot be read or is larger than `limit`.
std::string read_file(const std::string& path, size_t limit);
std::string read_all(int fd, size_t limit, std::string_view name);

// For files that a machine may lack: nothing if it cannot be opened or is a folder.
std::optional<std::string> read_file_if_present(const std::string& path, size_t limit);

// False, with errno set, unless every byte was written.
bool write_all(int fd, std::string_view bytes);
bool write_existing_file(const std::string& path, std::string_view bytes);
// To stdout. Throws an Error.
void print(std::string_view text);

// An environment variable's value; empty if it is not set.
std::string environment_value(const std::string& name);

}  // namespace outgate
