#pragma once

#include <vector>

#include "policy/match/glob.hpp"
#include "proxy/filters/held_bytes.hpp"

namespace outgate {

// Takes the tools that are not permitted out of an MCP server's reply. It holds one message at a time: an
// event of a stream, or else the whole body.
class ToolListFilter : NonMovable {
 public:
  ToolListFilter(Session& session, const std::vector<Glob>& permitted, bool is_stream);

  // The result is valid until the next call. Nothing if a message is too large.
  std::optional<std::string_view> feed(std::string_view text, bool last);

 private:
  void pass_held();

  const std::vector<Glob>& permitted_;
  bool is_stream_;
  HeldBytes held_;
  std::string out_;
};

}  // namespace outgate
