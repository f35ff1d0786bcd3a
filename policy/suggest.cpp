#include "policy/suggest.hpp"

#include <fmt/core.h>

#include "base/encoding.hpp"

namespace outgate {

std::string narrowest_rule(const Destination& destination, std::string_view method, std::string_view path) {
  std::string rule(method);
  if (!rule.empty()) rule += ' ';
  if (destination.scheme == Scheme::http) rule += "http://";
  return rule + destination.authority() + percent_encode(path, "/%@:+=,");
}

}  // namespace outgate
