#include "policy/load/compose.hpp"

#include <filesystem>

#include "policy/load/parts.hpp"
#include "policy/yaml/units.hpp"

namespace outgate {
namespace {

constexpr uint64_t kLeastMemory = 2 << 20;
constexpr size_t kMaxNamed = 256;
constexpr size_t kMaxRules = 200'000;
constexpr size_t kMaxFiles = 64;
constexpr size_t kMaxTotalSize = 16 << 20;

// A relative path means another file in another folder.
std::string meaning_of(const Node& node) {
  if (!node.is_map()) {
    const std::vector<Node> items = node.items_or_none();
    if (items.size() == 1 && !items.front().is_map()) {
      const bool is_path = node.key() == "file" && !contains("/~$", items.front().to_json().substr(1, 1));
      return (is_path ? std::filesystem::path(node.file_name()).parent_path().string() : "") +
             items.front().to_json();
    }
  }
  std::vector<std::string> parts;
  for (const Node& inner : node.is_map() ? node.entries() : node.items_or_none())
    parts.push_back(inner.key() + '=' + meaning_of(inner));
  if (node.is_map()) std::ranges::sort(parts);
  return parts.size() == 1 && !node.is_map() ? parts.front() : '(' + join(parts, ",") + ')';
}

void add_named(const Node* map, std::vector<Node>& all) {
  if (map == nullptr || map->is_null()) return;
  for (const Node& entry : map->entries()) {
    const auto other = std::ranges::find(all, entry.key(), &Node::key);
    if (other == all.end()) {
      all.push_back(entry);
    } else if (meaning_of(*other) != meaning_of(entry)) {
      entry.reject(fmt::format("`{}` is defined in another way at {}; keep one, or rename it", entry.key(),
                               other->location()));
    }
    if (all.size() > kMaxNamed)
      map->reject(fmt::format("a policy can have {} {} at most", kMaxNamed, map->key()));
  }
}

void add_items(const Node* list, std::vector<Node>& all) {
  if (list == nullptr) return;
  std::ranges::move(list->items_or_none(), std::back_inserter(all));
  if (all.size() > kMaxRules)
    list->reject(
        fmt::format("`{}` can have {} rules at most; list hosts together in one", list->key(), kMaxRules));
}

class Composer {
 public:
  Composer(PolicyInputs& inputs, const HostFacts& host) : inputs_(inputs), host_(host) {}

  Composition run() && {
    add({inputs_.name, inputs_.text});
    for (const std::string& name : inputs_.includes)
      add(about(name.starts_with(kProfilePrefix) ? "--profile" : "--policy", [&] { return find("", name); }));
    return std::move(all_);
  }

 private:
  PolicyFile find(const std::string& named_in, const std::string& path) {
    if (path.starts_with(kProfilePrefix)) {
      const std::string name = lower(trim(cut(path, ":").after));
      return {std::string(kProfilePrefix) + name, std::string(profile_text(name))};
    }
    if (contains(path, "://")) fail("`{}` is a URL, and a policy is never fetched; save it as a file", path);
    const std::string key = named_in + ':' + path;
    if (inputs_.files.contains(key)) return inputs_.files.at(key);
    if (!host_.policy)
      fail("no file is read here, so `{}` cannot be included; put its rules in this policy", path);
    return inputs_.files[key] = host_.policy(named_in, path);
  }

  void include(const Node& item) {
    if (item.is_map() && item.find("profile") != nullptr)
      item.reject("write `profile:NAME` with no space after the colon");
    const PolicyFile file = item.read([&](const std::string& path) { return find(item.file_name(), path); });
    if (is_one_of(file.name, open_)) {
      item.reject(fmt::format("these files include each other in a circle: {}, {}; remove one `include`",
                              join(open_, ", "), file.name));
    }
    add(file);
  }

  void add(const PolicyFile& file) {
    if (is_one_of(file.name, seen_)) return;
    all_.source += (seen_.empty() ? "" : "\n--- include\n") + file.text;
    seen_.push_back(file.name);
    if (seen_.size() > kMaxFiles || all_.source.size() > kMaxTotalSize)
      fail("{}: a policy can have {} files of 16 MiB in all", file.name, kMaxFiles);
    const bool is_profile = seen_.size() > 1 && file.name.starts_with(kProfilePrefix);
    const Node root =
        Node::parse(file.text, file.name, is_profile ? Node::Source::built_in : Node::Source::user);
    if (root.is_null()) return;
    if (const Node* version = root.find("version"); version != nullptr && version->text() != "1")
      version->reject(fmt::format("this Outgate reads policy version 1, not `{}`", version->text()));
    root.permit_keys(
        {"version", "include", "providers", "services", "credentials", "verifiers", "allow", "deny", "limits",
         "forward", "unlisted", "files", "environment", "ask", "approvals", "scan"},
        "a policy");
    open_.push_back(file.name);
    if (const Node* includes = root.find("include")) {
      for (const Node& item : includes->items_or_none()) include(item);
    }
    open_.pop_back();
    unite(root, is_profile);
  }

