#include "policy/catalog/definitions.hpp"

#include "base/text.hpp"
#include "catalog_files.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {
namespace {

constexpr std::string_view kProfiles = "profiles/";

template <typename Entry>
const Entry* find_in(const std::deque<Entry>& first, const std::deque<Entry>& second, std::string_view name) {
  for (const std::deque<Entry>* entries : {&first, &second}) {
    const auto found = std::ranges::find(*entries, lower(name), &Entry::name);
    if (found != entries->end()) return &*found;
  }
  return nullptr;
}

template <typename Entry>
const Entry& require_in(const std::deque<Entry>& first, const std::deque<Entry>& second,
                        std::string_view name, std::string_view what) {
  if (const Entry* found = find_in(first, second, name)) return *found;
  std::vector<std::string_view> names;
  for (const std::deque<Entry>* entries : {&first, &second}) {
    for (const Entry& entry : *entries) names.emplace_back(entry.name);
  }
  fail("`{}` is not a {}; {}", name, what, suggest_among(name, names));
}

template <typename Entry>
void reject_taken(const Node& node, const Entry* other) {
  if (other != nullptr)
    node.reject(fmt::format("`{}` is defined already, at {}; give this one another name", node.key(),
                            other->location));
}

}  // namespace

std::span<const CatalogFile> catalog_files() { return kCatalogFiles; }

std::vector<Node> catalog_entries(std::string_view name) {
  const std::string text(std::ranges::find(catalog_files(), name, &CatalogFile::name)->text);
  return Node::parse(text, fmt::format("catalog/{}.yaml", name), Node::Source::built_in)
      .require(name)
      .entries();
}

std::vector<std::string_view> profile_names() {
  std::vector<std::string_view> names;
  for (const CatalogFile& file : catalog_files()) {
    if (file.name.starts_with(kProfiles)) names.push_back(file.name.substr(kProfiles.size()));
  }
  return names;
}

std::string_view profile_text(std::string_view name) {
  const std::span<const CatalogFile> files = catalog_files();
  const auto found = std::ranges::find(files, std::string(kProfiles).append(name), &CatalogFile::name);
  if (found == files.end()) fail("`{}` is not a profile; {}", name, suggest_among(name, profile_names()));
  return found->text;
}

const std::deque<Provider>& built_in_providers() {
  static const std::deque<Provider> all = [] {
    std::deque<Provider> read;
    for (const Node& node : catalog_entries("providers")) read.push_back(Provider::read(node, true));
    return read;
  }();
  return all;
}

const std::deque<Service>& built_in_services() {
  static const std::deque<Service> all = [] {
    Definitions so_far;
    so_far.is_catalog_ = true;
    for (const Node& node : catalog_entries("services"))
      so_far.services_.push_back(Service::read(node, so_far, true));
    return so_far.services_;
  }();
  return all;
}

void Definitions::add_provider(const Node& node) {
  reject_taken(node, find_provider(node.key()));
  providers_.push_back(Provider::read(node, false));
}

void Definitions::add_service(const Node& node) {
  reject_taken(node, find_in(built_in_services(), services_, node.key()));
  services_.push_back(Service::read(node, *this, false));
}

const Provider* Definitions::find_provider(std::string_view name) const {
  return find_in(built_in_providers(), providers_, name);
}

const Provider& Definitions::require_provider(std::string_view name) const {
  return require_in(built_in_providers(), providers_, name, "provider");
}

const Service& Definitions::require_service(std::string_view name) const {
  return require_in(is_catalog_ ? services_ : built_in_services(), services_, name, "service");
}

}  // namespace outgate
