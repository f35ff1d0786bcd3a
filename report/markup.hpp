#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace outgate {

// For an element's text or a quoted attribute.
inline std::string escaped(std::string_view text) {
  std::string out;
  for (const char c : text) {
    out += contains("&<>\"'", {&c, 1}) ? "&#" + std::to_string(c) + ';' : std::string(1, c);
  }
  return out;
}

}  // namespace outgate
