#include "policy/operations/s3_keys.hpp"

#include <expat.h>

#include <memory>

#include "base/text.hpp"

namespace outgate {
namespace {

// S3's own limits.
constexpr size_t kMaxKeys = 1000;
constexpr size_t kMaxKeySize = 1024;
constexpr size_t kMaxSize = 8 << 20;
// Of all the keys that servers can read in many ways, each of which is judged.
constexpr size_t kMaxOddSize = 16 << 10;

struct Reader {
  XML_Parser parser;
  std::vector<std::string> open;
  std::vector<std::string> keys;
  size_t objects = 0;

  void stop_unless(bool is_plain) const {
    if (!is_plain) XML_StopParser(parser, XML_FALSE);
  }
  void start(std::string_view name, const XML_Char** attributes) {
    const std::string_view parent = open.empty() ? "" : std::string_view(open.back());
    stop_unless(is_word_of(name, parent.empty()       ? "Delete"
                                 : parent == "Delete" ? "Object Quiet"
                                 : parent == "Object" ? "Key VersionId ETag LastModifiedTime Size"
                                                      : "") &&
                (parent.empty() || *attributes == nullptr) && keys.size() <= kMaxKeys);
    objects += name == "Object" ? 1 : 0;
    if (name == "Key") keys.emplace_back();
    open.emplace_back(name);
  }
};

Reader& reader_of(void* data) { return *static_cast<Reader*>(data); }

}  // namespace

std::optional<std::vector<std::string>> keys_to_delete(std::string_view xml) {
  // No comment, CDATA or document type, around which parsers split text differently, and no other encoding.
  const std::string start = lower(cut(xml, ">").before.substr(0, 200));
  if (xml.size() > kMaxSize || contains(xml, "<!") || xml.find("<?", 1) != std::string_view::npos ||
      contains(xml, {"\0", 1}) || (contains(start, "encoding") && !contains(start, "utf-8")))
    return std::nullopt;
  const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(XML_ParserCreate("UTF-8"),
                                                                       XML_ParserFree);
  if (!parser) return std::nullopt;
  Reader reader{parser.get()};
  XML_SetUserData(parser.get(), &reader);
  XML_SetElementHandler(
      parser.get(),
      [](void* data, const XML_Char* name, const XML_Char** more) { reader_of(data).start(name, more); },
      [](void* data, const XML_Char* /*name*/) { reader_of(data).open.pop_back(); });
  XML_SetCharacterDataHandler(parser.get(), [](void* data, const XML_Char* text, int size) {
    if (reader_of(data).open.back() == "Key")
      reader_of(data).keys.back().append(text, static_cast<size_t>(size));
  });
  const bool is_read =
      XML_Parse(parser.get(), xml.data(), static_cast<int>(xml.size()), XML_TRUE) == XML_STATUS_OK;
  if (!is_read || reader.keys.empty() || reader.keys.size() != reader.objects || is_one_of("", reader.keys))
    return std::nullopt;
  size_t odd_size = 0;
  for (const std::string& key : reader.keys) {
    odd_size += find_any(key, "%;\\") != std::string::npos || contains(key, "./") ? key.size() : 0;
    if (key.size() > kMaxKeySize || odd_size > kMaxOddSize) return std::nullopt;
  }
  return std::move(reader.keys);
}

}  // namespace outgate
