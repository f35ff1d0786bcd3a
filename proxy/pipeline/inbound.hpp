// Published ports: connections from the host to a server in the sandbox.
#pragma once

#include <functional>
#include <string>

#include "proxy/pipeline/context.hpp"

namespace outgate {

struct Publication {
  std::string location;  // The flag, for records.
  Endpoint outside;
  uint16_t inside = 0;

  // `[ADDRESS:]PORT[:INNER]`. Throws an Error that names the cause.
  static Publication parse(std::string_view text);
};

// Makes a non-blocking TCP socket of that family in the sandbox's network namespace.
using OpenInside = std::function<Fd(int family)>;

Task<> serve_inbound(Context& context, Fd socket, const Publication& publication,
                     const OpenInside& open_inside);

}  // namespace outgate
