#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "base/file.hpp"
#include "net/task.hpp"

namespace outgate {

// One end of a blocking channel between two of Outgate's own processes. It carries short messages, which must
// not be empty, and descriptors.
class MessagePipe {
 public:
  struct Message {
    std::string text;
    std::vector<Fd> fds;
  };

  MessagePipe() = default;
  explicit MessagePipe(Fd end) : fd_(std::move(end)) {}
  static std::pair<MessagePipe, MessagePipe> open();

  bool send(std::string_view text, std::span<const Fd> fds = {}) const;
  // Nothing if the other end has closed, or after `timeout_ms` if that is not negative.
  std::optional<Message> receive(int timeout_ms = -1) const;

  // Whether receive() would not wait, after up to that long on the loop.
  Task<bool> until_readable(Duration limit) const;

  int fd() const { return fd_.get(); }
  void close() { fd_.close(); }

 private:
  explicit MessagePipe(int fd) : fd_(fd) {}
  Fd fd_;
};

}  // namespace outgate
