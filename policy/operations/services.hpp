// What a `service` rule allows of each model API. Lists are separated by spaces. To change one, edit the
// table in services.cpp and docs/operations.md. Within a policy version, an entry may gain only bodiless
// reads of fixed paths, tools that reach nothing, and the provider's own regional hosts.
//
// A place in a body is `PARENT/KEY`: the key, and that of the object which holds it, with arrays left out.
// Both are in lower case without `_`. The top has an empty parent, `*` is any parent, and `=PATTERN` narrows
// it by value.
#pragma once

#include <span>
#include <string_view>

#include "policy/condition.hpp"

namespace outgate {

struct Service {
  std::string_view name;
  std::string_view hosts;

  // Patterns for paths.
  std::string_view reads;
  std::string_view calls;  // By POST, with a body that is judged.
  std::string_view sockets;
  std::string_view routine;  // What its own clients ask besides, and do without.

  // Patterns for the kinds of tool that the provider does not run, or that reach nothing.
  std::string_view own_tools;
  bool names_tools_by_key = false;  // Else by `type`.

  // Places. Any other key that ends in `url` or `uri` fetches, unless its value is a `data:` URL.
  std::string_view tools;
  std::string_view fetching;
  std::string_view storing;
  std::string_view inert;  // The user's own data, and records of what was fetched before.

  bool reads_forms = false;  // It would take a body of another type for a form.
  std::string_view routine_hosts;
  std::span<const StandIn> stand_ins;
  std::string_view how_to_log_in;
};

std::span<const Service> services();
// Throws an Error with a suggestion if there is none of that name.
const Service& require_service(std::string_view name);

}  // namespace outgate
