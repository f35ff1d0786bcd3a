#include "base/json.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>

namespace outgate {
namespace {

namespace json = boost::json;

const json::value& value_of(const std::shared_ptr<const void>& pointer) {
  static const json::value none;
  return pointer ? *static_cast<const json::value*>(pointer.get()) : none;
}

}  // namespace

Json Json::parse(std::string_view text) {
  json::parse_options options;
  options.max_depth = 128;
  json::error_code error;
  json::value value = json::parse(text, error, {}, options);
  return error ? Json() : Json(std::make_shared<const json::value>(std::move(value)));
}

bool Json::is_object() const { return value_of(value_).is_object(); }

Json Json::at(std::string_view pointer) const {
  json::error_code error;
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

}  // namespace outgate
