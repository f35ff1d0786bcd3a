#pragma once

#include <optional>
#include <string_view>

#include "base/handle.hpp"

namespace outgate {

// Changes a body as it passes.
class BodyFilter : NonMovable {
 public:
  virtual ~BodyFilter() = default;

  // Takes from the front of `input`, and gives output that is valid until the next call. It is called again
  // until it has taken everything and has_more() is false. `last` says that nothing follows `input`. Nothing
  // if the body cannot be read.
  virtual std::optional<std::string_view> step(std::string_view& input, bool last) = 0;
  virtual bool has_more() const { return false; }
};

}  // namespace outgate
