// `check --print`.
#include "policy/load/assemble.hpp"

#include "base/encoding.hpp"
#include "policy/load/compose.hpp"
#include "policy/load/parts.hpp"

namespace outgate {
namespace {

// Lines under a heading, which is written before the first of them.
struct Section {
  std::string& out;
  std::string heading;
  std::string_view indent = "  ";

  void add(std::string_view text, std::string_view place) {
    out += fmt::format("{}{}{}  # {}\n", std::exchange(heading, ""), indent, text, printable(place));
  }
  Section& named(const std::vector<Node>& nodes) {
    for (const Node& node : nodes) add(yaml_scalar(node.key()) + ": " + node.to_yaml(), node.location());
    return *this;
  }
  Section& items(const std::vector<Node>& nodes) {
    for (const Node& node : nodes) add("- " + node.to_yaml(), node.location());
    return *this;
  }
  Section& flags(const std::vector<std::string>& values, std::string_view flag) {
    for (const std::string& value : values) add("- " + yaml_scalar(value), flag);
    return *this;
  }
};

std::vector<Node> gathered(const std::vector<Node>& maps, std::string_view key) {
  std::vector<Node> all;
  for (const Node& map : maps) {
    const Node* value = map.find(key);
    if (value == nullptr) continue;
    for (const Node& item : value->is_map() ? value->entries() : value->items_or_none()) {
      if (!value->is_map() || std::ranges::count(all, item.key(), &Node::key) == 0) all.push_back(item);
    }
  }
  return all;
}

void print_credentials(std::string& out, const Composition& all, const PolicyInputs& inputs) {
  Section section{out, "credentials:\n"};
  for (const std::vector<Node>* nodes : {&all.credentials, &all.profile_credentials}) {
    for (const Node& node : *nodes) {
      const std::vector<Node> items = node.items();
      const bool has_yielded =
          nodes != &all.credentials && std::ranges::count(all.credentials, node.key(), &Node::key) > 0;
      const auto choice = items.size() > 1 ? inputs.choices.find(node.key()) : inputs.choices.end();
      const uint64_t index = choice != inputs.choices.end() ? choice->second : 0;
      if (!has_yielded && index < items.size() && items[index].is_map()) section.named({items[index]});
    }
  }
  for (const std::string& name : inputs.providers)
    section.add(fmt::format("{0}: {{provider: {0}}}", lower(name)), "--credential");
}

void print_sandbox(std::string& out, const Composition& all, const PolicyInputs& inputs) {
  std::string files, environment;
  const auto list = [&](std::string_view key, const std::vector<std::string>& flags) {
    Section{files, fmt::format("  {}:\n", key), "    "}
        .items(gathered(all.files, key))
        .flags(flags, "--" + replace_all(key, "_", "-"));
  };
  list("hide", inputs.hidden);
  list("read_only", inputs.read_only);
  list("writable", inputs.writable);
  list("scratch", {});
  list("redact", {});
  for (const auto& [key, strict] : {std::pair{"guard_git", true}, {"nested_sandboxes", false}}) {
    const std::vector<Node> flags = gathered(all.files, key);
    const auto strictest = std::ranges::find(flags, strict, &Node::boolean);
    if (!flags.empty()) Section{files}.named({strictest != flags.end() ? *strictest : flags.front()});
  }
  Section{environment, "  remove:\n", "    "}.items(gathered(all.environment, "remove"));
  Section{environment, "  set:\n", "    "}.named(gathered(all.environment, "set"));
  if (!files.empty()) out += "files:\n" + files;
  if (!environment.empty()) out += "environment:\n" + environment;
}

}  // namespace

std::string print_policy(PolicyInputs inputs) {
  const Composition all = compose(inputs, {});
  std::string out =
      "# A relative `file` or `lockfile` starts at the file that is named beside it.\nversion: 1\n";
  Section{out, "providers:\n"}.named(all.providers);
  Section{out, "services:\n"}.named(all.services);
  print_credentials(out, all, inputs);
  Section{out, "verifiers:\n"}.named(all.verifiers);
  Section{out, "allow:\n"}.items(all.allow).flags(inputs.allow, "--allow");
  Section{out, "ask:\n"}.items(all.ask).flags(inputs.ask, "--ask");
  Section{out, "approvals:\n"}.named(all.approvals);
  Section{out, "deny:\n"}.items(all.deny).flags(inputs.deny, "--deny");
  Section{out, "forward:\n"}.items(all.forward).flags(inputs.forwards, "--forward");
  Section{out, "limits:\n"}.named(all.limits);
  Section{out, "scan:\n"}.named(all.scan);
  if (all.unlisted &&
      (inputs.unlisted.empty() || all.unlisted->read(parse_unlisted) <= parse_unlisted(inputs.unlisted))) {
    Section{out, "", ""}.named({*all.unlisted});
  } else if (!inputs.unlisted.empty()) {
    Section{out, "", ""}.add("unlisted: " + inputs.unlisted, "--unlisted");
  }
  print_sandbox(out, all, inputs);
  return out;
}

}  // namespace outgate
