#include "net/mailbox.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>

#include "base/error.hpp"
#include "net/socket.hpp"

namespace outgate {

Mailbox::Mailbox() : signal_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  if (!signal_) fail_errno("cannot create an event loop");
}

void Mailbox::post(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  posted_.push_back(std::move(work));
  eventfd_write(signal_.get(), 1);
}

Task<> Mailbox::serve() {
  Inbox inbox(duplicate(signal_.get()));
  for (;;) {
    std::vector<std::function<void()>> batch;
    {
      const std::lock_guard lock(mutex_);
      eventfd_t count = 0;
      eventfd_read(inbox.fd(), &count);
      batch.swap(posted_);
    }
    for (std::function<void()>& work : batch) std::exchange(work, nullptr)();
    co_await inbox.wait();
  }
}

}  // namespace outgate
