// The two sides of an exchange, as the relay sees them. Each HTTP version implements these; nothing behind
// them knows which version it is serving.
#pragma once

#include <optional>
#include <string_view>

#include "base/host_name.hpp"
#include "base/http.hpp"
#include "base/reason.hpp"
#include "net/loop.hpp"

namespace outgate {

// The bytes of a body that are at hand. They stay valid until the next call on the peer that gave them.
struct Chunk {
  enum class State { more, last, broken, malformed };
  std::string_view bytes;
  State state = State::more;

  bool failed() const { return state == State::broken || state == State::malformed; }
  bool is_nothing_yet() const { return state == State::more && bytes.empty(); }
};

class Peer : NonMovable {
 public:
  virtual ~Peer() = default;

  // Never waits. If there is nothing yet, wait for readable(). After the last piece it gives empty last ones.
  virtual Chunk take() = 0;
  virtual Event& readable() = 0;

  // These queue; flush() sends, and is what slows a fast sender down. It is false if the peer is lost.
  virtual void put(std::string_view bytes) = 0;
  virtual void put_end(const Fields& trailers) = 0;
  virtual Task<bool> flush() = 0;
  // Drops what is queued and has not left, if anything is. The peer is then lost.
  virtual void withdraw() {}
};

class Client : public Peer {
 public:
  // An interim head, or the final one. After status 101 both bodies are the connection's raw bytes.
  virtual void put_head(const Response& response) = 0;
  // Ends the reply with a transport error, so that it cannot look complete.
  virtual void abort() = 0;

  // Whether the client has stopped waiting for the reply. changed() is notified when it does.
  virtual bool gone() const = 0;
  virtual Event& changed() { return changed_; }

 private:
  Event changed_;
};

class Origin : public Peer {
 public:
  enum class Head {
    later,
    ready,
    stale,        // A reused connection ended with no reply. The origin may have acted on the request.
    unprocessed,  // The origin says that it has not acted on it.
    wants_http1,  // The same, and that it will only over HTTP/1.
    lost,
    malformed,
    proxy_failed,  // The reply is the company proxy's own.
  };

  virtual void put_head(const Destination& destination, const Request& request) = 0;
  // Reads what has come, for take_head() to find later.
  virtual void receive() {}
  virtual Head take_head(Response& response) = 0;
  // After the last piece.
  virtual const Fields& trailers() const = 0;

  // Whether it is known that no more of the request can be sent. readable() is notified when that happens.
  virtual bool has_stopped_reading() const = 0;

  virtual const Address& address() const = 0;
  // Whether take_head() can answer in a way that lets this request be sent again.
  virtual bool may_need_retry(const Request& request) const = 0;
};

}  // namespace outgate
