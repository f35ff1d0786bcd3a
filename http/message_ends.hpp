#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace outgate {

// Follows a stream of WebSocket frames or gRPC messages just far enough to know where each ends. The other
// side may be waiting for the answer to one, so none of a whole message may be held back.
class MessageEnds {
 public:
  enum class Format { websocket, grpc };
  explicit MessageEnds(Format format) : format_(format) {}

  // Whether the stream, with these further bytes, stands at the end of a message.
  bool advance(std::string_view bytes);

 private:
  bool read_header();

  Format format_;
  std::string header_;
  uint64_t left_ = 0;
};

}  // namespace outgate
