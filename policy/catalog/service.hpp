// What a `service` rule allows of a model API. The built-in ones are in catalog/services.yaml, and
// docs/catalog.md explains the keys. Lists are separated by spaces.
//
// A place in a body is `PARENT/KEY`: the key, and that of the object which holds it, with arrays left out.
// Both are in lower case without `_`. The top has an empty parent, `*` is any parent, and `=PATTERN` narrows
// it by value.
#pragma once

#include <string>
#include <vector>

namespace outgate {

class Definitions;
class Node;

// A request that a rule's own clients make unprompted. If it is refused, that is routine.
struct StandIn {
  std::string host;  // With its port, unless that is 443.
  std::string path;
  std::string json;  // Outgate's own answer, if the client would stop at a refusal.

  bool operator==(const StandIn&) const = default;
};

// The keys with which a rule names its own part of a service that customers share.
inline constexpr std::string_view kOwnerKeys = "resource project account";

struct Service {
  std::string name;
  std::string location;
  bool is_built_in = false;
  std::string digest;  // The same in a later policy, if it judges bodies alike.
  std::string hosts;

  // Patterns for paths.
  std::string reads;
  std::string calls;  // By POST, with a body that is judged.
  std::string sockets;
  std::string routine;  // What its own clients ask besides, and do without.

  // Patterns for the kinds of tool that the provider does not run, or that reach nothing.
  std::string own_tools;

  // Places. Any other key that ends in `url` or `uri` fetches, unless its value is a `data:` URL.
  std::string tools;        // Each names its kind by `type`.
  std::string keyed_tools;  // Each names it by its key.
  std::string fetching;
  std::string storing;
  std::string inert;  // The user's own data, and records of what was fetched before.

  // For `own_ids`: the places that name something stored, and JSON Pointers to where replies give such ids.
  std::string ids;
  std::string given_ids;

  // `PLACE=PATTERN` and `HEADER=PATTERN`, where `*` spans no colon. Each must match one of its patterns.
  std::string own_fields;
  std::string own_headers;

  bool reads_forms = false;  // It would take a body of another type for a form.
  std::string routine_hosts;
  std::vector<StandIn> stand_ins;
  std::string how_to_log_in;
  std::vector<Service> also;  // Further paths on its hosts, whose bodies have another form.

  // `known` has those that it may be `like`. Throws an Error that names the line.
  static Service read(const Node& node, const Definitions& known, bool is_built_in);

  // The one of kOwnerKeys that it has in braces, if any.
  std::string_view owner_key() const;
  // With that filled in. If `owner` is empty, the entries that need it are left out.
  Service for_owner(std::string_view owner) const;
};

}  // namespace outgate
