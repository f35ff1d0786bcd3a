// How crossings are put into words. Every result is printable ASCII, whatever the log holds.
#pragma once

#include <string>

#include "audit/record.hpp"

namespace outgate {

// `POST api.example.com/v1/files`, `lookup of example.com`, `udp 192.0.2.1:123`.
std::string brief(const Crossing& crossing);
// `private_key in the body`. Empty if there are none.
std::string secrets_text(const FoundSecrets& secrets);
// A credential's name, `VERIFIER:ACCOUNT`, `foreign:FINGERPRINT`, `anonymous`, or a word in brackets.
std::string account_of(const Crossing& crossing);
// 1,234,567.
std::string grouped(uint64_t number);

enum class Ink { plain, bold, faint, red, green, yellow };
std::string inked(Ink ink, std::string_view text, bool has_colour);

}  // namespace outgate
