// Values that credentials, verifiers, providers and services have in common. Each reader throws an Error.
#pragma once

#include "base/text.hpp"
#include "policy/match/host_pattern.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {

void check_account_name(const Node& node);
HostPattern parse_bound_host(std::string_view text);
Url parse_secure_url(std::string_view text);
std::string parse_word(std::string_view text);
std::string parse_path(std::string_view text);
std::string parse_pointer(std::string_view text);
std::string parse_variable(std::string_view text);
std::string parse_header(std::string_view text);
std::string parse_parameter(std::string_view text);
std::string parse_placeholder(std::string_view text);
std::string parse_username(std::string_view text);

// A key whose list is kept as words with spaces between.
template <typename Owner>
struct ListKey {
  std::string_view key;
  std::string Owner::*words;
  std::string (*parse)(std::string_view) = parse_word;

  void add(const Node& map, Owner& owner) const {
    const Node* list = map.find(key);
    if (list == nullptr) return;
    std::string& all = owner.*words;
    for (const Node& item : list->items()) all += (all.empty() ? "" : " ") + item.read(parse);
  }
};

template <typename Lists>
std::vector<std::string_view> keys_of(const Lists& lists, std::string_view others) {
  std::vector<std::string_view> keys = split_words(others, " ");
  for (const auto& list : lists) keys.push_back(list.key);
  return keys;
}

}  // namespace outgate
