#include "policy/operations/server_fetch.hpp"

#include "base/text.hpp"
#include "policy/match/glob.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {
namespace {

struct Kind {
  std::string_view word;
  Fetch bit;
  std::string_view names;  // Patterns.
};

constexpr auto kKinds = std::to_array<Kind>({
    {"web_search", kWebSearch,
     "web_search web_search_2* web_search_preview* websearchoptions gpt-*-search-* googlesearch "
     "googlesearchretrieval enterprisewebsearch web *:online openrouter:web_search"},
    {"web_fetch", kWebFetch, "web_fetch_2* urlcontext web-fetch openrouter:web_fetch"},
    {"mcp", kMcp, "mcp mcp_toolset mcpservers"},
    {"code_execution", kCodeExecution, "code_execution_2* code_interpreter codeexecution container shell"},
    {"urls", kUrls, "http:* https:*"},
});

Fetch parse_kind(std::string_view text) {
  std::vector<std::string_view> words;
  for (const Kind& kind : kKinds) {
    if (equals_ignoring_case(kind.word, text)) return kind.bit;
    words.push_back(kind.word);
  }
  fail("`server_fetch` is true, false or a list, and `{}` is not for that list; {}", text,
       suggest_among(text, words));
}

}  // namespace

unsigned read_server_fetch(const Node& node) {
  const std::vector<Node> items = node.items_or_none();
  if (items.size() == 1 && is_word_of(lower(items.front().text()), "true yes on false no off"))
    return items.front().boolean() ? ~0U : 0;
  unsigned bits = 0;
  for (const Node& item : items) bits |= item.read(parse_kind);
  return bits;
}

Fetch fetch_of(std::string_view name) {
  static const auto patterns = [] {
    std::vector<std::pair<Glob, Fetch>> all;
    for (const Kind& kind : kKinds) {
      for (const std::string_view text : split_words(kind.names, " "))
        all.emplace_back(Glob(std::string(text), Glob::kNoSeparator), kind.bit);
    }
    return all;
  }();
  for (const auto& [pattern, bit] : patterns) {
    if (pattern.matches(name.substr(0, 256))) return bit;
  }
  return kOtherFetch;
}

std::string server_fetch_text(unsigned bits) {
  std::vector<std::string> words;
  for (const Kind& kind : kKinds) {
    if ((bits & kind.bit) != 0) words.emplace_back(kind.word);
  }
  return (bits & kOtherFetch) != 0 ? "true" : '[' + join(words, ", ") + ']';
}

}  // namespace outgate
