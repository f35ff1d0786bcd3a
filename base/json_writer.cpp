#include "base/json_writer.hpp"

#include <fmt/format.h>
#include <boost/json/serialize.hpp>

#include "base/encoding.hpp"
#include "base/json.hpp"

namespace outgate {

JsonObject& JsonObject::raw(std::string_view key, std::string_view json) {
  members_.append(members_.empty() ? "" : ",").append(quote(key)).append(":").append(json);
  return *this;
}

std::string JsonObject::quote(std::string_view text) {
  std::string out;
  if (is_utf8(text)) return boost::json::serialize(text);
  append_json_string(out, text);
  return out;
}

std::string ascii_json(std::string_view json) {
  std::string out;
  for (size_t i = 0; i < json.size();) {
    const auto first = static_cast<unsigned char>(json[i++]);
    const int more = first >= 0xf0 ? 3 : first >= 0xe0 ? 2 : first >= 0xc0 ? 1 : 0;
    unsigned point = more == 0 ? first : first & (0x3fU >> more);
    for (int n = 0; n < more && i < json.size(); ++n) point = point << 6 | (json[i++] & 0x3f);
    if (point >= 0x10000) out += fmt::format("\\u{:04x}", 0xd7c0 + (point >> 10));
    point < 0x7f ? out += static_cast<char>(point)
                 : out += fmt::format("\\u{:04x}", point >= 0x10000 ? 0xdc00 | (point & 0x3ff) : point);
  }
  return out;
}

}  // namespace outgate
