// Reads JSON that another program will read too, and so must have only one meaning.
#include <algorithm>
#include <array>
#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/monotonic_resource.hpp>
#include <boost/json/value_stack.hpp>
#include <deque>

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

// Boost is slow on strings that have escapes, and source code in a prompt is little else. So those of plain
// ASCII with one-letter escapes are decoded here, and the parser is given an empty string in the place of
// each.
class Unescaped {
 public:
  explicit Unescaped(std::string_view text) {
    size_t copied = 0, number = 0;
    for (size_t at = text.find('"'); at < text.size(); at = text.find('"', at + 1), ++number) {
      const size_t start = at + 1;
      at = std::min(text.find('"', start), text.size());
      if (text.substr(start, at - start).find('\\') == std::string_view::npos) continue;
      at = closing_quote(text, at);
      if (at == text.size() || !decode(number, text.substr(start, at - start))) continue;
      rest_.append(text.substr(copied, start - copied));
      copied = at;
    }
    for_parser_ = copied == 0 ? text : std::string_view(rest_.append(text.substr(copied)));
  }

  std::string_view for_parser() const { return for_parser_; }

  // For each key and string in turn, with the last part that the parser read of it.
  std::string_view next(std::string_view parsed) {
    const size_t number = seen_++;
    if (strings_.empty() || strings_.front().first != number) return parsed;
    current_ = std::move(strings_.front().second);
    strings_.pop_front();
    return current_;
  }

 private:
  static constexpr size_t kShortest = 64;

  // The first quote from `at` that an even number of backslashes stands before.
  static size_t closing_quote(std::string_view text, size_t at) {
    while (at < text.size() && (at - text.find_last_not_of('\\', at - 1)) % 2 == 0)
      at = std::min(text.find('"', at + 1), text.size());
    return at;
  }

  bool decode(size_t number, std::string_view raw) {
    static constexpr std::array<char, 256> kEscapes = [] {
      std::array<char, 256> table{};
      const std::string_view letters = "\"\\/bfnrt", meanings = "\"\\/\b\f\n\r\t";
      for (size_t i = 0; i < letters.size(); ++i)
        table.at(static_cast<unsigned char>(letters[i])) = meanings[i];
      return table;
    }();
    if (raw.size() < kShortest) return false;
    std::string decoded(raw.size(), '\0');
    char* to = decoded.data();
    for (const char* from = raw.data(); from < raw.data() + raw.size(); ++from) {
      const auto byte = static_cast<unsigned char>(*from);
      if (byte < 0x20 || byte > 0x7f) return false;
      *to = byte == '\\' ? kEscapes[static_cast<unsigned char>(*++from)] : *from;
      if (*to++ == '\0') return false;
    }
    decoded.resize(static_cast<size_t>(to - decoded.data()));
    strings_.emplace_back(number, std::move(decoded));
    return true;
  }

  std::string rest_;
  std::string_view for_parser_;
  std::deque<std::pair<size_t, std::string>> strings_;  // By their number among keys and strings.
  size_t seen_ = 0;
  std::string current_;
};

class Builder {
 public:
  explicit Builder(Unescaped* strings) : strings_(strings) {}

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
    key_ += strings_->next(part);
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
    stack.push_string(strings_->next(part));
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
    return ++values_ <= Json::kMaxValues || stop(Fault::too_many_values, error);
  }
  bool stop(Fault why, json::error_code& error) {
    fault = why;
    error = json::error::syntax;
    return false;
  }

  Unescaped* strings_;
  std::string key_;
  std::vector<size_t> keys_;  // Hashes, of the objects that are open.
  size_t values_ = 0;
};

}  // namespace

Json Json::parse_strictly(std::string_view text, Fault& fault) {
  json::parse_options options;
  options.max_depth = kMaxDepth;
  Unescaped strings(text);
  const std::string_view rest = strings.for_parser();
  json::basic_parser<Builder> parser(options, &strings);
  json::error_code error;
  const size_t read = parser.write_some(false, rest.data(), rest.size(), error);
  fault = error == json::error::too_deep ? Fault::too_deep : parser.handler().fault;
  // JavaScript leaves these where it cuts a string in the middle of an emoji.
  if (error && fault == Fault::malformed && text.find("\\ud") != std::string_view::npos) {
    if (const std::string mended = without_half_surrogates(text); mended != text)
      return parse_strictly(mended, fault);
  }
  if (error || read != rest.size()) return {};
  const std::shared_ptr<Parsed>& document = parser.handler().document;
  return Json({document, &document->root.emplace(parser.handler().stack.release())});
}

}  // namespace outgate
