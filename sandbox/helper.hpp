#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string_view>

#include "base/handle.hpp"
#include "sandbox/pipe.hpp"

namespace outgate {

// A forked process that does one small job at the far end of a pipe. It is killed with this object.
class Helper : NonMovable {
 public:
  // Call it before any thread exists. Throws an Error.
  explicit Helper(const std::function<void(const MessagePipe&)>& work);
  ~Helper();

  pid_t pid() const { return pid_; }
  const MessagePipe& pipe() const { return pipe_; }

  // From now on it is not killed with this object.
  void let_go() { is_let_go_ = true; }

  // A sandbox can stop or kill a helper. One that has once been late is not asked again.
  std::optional<MessagePipe::Message> ask(std::string_view question, int timeout_ms);

  // For a helper that stays: it must not keep Outgate's log locked, or its stdio open without need.
  enum class Stdio { closed, kept };
  static void close_other_descriptors(const MessagePipe& pipe, Stdio stdio = Stdio::closed);
  static void keep_only(std::vector<int> descriptors);

 private:
  pid_t pid_ = 0;
  bool is_let_go_ = false;
  MessagePipe pipe_;
};

}  // namespace outgate
