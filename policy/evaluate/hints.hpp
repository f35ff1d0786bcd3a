#pragma once

#include <string>
#include <string_view>

#include "policy/policy.hpp"

namespace outgate {

// The path itself if that matches all its readings. Otherwise the deepest folder that holds them all, or
// nothing if that is the top.
std::string narrowest_pattern(std::string_view path, bool encoded_slash = false);

// The narrowest short-form rule that matches this request. The path gives it no quote, space or wildcard,
// so it is safe to paste between single quotes, whatever the sandbox sent.
std::string narrowest_rule(const Destination& destination, std::string_view method, std::string_view path);

// The narrowest allow rule for a crossing that is held, as an item of a YAML list. Empty if no one rule says
// it. `request` is null for a tunnel.
std::string rule_for_held(const Policy& policy, const Destination& destination, const Request* request,
                          const Decision& decision);

// What to tell someone who wants a refused request allowed. It never hands a credential more than that
// request needed. `method` is empty if only the destination is known.
struct Hint {
  std::string rule;  // In the short form.
  std::string advice;
};
Hint hint_for(const Policy& policy, const Destination& destination, std::string_view method,
              std::string_view path, std::string_view operation = {});

}  // namespace outgate
