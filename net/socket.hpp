#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "base/address.hpp"
#include "base/file.hpp"
#include "net/buffer.hpp"
#include "net/loop.hpp"

namespace outgate {

enum class Io {
  done,    // Some bytes were moved.
  later,   // None can be moved now; wait for the event.
  ended,   // The peer has finished sending.
  broken,  // The connection is lost.
};

struct Transfer {
  Io state;
  size_t count = 0;
};

// A non-blocking stream socket that remembers whether it is ready, so that no system call is spent on
// finding out that it is not.
class Socket : NonMovable {
 public:
  explicit Socket(Fd fd);

  int fd() const { return fd_.get(); }
  Transfer receive(std::span<char> room);
  // If shutdown() follows at once, the last bytes wait to share its packet.
  Transfer send(std::string_view bytes, bool end_follows);

  // Moves up to `most` bytes inside the kernel. Those that `to` does not take at once are added to `rest`.
  // The state is `broken` if this socket is, and otherwise says nothing. SIGPIPE must be blocked or ignored.
  Transfer splice_to(Socket& to, size_t most, Buffer& rest);

  bool may_have_input() const { return may_read_; }
  // Ask the kernel again: it may know of bytes that the loop has not yet been told of.
  void assume_input() { may_read_ = true; }
  Event& readable() { return readable_; }
  Event& writable() { return writable_; }

  // The peer has closed at least its sending side, though its last bytes may still be unread.
  bool hung_up() const { return hung_up_; }
  // Nothing more can be sent.
  bool broken() const { return broken_; }
  // Called when either of those becomes true. It must not destroy the socket.
  std::function<void()> on_hangup;

  // Whether closing it, also by Outgate's death, resets the connection instead of ending it cleanly.
  void reset_on_close(bool reset);

 private:
  void on_events(uint32_t events);
  Io note_failed_send();

  Fd fd_;
  Watch watch_;
  Event readable_;
  Event writable_;
  bool may_read_ = true;
  bool may_write_ = true;
  bool hung_up_ = false;
  bool broken_ = false;
  bool send_failed_ = false;
  bool resets_on_close_ = false;
};

// Wakes a task when a listening, datagram or other descriptor has something to read.
class Inbox : NonMovable {
 public:
  explicit Inbox(Fd fd);
  int fd() const { return fd_.get(); }
  // Wait only after a read has found nothing.
  Event::Waiter wait() {
    readiness_.expect(Readiness::For::reading);
    return event_.wait();
  }

 private:
  Fd fd_;
  Event event_;
  Readiness readiness_;
};

class Listener {
 public:
  explicit Listener(Fd fd) : inbox_(std::move(fd)) {}
  Task<Fd> accept();

 private:
  Inbox inbox_;
  unsigned accepted_ = 0;
};

// A bound, non-blocking socket of type SOCK_STREAM (listening) or SOCK_DGRAM. Throws an Error.
Fd open_server_socket(const Endpoint& endpoint, int type);
Endpoint local_endpoint(int fd);

// In a pod Outgate shares the fenced namespace, and only packets with this mark may leave it.
inline constexpr uint32_t kOwnMark = 0x6f757467;
// From now on mark_as_own() does that. Throws an Error if this process may not.
void start_marking_sockets();
// The same for a process that has to ask another.
void mark_sockets_with(std::function<void(int socket)> marker);
void mark_as_own(int socket);

struct Connected {
  Fd fd;
  int error = 0;  // errno, if there is no descriptor.
};
// Connects a fresh non-blocking socket of the endpoint's family.
Task<Connected> connect_socket(Fd fd, Endpoint endpoint);
Fd open_client_socket(int family);

struct RaceResult {
  Connected connected;
  Endpoint endpoint;
};

// Connects to whichever endpoint answers first (RFC 8305). They are tried in order; each starts when the one
// before has failed or has had a quarter of a second. The caller limits the time in all.
Task<RaceResult> race_connections(std::span<const Endpoint> endpoints);

}  // namespace outgate
