#pragma once

#include <optional>

#include "audit/record.hpp"
#include "policy/packages/ecosystem.hpp"

namespace outgate {

// A download from a package registry.
struct Sighting {
  const Ecosystem* ecosystem;
  std::string registry;  // Its URL. Empty if the record does not say.
  std::string name;
  std::string version;
  bool is_file;
};

// What a `packages` rule read the request as; or, under --observe, what its path shows it to be.
std::optional<Sighting> sight_download(const Crossing& crossing);

}  // namespace outgate
