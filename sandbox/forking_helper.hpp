#pragma once

#include "sandbox/helper.hpp"

namespace outgate {

// A helper that forks a process for each message. It is started before Outgate is confined and has read a
// secret, so each of those begins clean, with one thread.
//
// A confined Outgate cannot start it again, so it has a twin. When either dies, the other forks a new one.
class ForkingHelper {
 public:
  // `name` is what `ps` shows. `prepare` runs once in the helper, and what it throws is thrown here. `work`
  // runs in each new process, which has no other descriptors than the message's and stderr.
  ForkingHelper(const char* name, const std::function<void()>& prepare,
                const std::function<void(MessagePipe::Message)>& work);

  // False, with errno set, if it cannot be reached.
  bool start(std::string_view text, std::span<const Fd> fds) const { return helper_.pipe().send(text, fds); }
  // True if it has been replaced, and false if its twin has gone too.
  Task<bool> until_it_dies();

 private:
  Helper helper_;
};

}  // namespace outgate
