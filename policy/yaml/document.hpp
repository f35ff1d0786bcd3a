// A strict view of a YAML or JSON document. Every mistake is reported with its file and line.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace outgate {

class Node {
 public:
  // A built-in text is not first measured, which would take as long again.
  enum class Source { user, built_in };
  // An empty document gives a null node.
  static Node parse(const std::string& text, const std::string& file_name, Source source = Source::user);

  bool is_null() const { return kind_ == Kind::null; }
  bool is_map() const { return kind_ == Kind::map; }
  // `FILE:LINE`
  std::string location() const;
  const std::string& file_name() const { return *file_name_; }
  // The key that this node is the value of, or is in the list of.
  const std::string& key() const { return key_; }

  const std::string& text() const;
  bool boolean() const;
  // A list that is not empty. A single value stands for a list of one.
  std::vector<Node> items() const;
  // The same, but it may be empty or left blank.
  std::vector<Node> items_or_none() const;
  // A map's values, each with its key().
  const std::vector<Node>& entries() const;

  // Rejects a map that has any other key.
  void permit_keys(const std::vector<std::string_view>& keys, std::string_view what) const;
  const Node* find(std::string_view key) const;

  const Node& require(std::string_view key) const;
  // Every value in it becomes a string.
  std::string to_json() const;
  // On one line.
  std::string to_yaml() const;

  [[noreturn]] void reject(std::string_view message) const;

  // Returns `parser(text())`, and adds this node's place to an Error that it throws.
  template <typename Parser>
  auto read(Parser parser) const {
    const std::string& value = text();
    return locate([&] { return parser(value); });
  }
  template <typename Work>
  auto locate(Work work) const {
    try {
      return work();
    } catch (const Error& error) {
      reject(error.what());
    }
  }

 private:
  friend class NodeBuilder;
  enum class Kind { null, text, list, map };

  Kind kind_ = Kind::null;
  std::shared_ptr<const std::string> file_name_;
  int line_ = 1;
  std::string key_;
  std::string text_;
  std::vector<Node> children_;
};

// In quotes, unless YAML would read it as it stands, also inside brackets.
std::string yaml_scalar(std::string_view text);

// What is done to a text before yaml-cpp may load it.
// yaml-cpp does not end a line at a lone CR, so a comment would swallow the rules after it.
std::string without_lone_returns(std::string text);

// Some editors also end a line at these, and would show what follows as a rule, though it is part of a
// comment.
void reject_hidden_lines(std::string_view text, const std::string& file_name);

// yaml-cpp takes about 500 bytes for each value, and 100 for each bracket and comma before it gives the
// first. It also finds endless empty documents in some malformed texts.
bool has_more_values(const std::string& text, size_t most);

}  // namespace outgate
