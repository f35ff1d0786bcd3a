#pragma once

#include <optional>

#include "http/http1_parser.hpp"
#include "net/stream.hpp"

namespace outgate {

// What both ends of an HTTP/1 connection do alike: reading a body from the stream, and writing fields and a
// body with framing of our own.
class Http1Wire {
 public:
  explicit Http1Wire(Stream& stream) : stream_(stream) {}

  Http1Parser& parser() { return parser_; }
  const Http1Parser& parser() const { return parser_; }

  // Decodes what has already come of the body, for take() to give later. False if that much is malformed.
  bool look_ahead();
  Chunk take();

  // Starts a head, to be followed by put_field() and then put_fields_and_framing().
  void put_line(std::initializer_list<std::string_view> parts) { stream_.put_line(parts); }
  void put_field(std::string_view name, std::string_view value) { put_line({name, ": ", value}); }
  // Ends a head. A body of unknown length is chunked if it may be, and otherwise ends with the connection.
  void put_fields_and_framing(const Fields& fields, const Framing& framing, bool may_chunk);
  void put(std::string_view bytes);
  void put_end(const Fields& trailers);
  bool has_put_end() const { return ended_; }

  // From here on both directions are raw bytes, and each ends with the connection.
  void switch_protocols();

 private:
  enum class Writing { nothing, counted, chunked, until_close };

  Stream& stream_;
  Http1Parser parser_;
  std::optional<Chunk> ahead_;
  Writing writing_ = Writing::nothing;
  uint64_t unwritten_ = 0;
  bool ended_ = false;
};

}  // namespace outgate
