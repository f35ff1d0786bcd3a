// The places in a request where a server looks for a credential.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/http.hpp"
#include "policy/policy.hpp"

namespace outgate {

struct Slot {
  enum class Place { field, query, body };
  enum class Kind {
    token,
    basic,   // A pair in Base64.
    scheme,  // The word before the token in Authorization. It is a credential only if it looks like one.
    cookie,
    // A credential's own `header`, on a host that it is not bound to. Only a placeholder counts there.
    header_elsewhere,
    // After a `;` in a query, or in JSON. A server may take it for data, so no secret may be put there.
    doubtful,
    key_id,     // Of a request that is signed in AWS's way.
    signature,  // In a query, beside such an id.
  };

  Place place;
  Kind kind;
  size_t field;   // Which of the request's fields, if it is in one.
  size_t offset;  // Where the token stands in that field's value, the target or the body.
  size_t length;
  std::string token;     // Decoded.
  bool encoded = false;  // With percent escapes.
};

// The search stops at one more than this.
inline constexpr size_t kMostSlots = 512;

// The providers whose own slots count at this destination.
std::vector<const Provider*> providers_at(const Policy& policy, const Destination& destination);

// Whether the request's body can have a slot for one of them.
bool body_has_slots(const Request& request, std::span<const Provider* const> providers);

// Every slot that is not empty, in the order in which they stand. `body` is empty unless it has slots.
std::vector<Slot> find_slots(const Request& request, std::string_view body, const Destination& destination,
                             const Policy& policy, std::span<const Provider* const> providers);

}  // namespace outgate
