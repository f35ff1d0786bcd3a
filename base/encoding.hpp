// Escapes and encodings, including those that keep a sandbox's text harmless where it is shown.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace outgate {

void append_hex(std::string& out, std::string_view bytes);
std::string to_hex(std::string_view bytes);
// Up to the first pair that is not two digits.
std::string from_hex(std::string_view text);

// The byte that a `%XX` escape at the start of `text` stands for.
std::optional<char> leading_escape(std::string_view text);
// A `%` that starts no escape stays as it is.
std::string percent_decode(std::string_view text);
// As percent_decode, and `+` is a space.
std::string form_decode(std::string_view text);
// Escapes everything but RFC 3986's unreserved characters and those in `keep`.
std::string percent_encode(std::string_view text, std::string_view keep = "");

// A URL's path and query in their one spelling (RFC 3986, 6.2.2): unreserved characters are bare, what no URL
// may have is escaped, and escapes are in capitals.
std::string normal_target(std::string_view target);

std::string base64_encode(std::string_view bytes);
// As in a JWT: the alphabet for URLs, with no padding.
std::string base64url_encode(std::string_view bytes);
// Takes either alphabet, with or without padding.
std::optional<std::string> base64_decode(std::string_view text);

// A quoted JSON string in ASCII. A byte outside ASCII becomes the code point of the same number.
void append_json_string(std::string& out, std::string_view text);

// Safe for a terminal: other bytes than visible ASCII and space become `\xNN`, and long text is cut.
std::string printable(std::string_view text, size_t limit = 200);

// The same, and in quotes unless a shell would read it as it stands.
std::string shell_word(std::string_view text);

// Whether append_json_string() would only put it in quotes.
bool is_plain_in_json(std::string_view text);

}  // namespace outgate
