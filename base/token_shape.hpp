// Telling a token from ordinary text by its look.
#pragma once

#include <string>
#include <string_view>

namespace outgate {

inline constexpr std::string_view kMasked = "[masked]";

// Whether the text has a well-known token prefix, or is too long and random for a user name.
bool is_token_shaped(std::string_view text);

// Whether the text is one token with a well-known prefix. A JWT is not, since they also carry plain data.
bool is_known_token(std::string_view text);

// Replaces each token with a well-known prefix. Other random text stays, since ids and hashes look the same.
std::string mask_known_tokens(std::string_view text);

}  // namespace outgate
