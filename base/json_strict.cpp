// Reads JSON that another program will read too, and so must have only one meaning.
#include <algorithm>
#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/monotonic_resource.hpp>
#include <boost/json/value_stack.hpp>

#include "base/json.hpp"

namespace outgate {
namespace {

namespace json = boost::json;
using Fault = Json::Fault;

// Values that do not count references to their memory cost nothing to free.
struct Parsed {
  json::monotonic_resource memory;
  std::optional<json::value> root;
};

class Builder {
 public:
  static constexpr size_t max_object_size = json::object::max_size();
  static constexpr size_t max_array_size = json::array::max_size();
  static constexpr size_t max_key_size = json::string::max_size();
  static constexpr size_t max_string_size = json::string::max_size();

  std::shared_ptr<Parsed> document = std::make_shared<Parsed>();
  json::value_stack stack;
  Fault fault = Fault::malformed;

  bool on_document_begin(json::error_code& /*error*/) {
    stack.reset(&document->memory);
    return true;
  }
  static bool on_document_end(json::error_code& /*error*/) { return true; }
  bool on_array_begin(json::error_code& error) { return count(error); }
  bool on_object_begin(json::error_code& error) { return count(error); }
  bool on_array_end(size_t size, json::error_code& /*error*/) {
    stack.push_array(size);
    return true;
  }
  bool on_object_end(size_t size, json::error_code& error) {
    const auto own = keys_.end() - static_cast<ptrdiff_t>(size);
    std::sort(own, keys_.end());
    if (std::adjacent_find(own, keys_.end()) != keys_.end()) return stop(Fault::repeated_key, error);
    keys_.erase(own, keys_.end());
    stack.push_object(size);
    return true;
  }
  bool on_key_part(json::string_view part, size_t /*size*/, json::error_code& /*error*/) {
    key_ += part;
    return true;
  }
  bool on_key(json::string_view part, size_t /*size*/, json::error_code& /*error*/) {
    key_ += part;
    keys_.push_back(std::hash<std::string>()(key_));
    stack.push_key(key_);
    key_.clear();
    return true;
  }
  bool on_string_part(json::string_view part, size_t /*size*/, json::error_code& /*error*/) {
    stack.push_chars(part);
    return true;
  }
  bool on_string(json::string_view part, size_t /*size*/, json::error_code& error) {
    stack.push_string(part);
    return count(error);
  }
  static bool on_number_part(json::string_view /*part*/, json::error_code& /*error*/) { return true; }
  bool on_int64(int64_t value, json::string_view /*text*/, json::error_code& error) {
    stack.push_int64(value);
    return count(error);
  }
  bool on_uint64(uint64_t value, json::string_view /*text*/, json::error_code& error) {
    stack.push_uint64(value);
    return count(error);
  }
  bool on_double(double value, json::string_view /*text*/, json::error_code& error) {
    stack.push_double(value);
    return count(error);
  }
  bool on_bool(bool value, json::error_code& error) {
    stack.push_bool(value);
    return count(error);
  }
  bool on_null(json::error_code& error) {
    stack.push_null();
    return count(error);
  }
  static bool on_comment_part(json::string_view /*part*/, json::error_code& /*error*/) { return true; }
  static bool on_comment(json::string_view /*part*/, json::error_code& /*error*/) { return true; }

 private:
  bool count(json::error_code& error) {
    return ++values_ <= Json::kMostValues || stop(Fault::too_many_values, error);
  }
  bool stop(Fault why, json::error_code& error) {
    fault = why;
    error = json::error::syntax;
    return false;
  }

  std::string key_;
  std::vector<size_t> keys_;  // Hashes, of the objects that are open.
  size_t values_ = 0;
};

}  // namespace

Json Json::parse_strictly(std::string_view text, Fault& fault) {
  json::parse_options options;
  options.max_depth = kDeepest;
  json::basic_parser<Builder> parser(options);
  json::error_code error;
  const size_t read = parser.write_some(false, text.data(), text.size(), error);
  fault = error == json::error::too_deep ? Fault::too_deep : parser.handler().fault;
  // JavaScript leaves these where it cuts a string in the middle of an emoji.
  if (error && fault == Fault::malformed && text.find("\\ud") != std::string_view::npos) {
    if (const std::string mended = without_half_surrogates(text); mended != text)
      return parse_strictly(mended, fault);
  }
  if (error || read != text.size()) return {};
  const std::shared_ptr<Parsed>& document = parser.handler().document;
  return Json({document, &document->root.emplace(parser.handler().stack.release())});
}

}  // namespace outgate
