// What both ends of an HTTP/2 connection do alike. nghttp2 does the framing; one task feeds it what is read,
// and another gathers what it has to send. Its callbacks only note what happened and notify events, so no
// task ever runs inside nghttp2.
//
// Flow control is the backpressure: a stream's window opens only when its bytes have been written onward.
#pragma once

#include <nghttp2/nghttp2.h>

#include <unordered_map>

#include "http/http2_stream.hpp"
#include "net/job.hpp"
#include "net/stream.hpp"

namespace outgate {

inline constexpr std::string_view kHttp2Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

class Http2Connection : NonMovable {
 public:
  enum class Role { server, client };
  static constexpr uint32_t kMaxStreams = 100;

  Http2Connection(Stream& transport, Role role);
  virtual ~Http2Connection() = default;

  // Serves until the connection ends, or has had no stream for `idle`, or has been unable to write for
  // `stall`. If the peer broke the protocol or a limit, it says how.
  Task<Refusal> run(Duration idle, Duration stall);

  bool is_open() const { return open_; }
  // Whether the peer has shown, with its SETTINGS, that it speaks HTTP/2. settled() is notified then, and at
  // the end.
  bool has_heard_peer() const { return heard_peer_; }
  Event& settled() { return settled_; }
  bool has_read_anything() const { return last_read_.has_value(); }

  // A peer can fall silent without closing. One that leaves such a ping unanswered keeps its streams, but
  // gets no more.
  void ping_if_quiet();
  bool seems_dead() const;

 protected:
  nghttp2_session* session() const { return session_.get(); }
  size_t channel_count() const { return streams_.size(); }

  // For a server. The first makes the channel of a request that is beginning, and is called inside nghttp2.
  // The second is called outside it, after each read.
  virtual void open_stream(int32_t /*id*/) {}
  virtual void after_reading() {}

 private:
  friend class Http2Stream;
  friend struct Http2Callbacks;

  // How many frames of some kind a peer may cause. It refills with time, and with useful work.
  class Allowance {
   public:
    Allowance(double most, double per_second) : most_(most), per_second_(per_second), left_(most) {}
    bool spend();
    void earn(double amount) { left_ = std::min(most_, left_ + amount); }

   private:
    double most_;
    double per_second_;
    double left_;
    Instant refilled_ = Loop::current().now();
  };

  Http2Stream* find(int32_t id) const;
  void attach(Http2Stream& stream);
  void detach(const Http2Stream& stream);
  int break_off(Reason reason, std::string_view detail);
  bool pay_for_frames(std::string_view bytes);
  Task<> read();
  Task<> write(Duration stall);
  Task<> say_goodbye();
  bool gather_output();

  Stream& transport_;
  Role role_;
  Handle<nghttp2_session, nghttp2_session_del> session_;
  std::unordered_map<int32_t, Http2Stream*> streams_;
  Event has_output_;
  Event drained_;
  Event settled_;
  Event ended_;
  Deadline idle_{ended_};
  Duration idle_limit_{};
  std::string frame_header_;
  size_t frame_left_ = 0;
  Allowance overhead_{5000, 100};
  Allowance provoked_resets_{1000, 33};
  int wide_windows_ = 0;
  Refusal fault_;
  std::optional<Instant> last_read_;
  std::optional<Instant> pinged_;
  bool may_ping_ = true;
  bool open_ = true;
  bool heard_peer_ = false;
};

}  // namespace outgate
