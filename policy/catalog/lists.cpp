#include "policy/catalog/lists.hpp"

#include "policy/catalog/definitions.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {
namespace {

CatalogLists read_entries(const std::vector<Node>& entries) {
  CatalogLists lists;
  for (const Node& entry : entries) {
    CatalogLists& one = lists.inner[entry.key()];
    if (entry.is_map()) {
      one = read_entries(entry.entries());
      continue;
    }
    for (const Node& item : entry.items_or_none()) one.patterns.emplace_back(item.text(), '/');
  }
  return lists;
}

}  // namespace

CatalogLists CatalogLists::read(std::string_view file) { return read_entries(catalog_entries(file)); }

const CatalogLists& CatalogLists::operator[](std::string_view key) const {
  static const CatalogLists none;
  const auto found = inner.find(key);
  return found != inner.end() ? found->second : none;
}

CatalogLists::Match CatalogLists::find(std::string_view text) const {
  for (const auto& [key, list] : inner) {
    for (const Glob& pattern : list.patterns) {
      if (pattern.matches(text)) return {key, pattern.text()};
    }
  }
  return {};
}

}  // namespace outgate
