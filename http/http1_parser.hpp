// Reads HTTP/1 messages from a buffer, with no I/O. llhttp does the grammar. Version 8.1 accepts forms that
// two parsers could read differently (folded lines, bare line feeds, other protocols' start lines), so each
// line of a head is checked here before llhttp sees it. It also refuses some that have one reading (newer
// methods, blanks after a number), so it is not shown those.
#pragma once

#include <llhttp.h>

#include <string>
#include <string_view>

#include "base/text.hpp"
#include "http/hop_fields.hpp"
#include "http/peer.hpp"
#include "net/buffer.hpp"

namespace outgate {

class Http1Parser : NonMovable {
 public:
  enum class Expect { request, response, response_to_head };
  enum class Progress { incomplete, complete, malformed, too_large };

  struct Head {
    std::string method;
    std::string target;
    int status = 0;
    std::string phrase;
    bool is_http10 = false;
    Fields fields;  // Without those in `hop`.
    HopFields hop;
    Framing framing;

    bool keeps_alive() const { return !hop.close && (!is_http10 || hop.keep_alive); }
  };

  // Forgets the last message.
  void start(Expect expect);
  // Consumes up to the end of the head.
  Progress read_head(Buffer& input);
  bool has_begun() const { return !in_start_line_ || !trim(line_, "\r").empty(); }
  Head& head() { return head_; }
  // Why the message is malformed or too large.
  std::string_view fault() const { return fault_; }

  // Consumes up to the end of the body, and gives what it holds as one piece.
  Chunk read_body(Buffer& input);
  bool body_is_done() const { return body_ == Body::done; }
  bool body_runs_until_close() const { return body_ == Body::until_close; }
  // After a change of protocol.
  void read_until_close() { body_ = Body::until_close; }
  const Fields& trailers() const { return trailers_; }

 private:
  friend struct Http1Callbacks;
  enum class Body { done, counted, chunked, until_close, failed };
  enum class InChunk { start, digits, blanks, rest, ended };

  Progress refuse(Progress progress, std::string_view fault);
  bool could_start(std::string_view part) const;
  Progress read_line(std::string_view line);
  bool parse_request_line(std::string_view line);
  bool parse_status_line(std::string_view line);
  bool may_have_body() const;
  Progress finish_head();
  llhttp_errno_t read_chunk_size(std::string_view& input);
  Chunk read_chunks(Buffer& input);

  llhttp_t llhttp_{};
  Expect expect_ = Expect::request;
  Head head_;
  Fields trailers_;
  Fields* filling_ = nullptr;
  std::string_view fault_;
  std::string line_;  // As much of one as has come, if it did not come whole.
  bool in_start_line_ = true;
  bool in_name_ = false;
  InChunk in_chunk_ = InChunk::start;
  size_t overhead_ = 0;  // Bytes of the head, or of chunk framing since the last data.
  Body body_ = Body::done;
  uint64_t remaining_ = 0;
  char* gathered_end_ = nullptr;
};

}  // namespace outgate
