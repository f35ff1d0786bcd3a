// What a request to a package registry is for, once a grammar in packages/ has read it.
#pragma once

#include <optional>
#include <string>

#include "base/clock.hpp"

namespace outgate {

struct Ecosystem;
struct PackageRule;
struct Registry;
struct Rule;

// The parts of a request for a package. The upstream request is made from these alone.
struct Package {
  enum class Kind {
    index,     // About the whole registry.
    metadata,  // About one package, and passed on unread.
    listing,   // Names a package's files. Outgate reads it on its way in.
    release,   // About one of those files.
    file,
  };

  Kind kind = Kind::index;
  std::string name;
  std::string version;
  std::string file;  // What tells it from others of that name and version. For a listed one, its key.
  std::string path;  // Under the registry, made from the parts above. Empty if only its listing can say.
  std::string_view suffix;        // Added to the listed URL.
  bool reaches_anywhere = false;  // The registry would ask a host that the name chooses.
  bool is_beside = false;         // `path` is under the parent of the registry's last folder.

  bool operator==(const Package&) const = default;
};

// The same, for the record.
struct PackageNote {
  std::string_view ecosystem;
  std::string name;
  std::string version;
  bool is_file = false;
  std::string registry;
  bool lists_errors = false;  // Not written. Its client shows only the OCI API's own form of error.
};

// What a URL that a registry handed out is for.
struct PackageRedirect {
  std::string registry;
  Package package;
  bool was_listed = false;
  bool is_anonymous = false;  // It must not be sent the registry's credential.
};

// A rule's reading of a request that it allows, if the registry's listing agrees.
struct Download {
  const Rule* rule;
  const PackageRule* packages;  // That rule's.
  const Registry* registry;
  Package package;
  bool was_handed_out = false;  // By a redirect. Its URL is then the registry's choice, and stays.
  bool was_listed = false;      // The file that it redirects from.
  bool is_anonymous = false;
  std::string credential;  // The session's own that the client sent, if any.

  const Ecosystem& ecosystem() const;
  const std::optional<Duration>& min_age() const;
  bool must_be_listed() const;
  PackageNote note() const;
};

}  // namespace outgate
