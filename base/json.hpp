#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace outgate {

// A value in a JSON document, or the lack of one. It keeps Boost.JSON out of other files.
class Json {
 public:
  Json() = default;
  // Missing if the text is not JSON, or is nested too deeply.
  static Json parse(std::string_view text);

  explicit operator bool() const { return value_ != nullptr; }
  bool is_object() const;

  // By JSON Pointer (RFC 6901), such as `/user/login`.
  Json at(std::string_view pointer) const;
  // A string; or a whole number in digits, since ids come as either. Otherwise empty.
  std::string text() const;
  std::optional<double> number() const;
  std::optional<bool> boolean() const;
  // An array's values. Any other value stands for a list of one.
  std::vector<Json> items() const;

 private:
  explicit Json(std::shared_ptr<const void> value) : value_(std::move(value)) {}
  std::shared_ptr<const void> value_;
};

}  // namespace outgate
