// `files` and `environment`.
#include "policy/load/parts.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxEntries = 1024;

void note_place(const Node& node, SandboxSpec& spec) {
  if (node.file_name().starts_with(kProfilePrefix)) {
    add_once(spec.profiles, node.file_name());
  } else if (spec.own_location.empty()) {
    spec.own_location = node.location();
  }
}

std::vector<Node> items_at(const Node& node, std::string_view key) {
  const Node* list = node.find(key);
  if (list == nullptr) return {};
  std::vector<Node> items = list->items_or_none();
  if (items.size() > kMaxEntries)
    list->reject(fmt::format("`{}` can have {} entries at most", key, kMaxEntries));
  return items;
}

// To YAML, a `~` that stands alone is null.
std::string path_of(const Node& item) {
  if (item.is_null()) item.reject("this entry is blank; for your home folder, write \"~\" in quotes");
  return item.text();
}

}  // namespace

void reject_sandbox_keys(const SandboxSpec& spec) {
  if (spec.own_location.empty()) return;
  fail(
      "{}: `files` and `environment` work only under `outgate run`; here the runtime owns those, so set them "
      "there",
      spec.own_location);
}

void add_file_rule(FileRule rule, SandboxSpec& spec) {
  if (rule.path.empty()) fail("the path is empty");
  if (rule.path.starts_with('~') && rule.path != "~" && !rule.path.starts_with("~/"))
    fail("`{}` names another user's home; write the whole path", rule.path);
  if (contains(rule.path, "**") || contains(replace_all(rule.path, "${", ""), "{"))
    fail("`{}` has `**` or braces; under `files`, `*` stands for part of one name, so list each depth",
         rule.path);
  spec.files.push_back(std::move(rule));
}

void read_files(const Node& node, SandboxSpec& spec) {
  node.permit_keys({"hide", "read_only", "writable", "scratch", "redact", "guard_git", "nested_sandboxes"},
                   "`files`");
  note_place(node, spec);
  const auto add = [&](std::string_view key, FileAccess access) {
    for (const Node& item : items_at(node, key)) {
      const FileRule rule{access, path_of(item), item.location()};
      item.locate([&] { add_file_rule(rule, spec); });
    }
  };
  add("hide", FileAccess::hidden);
  add("redact", FileAccess::hidden);
  for (const Node& item : items_at(node, "redact")) spec.redacted.push_back(path_of(item));
  add("read_only", FileAccess::read_only);
  add("writable", FileAccess::writable);
  for (const Node& item : items_at(node, "scratch")) spec.scratch.push_back(path_of(item));
  if (const Node* flag = node.find("guard_git")) spec.guards_git = flag->boolean() || spec.guards_git;
  if (const Node* flag = node.find("nested_sandboxes"))
    spec.allows_nesting = flag->boolean() && spec.allows_nesting != false;
}

void read_environment(const Node& node, SandboxSpec& spec) {
  node.permit_keys({"remove", "set"}, "`environment`");
  note_place(node, spec);
  for (const Node& item : items_at(node, "remove")) {
    if (!is_made_of(item.text(), "_*-."))
      item.reject("`remove` takes names of variables, in which `*` stands for any text");
    spec.removed.emplace_back(upper(item.text()), Glob::kNoSeparator);
  }
  if (const Node* variables = node.find("set")) {
    for (const Node& one : variables->entries())
      spec.variables[one.locate([&] { return parse_variable(one.key().empty() ? "$" : one.key()); })] =
          one.text();
  }
}

}  // namespace outgate
