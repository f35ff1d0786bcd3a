#pragma once

#include <nghttp2/nghttp2.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "http/peer.hpp"
#include "net/buffer.hpp"

namespace outgate {

class Http2Connection;

// One stream of an HTTP/2 connection: what has come on it, and what waits to be sent. Destroying it resets
// the stream unless it has ended properly. It must not outlive its connection.
class Http2Stream : NonMovable {
 public:
  // A head as it came, with its pseudo-fields.
  struct Block {
    Fields fields;
    size_t bytes = 0;
    bool too_large = false;
    bool ends_stream = false;
  };

  explicit Http2Stream(Http2Connection& connection) : connection_(connection) {}
  ~Http2Stream();

  int32_t id() const { return id_; }
  // For a stream that the peer opened.
  void adopt(int32_t id);
  // `pseudo` comes first, then the fields, then the length. The first sends a request and opens the stream.
  void put_request(const Fields& pseudo, const Fields& fields, const Framing& framing);
  void put_response(const Response& response);

  // The next head, if a whole one has come. readable() is notified when one does.
  std::optional<Block> take_head();
  // What has come of a head that is not whole.
  const Block& unfinished_head() const { return block_; }
  const Fields& trailers() const { return trailers_; }

  // As in Peer.
  Chunk take();
  Event& readable() { return readable_; }
  void put(std::string_view bytes);
  void put_end(const Fields& trailers);
  Task<bool> flush();

  bool has_input() const { return !arrived_.empty(); }
  bool peer_has_ended() const { return peer_ended_; }
  bool has_sent_head() const { return head_sent_; }
  bool has_sent_end() const { return end_sent_; }
  bool is_closed() const { return closed_; }
  bool was_reset_by_peer() const { return reset_by_peer_; }
  // With which the stream was closed. None if it was the connection that ended.
  const std::optional<uint32_t>& close_code() const { return close_code_; }
  void reset(uint32_t code);

  // Also notified when the stream closes.
  Event* when_closed = nullptr;

 private:
  friend class Http2Connection;
  friend struct Http2Callbacks;

  static nghttp2_data_provider provider();
  void on_field(std::string_view name, std::string_view value);
  void on_fields_end(bool ends_stream);
  void on_data(std::string_view bytes);
  void on_end();
  void on_sent(bool ends_stream);
  void on_close(std::optional<uint32_t> code);
  ssize_t provide(std::span<char> room, uint32_t& flags);
  void open_window(size_t bytes);
  void resume();

  Http2Connection& connection_;
  int32_t id_ = 0;
  Block block_;
  std::vector<Block> heads_;
  Fields trailers_;
  std::string arrived_;
  std::string taken_;
  uint64_t consumed_ = 0;
  Buffer outgoing_;
  Fields outgoing_trailers_;
  Event readable_;
  Event writable_;
  std::optional<uint32_t> close_code_;
  bool has_final_head_ = false;
  bool peer_ended_ = false;
  bool has_body_ = false;
  bool ending_ = false;
  bool head_sent_ = false;
  bool end_sent_ = false;
  bool closed_ = false;
  bool reset_by_peer_ = false;
  bool has_wide_window_ = false;
};

// Takes a pseudo-field out of a head, and gives its value.
std::string take_pseudo_field(Fields& fields, std::string_view name);

}  // namespace outgate
