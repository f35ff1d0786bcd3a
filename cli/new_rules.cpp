#include "cli/new_rules.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "cli/options.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxPolicySize = 4 * kMiB;

// Its allow rules, and then all the rest.
std::vector<std::string> meaning_of(const Node& root, const std::string& added = "") {
  std::vector<std::string> parts, others;
  for (const Node& entry : root.is_null() ? std::vector<Node>() : root.entries()) {
    if (entry.key() != "allow") others.push_back(entry.key() + entry.to_json());
    for (const Node& item : entry.key() == "allow" ? entry.items_or_none() : std::vector<Node>())
      parts.push_back(item.to_json());
  }
  if (!added.empty()) parts.push_back(added);
  parts.insert(parts.end(), others.begin(), others.end());
  return parts;
}

// Texts in which the item might stand at the end of the list. The parser says which of them is right.
std::vector<std::string> insertions(const std::string& text, const std::string& item) {
  const std::string newline = contains(text, "\r\n") ? "\r\n" : "\n";
  const std::string whole = text.empty() || text.ends_with('\n') ? text : text + newline;
  std::string indent;
  size_t start = std::string::npos, end = 0;
  for (const std::string_view line : split(without_bom(whole), "\n")) {
    const auto at = static_cast<size_t>(line.data() - whole.data());
    const std::string_view content = trim(line);
    if (start == std::string::npos) {
      if (trim(cut(line, ":").before, "\"'") != "allow") continue;
      start = at;
    } else if (content.empty() || content.starts_with('#')) {
      continue;
    } else if (!contains(" \t-]", line.substr(0, 1)) || content == "---") {
      break;
    } else if (indent.empty() && content.starts_with('-')) {
      indent = line.substr(0, line.find('-') + 1);
    }
    end = at + line.size() + 1;
  }
  if (start == std::string::npos) return {fmt::format("{0}allow:{1}  - {2}{1}", whole, newline, item)};
  std::vector<std::string> texts{
      std::string(whole).insert(end, fmt::format("{} {}{}", indent.empty() ? "  -" : indent, item, newline))};
  constexpr size_t kMaxTries = 16;
  for (size_t at = whole.rfind(']', end - 1);
       at != std::string::npos && at > start && texts.size() < kMaxTries; at = whole.rfind(']', at - 1)) {
    for (const char* comma : {", ", ""}) texts.push_back(std::string(whole).insert(at, comma + item));
  }
  return texts;
}

bool loads(const std::string& text, const std::string& file, std::string& why) {
  try {
    load_policy_text(text, file);
    return true;
  } catch (const Error& error) {
    why = error.what();
    return false;
  }
}

}  // namespace

// It is loaded here first, since only this machine's clients know their registries.
std::string rule_order(const std::string& key, const std::string& rule) {
  PolicyOptions options;
  (key == "allow" ? options.allow : options.deny).push_back(rule);
  JsonObject order, registries;
  if (rule.starts_with("packages:")) {
    for (const auto& [name, urls] : load_policy(options).inputs.registries)
      registries.raw(name, json_array(urls, JsonObject::quote));
    order.raw("registries", registries.done());
  }
  return order.text(key, rule).done();
}

std::string with_allow_rule(const std::string& text, const std::string& file, const std::string& rule) {
  if (rule.empty()) fail("no one rule allows just this; write one in {} yourself", file);
  if (printable(rule, rule.size()) != rule)
    fail("the rule has characters that are not plain; write it in {} yourself", file);
  const std::string item = rule.starts_with('{') ? rule : yaml_scalar(rule);
  const std::string added = Node::parse('[' + item + ']', "the rule").items().front().to_json();
  const Node root = Node::parse(text, file);
  if (is_one_of(added, meaning_of(root))) return text;
  for (const std::string& changed : insertions(text, item)) {
    try {
      if (meaning_of(Node::parse(changed, file)) == meaning_of(root, added)) return changed;
    } catch (const Error&) {  // That was not the place.
    }
  }
  fail("{} is laid out so that nothing can be added to its `allow`; add this yourself: {}", file, item);
}

RuleSaver::RuleSaver(std::string file, const std::string& rule) : file_(std::move(file)) {
  if (std::error_code error; !std::filesystem::is_regular_file(file_, error))
    fail("there is no policy file {} to save the rule in", file_);
  if (access(file_.c_str(), W_OK) != 0) fail_errno("cannot write {}", file_);
  before_ = read_file(file_, kMaxPolicySize);
  after_ = with_allow_rule(before_, file_, rule);
  // One that is only a part of a policy may not load by itself.
  if (std::string why; loads(before_, file_, why) && !loads(after_, file_, why))
    fail("the rule was not saved, since the policy would no longer load: {}", why);
}

void RuleSaver::save() const {
  if (read_file(file_, kMaxPolicySize) != before_)
    fail("the rule was not saved, since {} has just been changed", file_);
  const Fd file(open(file_.c_str(), O_WRONLY | O_CLOEXEC));
  // The file grows first, so that a full disk leaves it as it was.
  const auto size = static_cast<off_t>(before_.size());
  const bool has_grown = file && lseek(file.get(), size, SEEK_SET) == size &&
                         write_all(file.get(), std::string(after_.size() - before_.size(), '\n'));
  if (!has_grown || lseek(file.get(), 0, SEEK_SET) != 0 || !write_all(file.get(), after_))
    fail_errno("cannot write {}", file_);
}

}  // namespace outgate
