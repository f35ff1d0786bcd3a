#include "policy/yaml/document.hpp"

#include <yaml-cpp/yaml.h>

#include <yaml-cpp/depthguard.h>
#include <algorithm>
#include <set>

#include "base/encoding.hpp"
#include "base/file.hpp"
#include "base/json.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"

namespace outgate {

namespace {

constexpr int kMaxDepth = 16;
constexpr size_t kMaxBytes = 64 * kMiB;
constexpr size_t kMaxValues = kMaxBytes / sizeof(Node);
constexpr std::string_view kTooManyValues = "the policy has too many values, counting each use of an alias";

}  // namespace

// Copies yaml-cpp's graph into a tree. Aliases are expanded here, so this is where their growth is bounded.
class NodeBuilder {
 public:
  explicit NodeBuilder(const std::string& file_name) : file_name_(std::make_shared<std::string>(file_name)) {}

  Node build(const YAML::Node& source, const std::string& key, int line, int depth) {
    Node node;
    node.file_name_ = file_name_;
    node.key_ = key;
    node.line_ = line;
    if (depth > kMaxDepth) node.reject(fmt::format("values are nested more than {} deep", kMaxDepth));
    bytes_ += sizeof(Node) + key.size() + (source.IsScalar() ? source.Scalar().size() : 0);
    if (bytes_ > kMaxBytes) node.reject(kTooManyValues);
    if (source.Tag().size() > 1 && source.Tag().starts_with('!')) {
      node.reject(fmt::format("the tag `{}` has no meaning in a policy; remove it", source.Tag()));
    }

    if (source.IsScalar()) {
      node.kind_ = Node::Kind::text;
      node.text_ = source.Scalar();
      if (std::ranges::any_of(trim(node.text_), is_control))
        node.reject("this value has a line break or control character");
    } else if (source.IsSequence()) {
      node.kind_ = Node::Kind::list;
      for (const YAML::Node& item : source) {
        node.children_.push_back(build(item, key, item.IsNull() ? line : item.Mark().line + 1, depth + 1));
      }
    } else if (source.IsMap()) {
      node.kind_ = Node::Kind::map;
      add_entries(node, source, depth);
    }
    return node;
  }

 private:
  void add_entries(Node& map, const YAML::Node& source, int depth) {
    std::set<std::string> seen;
    for (const auto& entry : source) {
      if (!entry.first.IsScalar()) map.reject("a key here is not plain text");
      const std::string& key = entry.first.Scalar();
      map.children_.push_back(build(entry.second, key, entry.first.Mark().line + 1, depth + 1));
      if (!seen.insert(key).second) {
        map.children_.back().reject(fmt::format("the key `{}` is repeated; merge the two into one", key));
      }
    }
  }

