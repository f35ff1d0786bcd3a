#include "base/encoding.hpp"

#include <openssl/evp.h>
#include <algorithm>
#include <array>
#include <cstdint>

#include "base/text.hpp"

namespace outgate {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

// Of both alphabets.
constexpr uint8_t kNoDigit = 64;
constexpr auto kBase64Values = [] {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::array<uint8_t, 256> table{};
  table.fill(kNoDigit);
  for (uint8_t value = 0; const char digit : kDigits) table[static_cast<uint8_t>(digit)] = value++;
  table['-'] = table['+'];
  table['_'] = table['/'];
  return table;
}();

constexpr auto kEscapedInJson = [] {
  std::array<bool, 256> table{};
  for (size_t c = 0; c < table.size(); ++c) table[c] = c < ' ' || c >= 0x7f || c == '"' || c == '\\';
  return table;
}();

bool needs_escape(char c) { return kEscapedInJson[static_cast<uint8_t>(c)]; }

}  // namespace

bool is_plain_in_json(std::string_view text) {
  return std::none_of(text.begin(), text.end(), [](char c) { return needs_escape(c); });
}

void append_hex(std::string& out, std::string_view bytes) {
  out.resize(out.size() + 2 * bytes.size());
  char* at = out.data() + out.size() - 2 * bytes.size();
  for (const char c : bytes) {
    *at++ = kHexDigits[static_cast<uint8_t>(c) >> 4];
    *at++ = kHexDigits[c & 0xf];
  }
}

std::string to_hex(std::string_view bytes) {
  std::string out;
  append_hex(out, bytes);
  return out;
}

std::optional<char> leading_escape(std::string_view text) {
  if (text.size() < 3 || text[0] != '%') return std::nullopt;
  const size_t high = kHexDigits.find(to_lower(text[1]));
  const size_t low = kHexDigits.find(to_lower(text[2]));
  if (high == std::string_view::npos || low == std::string_view::npos) return std::nullopt;
  return static_cast<char>(high << 4 | low);
}

std::string from_hex(std::string_view text) {
  std::string bytes;
  for (; text.size() >= 2; text.remove_prefix(2)) {
    const std::array escape = {'%', text[0], text[1]};
    const std::optional<char> byte = leading_escape({escape.data(), escape.size()});
    if (!byte) break;
    bytes += *byte;
  }
  return bytes;
}

std::string shell_word(std::string_view text) {
  return is_made_of(text, "/-_.") ? std::string(text)
                                  : '\'' + replace_all(printable(text, 4096), "'", "'\\''") + '\'';
}

std::string percent_decode(std::string_view text) {
  if (!contains(text, "%")) return std::string(text);
  std::string out;
  while (!text.empty()) {
    const std::optional<char> escaped = leading_escape(text);
    out += escaped.value_or(text.front());
    text.remove_prefix(escaped ? 3 : 1);
  }
  return out;
}

std::string form_decode(std::string_view text) { return percent_decode(replace_all(text, "+", " ")); }

std::string percent_encode(std::string_view text, std::string_view keep) {
  std::string out;
  for (const char& c : text) {
    const std::string_view one(&c, 1);
    if (is_alphanumeric(c) || contains("-._~", one) || contains(keep, one)) {
      out += c;
    } else {
      out += '%' + upper(to_hex(one));
    }
  }
  return out;
}

std::string normal_target(std::string_view target) {
  std::string out;
  while (!target.empty()) {
    const std::optional<char> escaped = leading_escape(target);
    const char c = escaped.value_or(target.front());
    out += percent_encode({&c, 1}, escaped ? "" : ":/?@!$&'()*+,;=");
    target.remove_prefix(escaped ? 3 : 1);
  }
  return out;
}

std::string base64_encode(std::string_view bytes) {
  std::string out((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<uint8_t*>(out.data()), reinterpret_cast<const uint8_t*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return out;
}

std::string base64url_encode(std::string_view bytes) {
  return replace_all(replace_all(trim(base64_encode(bytes), "="), "+", "-"), "/", "_");
}

std::optional<std::string> base64_decode(std::string_view text) {
  while (text.ends_with('=')) text.remove_suffix(1);
  std::string out(text.size() * 3 / 4, '\0');
  char* next = out.data();
  uint32_t bits = 0;
  int count = 0;
  for (const char c : text) {
    const uint8_t value = kBase64Values[static_cast<uint8_t>(c)];
    if (value == kNoDigit) return std::nullopt;
    bits = bits << 6 | value;
    count += 6;
    if (count >= 8) {
      count -= 8;
      *next++ = static_cast<char>(bits >> count);
    }
  }
  if (count == 6) return std::nullopt;
  return out;
}

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  for (;;) {
    const auto plain = static_cast<size_t>(std::ranges::find_if(text, needs_escape) - text.begin());
    out += text.substr(0, plain);
    if (plain == text.size()) break;
    if (is_visible(text[plain])) {
      out += '\\';
      out += text[plain];
    } else {
      out += "\\u00";
      append_hex(out, text.substr(plain, 1));
    }
    text.remove_prefix(plain + 1);
  }
  out += '"';
}

std::string printable(std::string_view text, size_t limit) {
  const auto is_plain = [](char c) { return is_visible(c) || c == ' '; };
  if (text.size() <= limit && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string out;
  for (const char& c : text.substr(0, limit)) {
    if (is_plain(c)) {
      out += c;
    } else {
      out += "\\x";
      append_hex(out, std::string_view(&c, 1));
    }
  }
  if (text.size() > limit) out += "...";
  return out;
}

}  // namespace outgate
