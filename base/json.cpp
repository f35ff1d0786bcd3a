#include "base/json.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/stream_parser.hpp>

#include "base/json_tree.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

namespace json = boost::json;

const json::value& missing() {
  static const json::value none;
  return none;
}

inline const json::value& value_of(const std::shared_ptr<const void>& pointer) {
  return pointer ? *static_cast<const json::value*>(pointer.get()) : missing();
}

// Boost searches a small object in turn too, but with a call for each member.
const json::value* find_member(const json::object& object, std::string_view key) {
  constexpr size_t kSmall = 24;
  if (object.size() > kSmall) return object.if_contains(key);
  const auto found = std::ranges::find_if(
      object, [key](const json::key_value_pair& member) { return std::string_view(member.key()) == key; });
  return found != object.end() ? &found->value() : nullptr;
}

json::value& changing(const std::shared_ptr<const void>& pointer) {
  return const_cast<json::value&>(value_of(pointer));
}

std::shared_ptr<const void> read(std::string_view text, bool any_bytes) {
  json::parse_options options;
  options.max_depth = Json::kMaxDepth;
  options.allow_invalid_utf8 = any_bytes;
  boost::system::error_code error;
  const auto tree = std::make_shared<JsonTree>();
  tree->root = json::parse(text, error, tree->root.storage(), options);
  return error ? nullptr : std::shared_ptr<const void>(tree, &tree->root);
}

}  // namespace

std::string Json::without_half_surrogates(std::string_view text) {
  const auto is_half = [&](size_t at, std::string_view second_digits) {
    return at + 6 <= text.size() && equals_ignoring_case(text.substr(at, 3), "\\ud") &&
           contains(second_digits, text.substr(at + 3, 1));
  };
  std::string mended(text);
  for (size_t at = text.find('\\'); at != std::string_view::npos; at = text.find('\\', at + 2)) {
    if (is_half(at, "89abAB") && is_half(at + 6, "cdefCDEF")) {
      at += 6;
    } else if (is_half(at, "89abcdefABCDEF")) {
      mended.replace(at + 2, 2, "ff");
    }
  }
  return mended;
}

Json Json::parse(std::string_view text) { return Json(read(text, false)); }

Json Json::parse_leniently(std::string_view text) {
  std::shared_ptr<const void> value = read(text, true);
  return Json(value ? std::move(value) : read(without_half_surrogates(text), true));
}

uint64_t Json::memory_for(std::string_view text) {
  // A value is in the tree, and before that on a stack that doubles as it grows.
  const auto values = std::ranges::count_if(text, [](char c) { return c == ',' || c == '[' || c == '{'; });
  return text.size() + static_cast<uint64_t>(values) * 3 * sizeof(json::value);
}

size_t Json::line_of_fault(std::string_view text) {
  json::stream_parser parser;
  boost::system::error_code error;
  return static_cast<size_t>(std::ranges::count(text.substr(0, parser.write(text, error)), '\n')) + 1;
}

bool Json::is_array() const { return value_of(value_).is_array(); }
bool Json::is_string() const { return value_of(value_).is_string(); }
bool Json::is_null() const { return value_of(value_).is_null(); }
bool Json::is_object() const { return value_of(value_).is_object(); }

Json Json::at(std::string_view pointer) const {
  boost::system::error_code error;
  const json::value* found = value_of(value_).find_pointer(pointer, error);
  return value_ && found != nullptr ? Json({value_, found}) : Json();
}

std::string Json::text() const {
  const json::value& value = value_of(value_);
  if (value.is_string()) return std::string(value.get_string());
  if (value.is_int64()) return std::to_string(value.get_int64());
  return value.is_uint64() ? std::to_string(value.get_uint64()) : "";
}

std::optional<double> Json::number() const {
  const json::value& value = value_of(value_);
  return value.is_number() ? std::optional(value.to_number<double>()) : std::nullopt;
}

std::optional<bool> Json::boolean() const {
  const json::value& value = value_of(value_);
  return value.is_bool() ? std::optional(value.get_bool()) : std::nullopt;
}

std::vector<Json> Json::items() const {
  if (!value_of(value_).is_array()) return value_ ? std::vector{*this} : std::vector<Json>();
  std::vector<Json> items;
  for (const json::value& item : value_of(value_).get_array()) items.push_back(Json({value_, &item}));
  return items;
}

Json Json::operator[](std::string_view key) const {
  const json::value* found = is_object() ? find_member(value_of(value_).get_object(), key) : nullptr;
  return found != nullptr ? Json({value_, found}) : Json();
}

std::vector<std::pair<std::string_view, Json>> Json::members() const {
  std::vector<std::pair<std::string_view, Json>> members;
  if (!is_object()) return members;
  for (const json::key_value_pair& member : value_of(value_).get_object())
    members.emplace_back(member.key(), Json({value_, &member.value()}));
  return members;
}

void Json::keep_members(const std::function<bool(std::string_view key, const Json& value)>& keep) {
  if (!is_object()) return;
  json::object& object = changing(value_).get_object();
  json::object kept(object.storage());
  for (json::key_value_pair& member : object) {
    if (keep(member.key(), Json({value_, &member.value()})))
      kept.emplace(member.key(), std::move(member.value()));
  }
  object = std::move(kept);
}

void Json::keep_items(const std::function<bool(const Json& item)>& keep) {
  if (!is_array()) return;
  json::array& array = changing(value_).get_array();
  json::array kept(array.storage());
  for (json::value& item : array) {
    if (keep(Json({value_, &item}))) kept.push_back(std::move(item));
  }
  array = std::move(kept);
}

void Json::set(std::string_view key, std::string_view text) {
  if (is_object()) changing(value_).get_object()[key] = text;
}

void Json::put(std::string_view pointer, std::string_view json) {
  const size_t slash = pointer.rfind('/');
  const Json holder = at(pointer.substr(0, slash));
  const std::string key = replace_all(replace_all(pointer.substr(slash + 1), "~1", "/"), "~0", "~");
  if (const Json old = at(pointer)) {
    changing(old.value_) = value_of(parse(json).value_);
  } else if (holder.is_object()) {
    changing(holder.value_).get_object()[key] = value_of(parse(json).value_);
  }
}

void Json::change_strings(const Change& change, std::string_view key) {
  if (is_string()) changing(value_) = change(key, view());
  for (auto& [name, value] : members()) value.change_strings(change, name);
  if (!is_array()) return;
  for (Json& item : items()) item.change_strings(change, key);
}

std::string Json::dump() const { return json::serialize(value_of(value_)); }

std::string_view Json::view() const {
  return is_string() ? std::string_view(value_of(value_).get_string()) : "";
}

bool Json::all_of(const std::function<bool(std::string_view key, const Json& value)>& visit) const {
  const auto show = [&](std::string_view key, const json::value& value) {
    return visit(key, Json({std::shared_ptr<const void>(), &value}));
  };
  const json::value& value = value_of(value_);
  if (value.is_array())
    return std::ranges::all_of(value.get_array(), [&](const json::value& item) { return show("", item); });
  return !value.is_object() ||
         std::ranges::all_of(value.get_object(), [&](const json::key_value_pair& member) {
           return show(member.key(), member.value());
         });
}

uint64_t Json::count() const {
  const json::value& value = value_of(value_);
  return value.is_uint64()  ? value.get_uint64()
         : value.is_int64() ? static_cast<uint64_t>(std::max<int64_t>(0, value.get_int64()))
                            : 0;
}

}  // namespace outgate
