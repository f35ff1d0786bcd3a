#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "base/file.hpp"
#include "base/handle.hpp"
#include "net/task.hpp"

namespace outgate {

// The one way in which threads talk: work that is posted from any thread runs on the loop that serves this.
class Mailbox : NonMovable {
 public:
  Mailbox();

  void post(std::function<void()> work);
  // Does what is posted, in order, for as long as the task runs.
  Task<> serve();

 private:
  Fd signal_;
  std::mutex mutex_;
  std::vector<std::function<void()>> posted_;
};

}  // namespace outgate
