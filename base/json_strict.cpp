// Reads JSON that another program will read too, and so must have only one meaning. simdjson does the
// reading, since it is quick over strings with escapes, and source code in a prompt is little else.
#include <simdjson.h>

#include <boost/json/parse.hpp>

#include "base/json.hpp"
#include "base/json_tree.hpp"
#include "base/text.hpp"

namespace outgate {

namespace json = boost::json;
namespace ondemand = simdjson::ondemand;
using ondemand::json_type;

// Its functions throw a Json::Fault, or simdjson's own error.
struct Json::StrictPass {
  size_t values = 0;
  std::vector<std::string_view> keys;  // Of the objects that are open.

  json_type begin(ondemand::value& from, size_t depth) {
    const json_type type = from.type();
    if (++values > kMaxValues) throw Fault::too_many_values;
    if ((type == json_type::object || type == json_type::array) && depth > kMaxDepth) throw Fault::too_deep;
    return type;
  }

  // simdjson refuses numbers of more than 64 bits, which schemas do have.
  static json::value scalar(ondemand::value& from) {
    boost::system::error_code error;
    json::value value = json::parse(from.raw_json_token(), error);
    if (error) throw Fault::malformed;
    return value;
  }

  void copy(ondemand::value from, json::value& to, size_t depth) {
    const json_type type = begin(from, depth);
    if (type == json_type::object) {
      json::object& object = to.emplace_object();
      for (ondemand::field member : from.get_object()) {
        const auto [added, is_new] = object.emplace(std::string_view(member.unescaped_key()), nullptr);
        if (!is_new) throw Fault::repeated_key;
        copy(member.value(), added->value(), depth + 1);
      }
    } else if (type == json_type::array) {
      json::array& array = to.emplace_array();
      for (ondemand::value item : from.get_array()) copy(item, array.emplace_back(nullptr), depth + 1);
    } else if (type == json_type::string) {
      to = std::string_view(from.get_string());
    } else {
      to = scalar(from);
    }
  }

  // With no reader, it only checks.
  void show(ondemand::value from, Reader* reader, size_t depth, size_t objects) {
    const json_type type = begin(from, depth);
    if (type == json_type::object) {
      show_members(from.get_object(), reader, depth + 1, objects);
    } else if (type == json_type::array) {
      for (ondemand::value item : from.get_array()) show(item, reader, depth + 1, objects);
    } else if (type == json_type::string) {
      static_cast<void>(std::string_view(from.get_string()));
    } else {
      scalar(from);
    }
  }

  void show_members(ondemand::object object, Reader* reader, size_t depth, size_t objects) {
    const size_t before = keys.size();
    for (ondemand::field member : object) {
      const std::string_view key = keys.emplace_back(member.unescaped_key());
      const Reader::Use use = reader != nullptr ? reader->choose(objects, key) : Reader::Use::pass_over;
      if (reader != nullptr && use == Reader::Use::take) {
        JsonTree tree;
        copy(member.value(), tree.root, depth);
        reader->take(objects, key, Json({std::shared_ptr<const void>(), &tree.root}));
      } else {
        show(member.value(), use == Reader::Use::look_into ? reader : nullptr, depth, objects + 1);
      }
    }
    const std::span<std::string_view> own = std::span(keys).subspan(before);
    std::ranges::sort(own, {}, [](std::string_view key) { return std::pair(key.size(), key); });
    if (std::ranges::adjacent_find(own) != own.end()) throw Fault::repeated_key;
    keys.resize(before);
  }

  template <typename Read>
  static std::optional<Fault> over(std::string_view text, const Read& read) {
    // In an array, a lone value is read like any other, and whatever follows it shows.
    std::string padded;
    padded.reserve(text.size() + 2 + simdjson::SIMDJSON_PADDING);
    padded.append("[").append(text).append("]");
    try {
      ondemand::parser parser;
      ondemand::document document = parser.iterate(padded);
      StrictPass pass{.values = 1};
      size_t count = 0;
      for (ondemand::value root : document.get_array()) {
        if (++count > 1) throw Fault::malformed;
        read(pass, root);
      }
      if (count == 1 && document.current_location().error() != simdjson::SUCCESS) return std::nullopt;
    } catch (const simdjson::simdjson_error&) {
    } catch (const Fault& fault) {
      if (fault != Fault::malformed) return fault;
    }
    // JavaScript leaves these where it cuts a string in the middle of an emoji.
    if (contains(text, "\\ud")) {
      if (const std::string mended = without_half_surrogates(text); mended != text) return over(mended, read);
    }
    return Fault::malformed;
  }
};

Json Json::parse_strictly(std::string_view text, Fault& fault) {
  std::shared_ptr<JsonTree> tree;
  const std::optional<Fault> found = StrictPass::over(text, [&](StrictPass& pass, ondemand::value root) {
    tree = std::make_shared<JsonTree>();
    pass.copy(root, tree->root, 1);
  });
  fault = found.value_or(fault);
  return found ? Json() : Json({tree, &tree->root});
}

std::optional<Json::Fault> Json::read_strictly(std::string_view text, Reader& reader) {
  return StrictPass::over(text,
                          [&](StrictPass& pass, ondemand::value root) { pass.show(root, &reader, 1, 0); });
}

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text); }

}  // namespace outgate
