#pragma once

#include <string>
#include <string_view>

namespace outgate {

// Writes a JSON object, one member after another.
class JsonObject {
 public:
  // UTF-8 stays as it is. Text that is not UTF-8 is written as append_json_string() does.
  JsonObject& text(std::string_view key, std::string_view value) { return raw(key, quote(value)); }
  JsonObject& number(std::string_view key, uint64_t value) { return raw(key, std::to_string(value)); }
  JsonObject& flag(std::string_view key, bool value) { return raw(key, value ? "true" : "false"); }
  JsonObject& raw(std::string_view key, std::string_view json);
  JsonObject& add_all(const JsonObject& other) {
    members_.append(members_.empty() || other.members_.empty() ? "" : ",").append(other.members_);
    return *this;
  }
  std::string done() const { return '{' + members_ + '}'; }

  static std::string quote(std::string_view text);

 private:
  std::string members_;
};

// `write` gives each item's JSON.
template <typename Range, typename Write>
std::string json_array(const Range& items, Write write) {
  std::string out = "[";
  for (const auto& item : items) out.append(out.size() > 1 ? "," : "").append(write(item));
  return out + ']';
}

// The same JSON in ASCII. It must be valid UTF-8.
std::string ascii_json(std::string_view json);

}  // namespace outgate
