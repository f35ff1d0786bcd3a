#include "net/job.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <thread>

#include "base/error.hpp"
#include "net/socket.hpp"

namespace outgate {

Task<> in_background(std::function<void()> work) {
  Fd signal(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
  Fd copy = duplicate(signal.get());
  Inbox done(std::move(signal));
  std::thread([work = std::move(work), copy = std::move(copy)] {
    work();
    eventfd_write(copy.get(), 1);
  }).detach();
  for (eventfd_t count = 0; eventfd_read(done.fd(), &count) != 0;) co_await done.wait();
}

}  // namespace outgate
