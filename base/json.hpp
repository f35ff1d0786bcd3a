#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace outgate {

// A value in a JSON document, or the lack of one. It keeps Boost.JSON out of other files.
class Json {
 public:
  enum class Fault { malformed, too_deep, too_many_values, repeated_key };
  static constexpr size_t kMaxDepth = 128;
  static constexpr size_t kMaxValues = 2'000'000;

  Json() = default;
  // Missing if the text is not JSON, or is nested too deeply.
  static Json parse(std::string_view text);

  // The same, but it also takes half a surrogate pair and bytes that are not UTF-8, as JavaScript does.
  static Json parse_leniently(std::string_view text);
  // For a text that another program will read too. If the result is missing, `fault` says why.
  static Json parse_strictly(std::string_view text, Fault& fault);
  // Is shown a document's members one by one, and has trees built of only those that it takes.
  class Reader {
   public:
    enum class Use { pass_over, look_into, take };
    virtual ~Reader() = default;
    // `depth` counts the objects around the one that has this member.
    virtual Use choose(size_t depth, std::string_view key) = 0;
    // The member that was chosen last. Its value lasts only for this call.
    virtual void take(size_t depth, std::string_view key, const Json& value) = 0;
  };
  // Checks all that parse_strictly() does, in one pass. `reader` may be shown a member twice.
  static std::optional<Fault> read_strictly(std::string_view text, Reader& reader);
  // At least the memory that parse() takes for this text, which can be thirty times its size.
  static uint64_t memory_for(std::string_view text);
  // The line at which a text stops being JSON.
  static size_t line_of_fault(std::string_view text);

  explicit operator bool() const { return value_ != nullptr; }
  bool is_object() const;
  bool is_array() const;
  bool is_string() const;
  bool is_null() const;  // Or missing.

  Json operator[](std::string_view key) const;
  // Visits an object's members, or an array's values with empty keys, until `visit` is false. Each value that
  // it is shown lasts only as long as this one does.
  bool all_of(const std::function<bool(std::string_view key, const Json& value)>& visit) const;
  // An object's. Each key lasts as long as its value.
  std::vector<std::pair<std::string_view, Json>> members() const;

  // By JSON Pointer (RFC 6901), such as `/user/login`.
  Json at(std::string_view pointer) const;
  // A string; or a whole number in digits, since ids come as either. Otherwise empty.
  std::string text() const;
  // A string, for as long as the document lasts. Otherwise empty.
  std::string_view view() const;
  std::optional<double> number() const;
  // A whole number that is not negative. Otherwise zero.
  uint64_t count() const;
  std::optional<bool> boolean() const;
  // An array's values. Any other value stands for a list of one.
  std::vector<Json> items() const;

  // These change the document, so what was taken from under this value before is no longer valid. Each does
  // nothing to a value of another kind.
  void keep_members(const std::function<bool(std::string_view key, const Json& value)>& keep);
  void keep_items(const std::function<bool(const Json& item)>& keep);
  void set(std::string_view key, std::string_view text);

  // Sets what the pointer names to a JSON text. The object that holds it must exist.
  void put(std::string_view pointer, std::string_view json);
  // Replaces each string below this by what `change` makes of it and of the nearest key.
  using Change = std::function<std::string(std::string_view key, std::string_view text)>;
  void change_strings(const Change& change, std::string_view key = "");

  std::string dump() const;

 private:
  struct StrictPass;
  // Each becomes some other character that is not ASCII.
  static std::string without_half_surrogates(std::string_view text);
  explicit Json(std::shared_ptr<const void> value) : value_(std::move(value)) {}
  std::shared_ptr<const void> value_;
};

bool is_utf8(std::string_view text);

}  // namespace outgate
