// Reads JSON that another program will read too, and so must have only one meaning. simdjson does the
// reading, since it is quick over strings with escapes, and source code in a prompt is little else.
#include <simdjson.h>

#include <boost/json/parse.hpp>

#include "base/json.hpp"
#include "base/json_tree.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

namespace json = boost::json;
using simdjson::ondemand::json_type;

struct Parsed : JsonTree {
  size_t values = 0;

  // Throws a Json::Fault, or simdjson's own error.
  void copy(simdjson::ondemand::value from, json::value& to, size_t depth) {
    const json_type type = from.type();
    if (++values > Json::kMaxValues) throw Json::Fault::too_many_values;
    if ((type == json_type::object || type == json_type::array) && depth > Json::kMaxDepth)
      throw Json::Fault::too_deep;
    if (type == json_type::object) {
      json::object& object = to.emplace_object();
      for (simdjson::ondemand::field member : from.get_object()) {
        const auto [added, is_new] = object.emplace(std::string_view(member.unescaped_key()), nullptr);
        if (!is_new) throw Json::Fault::repeated_key;
        copy(member.value(), added->value(), depth + 1);
      }
    } else if (type == json_type::array) {
      json::array& array = to.emplace_array();
      for (simdjson::ondemand::value item : from.get_array())
        copy(item, array.emplace_back(nullptr), depth + 1);
    } else if (type == json_type::string) {
      to = std::string_view(from.get_string());
    } else {
      // simdjson refuses numbers of more than 64 bits, which schemas do have.
      boost::system::error_code error;
      to = json::parse(from.raw_json_token(), error);
      if (error) throw Json::Fault::malformed;
    }
  }
};

}  // namespace

Json Json::parse_strictly(std::string_view text, Fault& fault) {
  // In an array, a lone value is read like any other, and whatever follows it shows.
  std::string padded;
  padded.reserve(text.size() + 2 + simdjson::SIMDJSON_PADDING);
  padded.append("[").append(text).append("]");
  const auto parsed = std::make_shared<Parsed>();
  try {
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document document = parser.iterate(padded);
    parsed->copy(document.get_value(), parsed->root, 0);
    if (parsed->root.get_array().size() == 1 && document.current_location().error() != simdjson::SUCCESS)
      return Json({parsed, &parsed->root.get_array().front()});
    fault = Fault::malformed;
  } catch (const simdjson::simdjson_error&) {
    fault = Fault::malformed;
  } catch (const Fault& found) {
    fault = found;
  }
  // JavaScript leaves these where it cuts a string in the middle of an emoji.
  if (fault == Fault::malformed && contains(text, "\\ud")) {
    if (const std::string mended = without_half_surrogates(text); mended != text)
      return parse_strictly(mended, fault);
  }
  return {};
}

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text); }

}  // namespace outgate
