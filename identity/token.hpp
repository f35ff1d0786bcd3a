#pragma once

#include <string>

#include "base/secret.hpp"

namespace outgate {

// A token as a verifier is shown it.
struct Token {
  Secret text;         // Empty if there is nothing that could be verified.
  std::string header;  // The header that it came in, unless that is Authorization.
  Secret basic;        // The Basic pair that it came in, in Base64, if it did.
};

}  // namespace outgate
