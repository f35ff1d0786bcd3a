#pragma once

#include <deque>
#include <span>

#include "policy/catalog/provider.hpp"
#include "policy/catalog/service.hpp"

namespace outgate {

// A file under catalog/. CMake builds them in.
struct CatalogFile {
  std::string_view name;  // As in `providers`, or `profiles/claude`.
  std::string_view text;
};
std::span<const CatalogFile> catalog_files();
// The entries under the top key of `catalog/NAME.yaml`.
std::vector<Node> catalog_entries(std::string_view name);

std::vector<std::string_view> profile_names();
// Throws an Error with a suggestion if there is none of that name.
std::string_view profile_text(std::string_view name);
inline constexpr std::string_view kProfilePrefix = "profile:";

// Each is read at first use.
const std::deque<Provider>& built_in_providers();
const std::deque<Service>& built_in_services();

// The providers and services that a policy can name: the built-in ones, and its own.
class Definitions {
 public:
  // Each throws an Error that names the line.
  void add_provider(const Node& node);
  void add_service(const Node& node);

  const std::deque<Provider>& own_providers() const { return providers_; }
  const Provider* find_provider(std::string_view name) const;
  // These throw an Error with a suggestion if there is none of that name.
  const Provider& require_provider(std::string_view name) const;
  const Service& require_service(std::string_view name) const;

 private:
  friend const std::deque<Service>& built_in_services();

  bool is_catalog_ = false;
  std::deque<Provider> providers_;
  std::deque<Service> services_;
};

}  // namespace outgate