  std::shared_ptr<const std::string> file_name_;
  size_t bytes_ = 0;
};

namespace {

std::string_view syntax_remedy(std::string_view message, std::string_view text) {
  if (text.starts_with("```")) return "; remove the Markdown fence";
  if (contains(text, "\xc2\xa0"))
    return "; the file has no-break spaces, which YAML does not take for spaces";
  if (contains(message, "anchor") || contains(message, "alias"))
    return "; put a value that starts with `*` in quotes";
  if (contains(message, "tab") || contains(text, "\n\t")) return "; indent with spaces";
  return "; check the indentation, brackets and quotes here";
}

}  // namespace

Node Node::parse(const std::string& text, const std::string& file_name, Source source) {
  std::vector<YAML::Node> documents;
  try {
    const std::string plain = without_lone_returns(text);
    reject_hidden_lines(plain, file_name);
    if (source == Source::user && has_more_values(plain, kMaxValues))
      fail("{}:1: {}", file_name, kTooManyValues);
    documents = YAML::LoadAll(plain);
  } catch (const YAML::DeepRecursion& error) {
    fail("{}:{}: values are nested more than {} deep", file_name, std::max(error.mark.line, 0) + 1,
         kMaxDepth);
  } catch (const YAML::Exception& error) {
    fail("{}:{}: not valid YAML: {}{}", file_name, std::max(error.mark.line, 0) + 1, error.msg,
         syntax_remedy(error.msg, text));
  }
  std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
  if (documents.size() > 1) {
    fail("{}:{}: a second document starts here; a policy is one document", file_name,
         documents[1].Mark().line + 1);
  }
  if (documents.empty()) return NodeBuilder(file_name).build(YAML::Node(), "", 1, 0);
  return NodeBuilder(file_name).build(documents[0], "", documents[0].Mark().line + 1, 0);
}

std::string Node::location() const { return fmt::format("{}:{}", *file_name_, line_); }

void Node::reject(std::string_view message) const {
  if (!is_utf8(text_)) fail("{}: this value is not UTF-8; save the file as that", location());
  const bool is_typeset = contains(text_, "“") || contains(text_, "‘");
  fail("{}: {}{}", location(), message, is_typeset ? ". YAML knows only straight quotes" : "");
}

const std::string& Node::text() const {
  if (kind_ == Kind::list || kind_ == Kind::map) reject(fmt::format("`{}` takes a single value here", key_));
  if (text_.empty()) reject(fmt::format("`{}` has a blank value; give one, or remove it", key_));
  return text_;
}

bool Node::boolean() const {
  const std::string word = lower(text());
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  reject(fmt::format("`{}` is `{}`; write true or false", key_, text_));
}

std::vector<Node> Node::items() const {
  std::vector<Node> all = items_or_none();
  if (all.empty()) reject(fmt::format("`{}` is empty; list at least one value, or remove the key", key_));
  return all;
}

std::vector<Node> Node::items_or_none() const {
  if (kind_ == Kind::list || kind_ == Kind::null) return children_;
  return {*this};
}

const std::vector<Node>& Node::entries() const {
  if (kind_ != Kind::map) {
    reject(
        fmt::format("{} must be a map of `key: value` lines", key_.empty() ? "a policy" : '`' + key_ + '`'));
  }
  return children_;
}

void Node::permit_keys(const std::vector<std::string_view>& keys, std::string_view what) const {
  for (const Node& entry : entries()) {
    if (is_one_of(entry.key_, keys)) continue;
    entry.reject(
        fmt::format("`{}` is not a key of {}; {}", entry.key_, what, suggest_among(entry.key_, keys)));
  }
}

const Node& Node::require(std::string_view key) const {
  const Node* found = find(key);
  if (found == nullptr) reject(fmt::format("`{}` has no `{}`; add it", key_, key));
  return *found;
}

std::string Node::to_json() const {
  std::string out;
  if (kind_ != Kind::map && kind_ != Kind::list) {
    append_json_string(out, text_);
    return out;
  }
  for (const Node& child : children_) {
    if (!out.empty()) out += ',';
    if (is_map()) append_json_string(out, child.key_);
    out.append(is_map() ? ":" : "").append(child.to_json());
  }
  return is_map() ? '{' + out + '}' : '[' + out + ']';
}

std::string yaml_scalar(std::string_view text) {
  const bool is_plain = is_made_of(text, "/._-*~$: ") && !contains("*-: ", text.substr(0, 1)) &&
                        !contains(": ", text.substr(text.size() - 1)) && !contains(text, ": ") &&
                        !is_word_of(lower(text), "null ~");
  return is_plain ? std::string(text) : JsonObject::quote(text);
}

std::string Node::to_yaml() const {
  if (kind_ == Kind::null) return "null";
  if (kind_ == Kind::text) return yaml_scalar(text_);
  std::vector<std::string> parts;
  parts.reserve(children_.size());
  for (const Node& child : children_)
    parts.push_back((is_map() ? yaml_scalar(child.key_) + ": " : "") + child.to_yaml());
  return is_map() ? '{' + join(parts, ", ") + '}' : '[' + join(parts, ", ") + ']';
}

const Node* Node::find(std::string_view key) const {
  const auto found = std::ranges::find(entries(), key, &Node::key_);
  return found == children_.end() ? nullptr : &*found;
}

}  // namespace outgate