  void unite(const Node& root, bool is_profile) {
    add_named(root.find("providers"), all_.providers);
    add_named(root.find("services"), all_.services);
    add_named(root.find("credentials"), is_profile ? all_.profile_credentials : all_.credentials);
    add_named(root.find("verifiers"), all_.verifiers);
    add_items(root.find("allow"), all_.allow);
    add_items(root.find("ask"), all_.ask);
    add_items(root.find("deny"), all_.deny);
    if (const Node* approvals = root.find("approvals"); approvals != nullptr && !approvals->is_null()) {
      approvals->permit_keys({"timeout", "notify", "decider"}, "`approvals`");
      add_named(approvals, all_.approvals);
    }
    add_items(root.find("forward"), all_.forward);
    if (const Node* limits = root.find("limits"); limits != nullptr && !limits->is_null())
      add_limits(*limits);
    if (const Node* unlisted = root.find("unlisted");
        unlisted != nullptr &&
        (!all_.unlisted || unlisted->read(parse_unlisted) < all_.unlisted->read(parse_unlisted)))
      all_.unlisted = *unlisted;
    if (const Node* scan = root.find("scan"); scan != nullptr && !scan->is_null()) {
      if (!scan->is_map()) scan->reject("write `scan: {secrets: report}`, or `refuse`");
      scan->permit_keys({"secrets"}, "`scan`");
      const Node& mode = scan->require("secrets");
      if (mode.read(parse_secret_scan) >
          (all_.scan.empty() ? SecretScan::none : all_.scan.front().read(parse_secret_scan)))
        all_.scan = {mode};
    }
    if (const Node* files = root.find("files"); files != nullptr && !files->is_null())
      all_.files.push_back(*files);
    if (const Node* environment = root.find("environment");
        environment != nullptr && !environment->is_null()) {
      all_.environment.push_back(*environment);
      add_named(environment->find("set"), variables_);
    }
  }

  void add_limits(const Node& map) {
    map.permit_keys({"connections", "idle", "token_lookups", "upload", "wildcard_names", "wildcard_bytes",
                     "package_misses", "denials", "audit", "memory"},
                    "`limits`");
    Limits unused;
    for (const Node& entry : map.entries()) {
      const auto other = std::ranges::find(all_.limits, entry.key(), &Node::key);
      if (other == all_.limits.end()) {
        all_.limits.push_back(entry);
      } else if (read_limit(entry, unused) < read_limit(*other, unused)) {
        *other = entry;
      }
    }
  }

  PolicyInputs& inputs_;
  const HostFacts& host_;
  Composition all_;
  std::vector<Node> variables_;
  std::vector<std::string> seen_;
  std::vector<std::string> open_;  // Those whose includes are being followed.
};

}  // namespace

Composition compose(PolicyInputs& inputs, const HostFacts& host) { return Composer(inputs, host).run(); }

SecretScan parse_secret_scan(std::string_view text) {
  if (!is_word_of(lower(text), "report refuse")) fail("`secrets` is `{}`; write report or refuse", text);
  return lower(text) == "report" ? SecretScan::report : SecretScan::refuse;
}

uint64_t read_limit(const Node& entry, Limits& limits) {
  const std::string& key = entry.key();
  if (key == "connections") return limits.connections = entry.read(parse_count);
  if (key == "token_lookups") return limits.token_lookups = entry.read(parse_count);
  if (key == "idle") return static_cast<uint64_t>((limits.idle = entry.read(parse_duration)).count());
  if (key == "memory") {
    limits.memory = entry.read(parse_size);
    if (limits.memory < kLeastMemory)
      entry.reject("`memory` is too little to serve a request; give it 2 MiB or more");
    return limits.memory;
  }
  Budget& budget = key == "upload"           ? limits.upload
                   : key == "wildcard_names" ? limits.wildcard_names
                   : key == "wildcard_bytes" ? limits.wildcard_bytes
                   : key == "package_misses" ? limits.package_misses
                   : key == "denials"        ? limits.denials
                                             : limits.audit;
  read_budget(&entry, is_word_of(key, "upload wildcard_bytes audit") ? parse_size : parse_count, budget);
  return budget.value_or(UINT64_MAX);
}

}  // namespace outgate
