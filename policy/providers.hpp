// What Outgate knows of well-known services. To add one, add an entry to the table in providers.cpp, and a
// row to docs/accounts.md. Lists are separated by spaces.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "base/host_name.hpp"

namespace outgate {

struct Provider {
  // How to ask the service whose token it is.
  struct WhoAmI {
    std::string_view method = "GET";
    std::string_view url;            // Empty if only the host that a request goes to can say.
    std::string_view own_host_path;  // Where a self-hosted edition answers.
    std::string_view account;        // A JSON Pointer, or the name of a header of the reply.
    std::string_view valid_if;       // A pointer to a flag, for a service that answers 200 to a bad token.
    std::string_view extra_header;
    bool ignores_case = false;
  };

  std::string_view name;
  std::string_view hosts;
  std::string_view variables;  // The first of these that is set holds the secret.

  std::string_view also_sets;           // For clients that read different ones.
  std::string_view own_host_variables;  // What its clients read for a self-hosted edition.
  // A placeholder takes the first prefix that the real token has, or else the first of all.
  std::string_view prefixes;
  size_t random_length = 40;

  // Slots on its hosts, besides those that count everywhere.
  std::string_view headers;
  std::string_view parameters;
  std::string_view form_fields;
  std::string_view json_fields;
  std::string_view subprotocol;  // The start of a WebSocket subprotocol that ends in the token.

  // The parameters that it reads as the credential on every path, so that a query may get the secret.
  std::string_view written_parameters;
  // `NAME=HEADER`. A parameter or form field with a placeholder is dropped, and the header gets the secret.
  std::string_view moved_fields;

  // How Outgate adds the credential itself: in this header, or as this user's password, or else as a bearer
  // token.
  std::string_view header;
  std::string_view username;

  WhoAmI whoami;
  bool signs = false;  // With AWS Signature Version 4, instead of sending its secret.

  // Whether the host is one of the public service's.
  bool serves(const HostName& host) const;
};

std::span<const Provider> providers();
const Provider* find_provider(std::string_view name);
// Throws an Error with a suggestion if there is none of that name.
const Provider& require_provider(std::string_view name);

}  // namespace outgate
