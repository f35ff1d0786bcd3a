// What Outgate knows of a service's credentials. The built-in ones are in catalog/providers.yaml, and
// docs/catalog.md explains the keys. Lists are separated by spaces.
#pragma once

#include <string>
#include <vector>

#include "policy/match/host_pattern.hpp"

namespace outgate {

class Node;

struct Provider {
  // How to ask the service whose token it is.
  struct WhoAmI {
    std::string method = "GET";
    std::string url;            // Empty if only the host that a request goes to can say.
    std::string own_host_path;  // Where a self-hosted edition answers.
    std::string account;        // A JSON Pointer, or the name of a header of the reply.
    std::string valid_if;       // A pointer to a flag, for a service that answers 200 to a bad token.
    std::string extra_header;
    bool ignores_case = false;
  };

  std::string name;
  std::string location;
  bool is_built_in = false;
  std::vector<HostPattern> hosts;
  // With no hosts, a credential takes those of the policy's rules for this service, or of this ecosystem.
  std::string service;
  std::string registry;

  std::string variables;           // The first of these that is set holds the secret.
  std::string also_sets;           // For clients that read different ones.
  std::string own_host_variables;  // What its clients read for a self-hosted edition.
  std::string copies;              // Files in which its clients keep the secret.
  // A placeholder takes the first prefix that the real token has, or else the first of all.
  std::string prefixes;
  size_t random_length = 40;

  // Slots on its hosts, besides those that count everywhere.
  std::string headers;
  std::string parameters;
  std::string form_fields;
  std::string json_fields;
  std::string subprotocol;  // The start of a WebSocket subprotocol that ends in the token.

  // The parameters that it reads as the credential on every path, so that a query may get the secret.
  std::string written_parameters;
  // `NAME=HEADER`. A parameter or form field with a placeholder is dropped, and the header gets the secret.
  std::string moved_fields;

  // How Outgate adds the credential itself: in this header, or as this user's password, or else as a bearer
  // token.
  std::string header;
  std::string username;

  WhoAmI whoami;
  bool signs = false;  // With AWS Signature Version 4, instead of sending its secret.

  // Throws an Error that names the line.
  static Provider read(const Node& node, bool is_built_in);

  // Whether the host is one of the public service's.
  bool serves(const HostName& host) const;
};

}  // namespace outgate
