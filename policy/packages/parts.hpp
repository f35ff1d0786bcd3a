// The pieces from which the grammars are made.
#pragma once

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "policy/packages/ecosystem.hpp"

namespace outgate {

// Letters, digits and that punctuation, starting with a letter, a digit or `_`.
bool is_part(std::string_view text, std::string_view punctuation, size_t longest);
// The same, starting with a digit.
bool is_version(std::string_view text, std::string_view punctuation);
bool is_hex(std::string_view text, size_t length);

// One spelling for the versions that PEP 440 takes as equal, such as `1.0` and `1.0.0`.
std::string python_version(std::string_view text);

// Splits `NAME-VERSION[-MORE]`, where a name can have hyphens and digits too.
Halves cut_at_version(std::string_view text);

// Parts as a path. Whatever a server might give a meaning to is escaped.
template <typename... Parts>
std::string path_of(const Parts&... parts) {
  std::string path;
  ((path += '/', path += percent_encode(parts, "/@!:")), ...);
  return path.substr(1);
}

// Takes the lines for which `keep` is false out of a text. Blank lines stay.
template <typename Keep>
void keep_lines(std::string& text, Keep keep) {
  std::string kept;
  for (std::string_view rest = text; !rest.empty();) {
    const Halves halves = cut(rest, "\n");
    if (trim(halves.before).empty() || keep(halves.before))
      kept.append(halves.before).append(halves.found ? "\n" : "");
    rest = halves.after;
  }
  text = std::move(kept);
}

}  // namespace outgate
