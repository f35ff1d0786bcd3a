// What Outgate knows of a kind of package registry. Each has a file of its own in this folder, and a row in
// docs/packages.md.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/host_name.hpp"
#include "policy/package.hpp"

namespace outgate {

struct ListedFile {
  std::string file;
  std::string url;  // As the listing gives it; empty if it is at the package's own path.
  std::optional<WallTime> published;
  std::string stands_for;  // If this is only another name for a file.
};

// A listing on its way in.
struct Document {
  std::string name;  // Of its package.
  std::string type;
  std::string text;
  std::string settings;            // What reading the registry's settings gave, if it has any.
  std::optional<WallTime> newest;  // If set, whatever is not known to be this old is taken out of `text`.
  bool is_changed = false;

  bool hides(const std::optional<WallTime>& published) const {
    return newest && !(published && *published <= *newest);
  }
};

// A path's segments, decoded, without empty ones and `.`.
using Segments = std::span<const std::string>;
using Listed = std::optional<std::vector<ListedFile>>;

struct Ecosystem {
  std::string_view name;
  std::string_view registries;   // The public ones. Empty if only the host's own client can say.
  std::string_view file_hosts;   // Where those keep their files.
  std::string_view last_folder;  // A registry's URL gets this if it lacks it.

  // Reads a path under the registry.
  std::optional<Package> (*parse)(Segments path) = nullptr;
  // Reads the path of a file that a listing may have put anywhere.
  std::optional<Package> (*parse_elsewhere)(Segments path) = nullptr;
  // Reads a path under the parent of the registry's last folder.
  std::optional<Package> (*parse_beside)(Segments path) = nullptr;
  // Whether clients ask for this by themselves, and go on without it.
  bool (*is_routine)(Segments path) = nullptr;
  // The name's one spelling.
  std::string (*canonical)(std::string_view name) = nullptr;

  // Nothing if the document is not a listing. Where this is set, only listed files pass.
  Listed (*read_listing)(Document& document) = nullptr;
  // The request for a package's listing. If the registry has settings, those are the listing of no name.
  Package (*listing_of)(const std::string& name) = nullptr;
  // The file that vouches for a release, if that is not simply the one with its key. It completes the
  // package; with `exactly`, so that its path leaves the registry no choice of version.
  const ListedFile* (*find_release)(std::span<const ListedFile> files, Package& release,
                                    bool exactly) = nullptr;
  bool has_settings = false;
  bool may_lack_listings = false;
  // One of a few fixed values, chosen by the client's own and by whether dates are needed.
  std::string_view (*accept)(std::string_view offered, bool with_dates) = nullptr;
  // The requests that a client makes, unprompted, around one that the registry has.
  std::vector<Package> (*companions)(const Package& found) = nullptr;

  std::string_view why_no_min_age;  // Empty if it has trustworthy dates.
  bool probes_names = false;        // Its client tries a name's parents, and goes on only after a 404.
  bool uses_tokens = false;         // The registry may ask for a token for each package.
};

extern const Ecosystem kApt, kCargo, kConda, kGo, kMaven, kNpm, kOci, kPypi, kRubygems;

std::span<const Ecosystem* const> ecosystems();
// Throws an Error with a suggestion if there is none of that name.
const Ecosystem& require_ecosystem(std::string_view name);

}  // namespace outgate
