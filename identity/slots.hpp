// Finds the places in a request where any server might look for a credential. This errs towards seeing one,
// so what it finds can refuse a request, but never says where a secret goes: see secret_writer.hpp.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "identity/credential_names.hpp"

namespace outgate {

struct Slot {
  enum class Kind {
    token,
    basic,   // A pair in Base64.
    scheme,  // The word before the token in Authorization. It is a credential only if it looks like one.
    cookie,
    // A credential's own `header`, on a host that it is not bound to. Only a placeholder counts there.
    header_elsewhere,
    // A header that only looks like one, on a host that has accounts. A placeholder is ordinary text there.
    lookalike,
    key_id,     // Of a request that is signed in AWS's way.
    signature,  // In a query, beside such an id.
  };

  RequestPart part;
  Kind kind;
  size_t field;   // Which of the request's fields, if it is in one.
  size_t offset;  // Where the token stands in that field's value, the target or the body.
  size_t length;
  std::string token;  // Decoded.
};

// The search stops at one more than this.
inline constexpr size_t kMaxSlots = 512;

// Whether the request's body can have a slot for one of them.
bool body_has_slots(const Request& request, Providers providers);

// Every slot that is not empty, in the order in which they stand. `body` is empty unless it has slots.
std::vector<Slot> find_slots(const Request& request, std::string_view body, const Destination& destination,
                             const Policy& policy, Providers providers);

}  // namespace outgate
