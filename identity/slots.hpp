// The places in a request where a server looks for a credential.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/http.hpp"
#include "policy/policy.hpp"

namespace outgate {

struct Slot {
  enum class Kind {
    header,
    scheme,  // The word before the token in Authorization. It is a credential only if it looks like one.
    cookie,
    query,
    // After a `;`. To most servers that is part of the value before it, so no secret may be put there.
    query_after_semicolon,
    // A credential's own `header`, on a host that it is not bound to. Only a placeholder counts there.
    header_elsewhere,
  };

  Kind kind;
  size_t field;   // Which of the request's fields; unused for the query.
  size_t offset;  // Where the token stands in that field's value, or in the target.
  size_t length;
  std::string token;  // Decoded.
  bool basic = false;
};

// Every slot that is not empty, in the order in which they stand.
std::vector<Slot> find_slots(const Request& request, const Destination& destination, const Policy& policy);

}  // namespace outgate
