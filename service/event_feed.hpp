#pragma once

#include <memory>
#include <string>

#include "base/file.hpp"
#include "net/event.hpp"
#include "net/task.hpp"

namespace outgate {

// A session's records on their way to one reader of `events`. Adding never waits: a reader that falls behind
// is dropped.
class EventFeed : NonMovable {
 public:
  void add(std::string_view lines);
  // The reader still gets what has been added.
  void close();
  bool is_closed() const { return closed_; }

  // Writes the whole reply.
  static Task<> serve(std::shared_ptr<EventFeed> feed, Fd socket);

 private:
  std::string waiting_;
  bool closed_ = false;
  Event changed_;
};

}  // namespace outgate
