// Signed JSON Web Tokens (RFC 7519), by the practice of RFC 8725: the key decides the algorithm, and nothing
// that a token says about where to find its key is followed.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/json.hpp"
#include "certs/x509.hpp"

namespace outgate {

struct Jwt {
  std::string algorithm;
  std::string key_id;
  Json claims;
  std::string signed_part;
  std::string signature;

  // Nothing unless it is well formed, and names one of RS256, PS256, ES256 and EdDSA.
  static std::optional<Jwt> parse(std::string_view token);
};

class KeySet {
 public:
  // Keys that cannot be used (another type or use, RSA under 2048 bits) are left out.
  static KeySet parse(std::string_view json);

  bool empty() const { return keys_.empty(); }
  // Whether it has the key that the token names.
  bool knows(const Jwt& token) const;
  bool verifies(const Jwt& token) const;

 private:
  struct Entry {
    std::string id;
    std::vector<std::string> algorithms;
    Key key;
  };
  std::vector<Entry> keys_;
};

// How long from `now` the claims hold, up to `longest`, if they hold for this audience.
std::optional<Duration> remaining_validity(const Json& claims, std::string_view audience, WallTime now,
                                           Duration longest);

}  // namespace outgate
