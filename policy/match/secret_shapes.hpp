// The shapes of well-known secrets, and a quick search for the places where one may start.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace outgate {

// Where the text has, from `from` on, the first letters of a secret: plain, or in base64, hex or percent
// coding. It passes over words that are too short for one, and a regular expression need only see the few
// places that it gives.
size_t find_secret_start(std::string_view text, size_t from);
// No such start is longer than this, in any coding.
inline constexpr size_t kLongestSecretStart = 48;

// Gives the kind and the text of each secret in a plain text.
void match_secrets(std::string_view text,
                   const std::function<void(std::string_view kind, std::string_view secret)>& found);

}  // namespace outgate
