// Debian's archive, and flat repositories. Indexes are signed and cover a whole suite, so they pass unread.
//
//   dists/…/INDEX[.COMPRESSION], with by-hash/ and .diff/; in a flat repository, without dists/
//   …/NAME_VERSION_ARCH.deb, and the files of a source package
//
// An index may give a binary package any file name, and vendors use that.

#include "policy/packages/parts.hpp"

namespace outgate {
namespace {

using Kind = Package::Kind;

constexpr size_t kMaxDepth = 10;
constexpr size_t kMaxFlatDepth = 2;
constexpr std::string_view kCompressions = ".xz .gz .bz2 .lzma .lz4 .zst";

bool is_index_name(std::string_view name) {
  if (is_word_of(name, "InRelease Release Release.gpg")) return true;
  take_ending(name, kCompressions);
  const Halves halves = cut(name, "-");
  return is_word_of(name, "Packages Sources") ||
         (is_word_of(halves.before, "Translation Contents Components Commands CID icons") &&
          is_part(halves.after, "-._@", 32));
}

// A flat repository's translations are named by their language alone, as `en` or `pt_BR`.
bool is_language(std::string_view name) {
  const Halves halves = cut(name, "_");
  return (halves.before.size() == 2 || halves.before.size() == 3) &&
         halves.after.size() == (halves.found ? 2 : 0) && std::ranges::all_of(halves.before, is_letter) &&
         lower(halves.before) == halves.before && std::ranges::all_of(halves.after, is_letter);
}

// How many segments at the end name an index. Zero if they do not.
size_t index_length(Segments path) {
  const auto from_end = [&](size_t n) {
    return n < path.size() ? std::string_view(path[path.size() - 1 - n]) : "";
  };
  std::string_view file = from_end(0), folder = from_end(1);
  if (from_end(2) == "by-hash") {
    const size_t digits = folder == "SHA512" ? 128 : folder == "SHA256" ? 64 : folder == "SHA1" ? 40 : 32;
    return is_word_of(folder, "SHA512 SHA256 SHA1 MD5Sum") && is_hex(file, digits) ? 3 : 0;
  }
  if (take_ending(folder, ".diff").empty()) {
    const bool is_index =
        is_index_name(file) || (!take_ending(file, kCompressions).empty() && is_language(file));
    return is_index ? 1 : 0;
  }
  const bool is_patch = !take_ending(file, ".gz").empty() && file.size() <= 64 &&
                        file.find_first_not_of("0123456789-.TF") == std::string_view::npos;
  return is_index_name(folder) && (from_end(0) == "Index" || is_patch) ? 2 : 0;
}

std::optional<Package> parse(Segments path) {
  const auto is_segment = [](const std::string& text) { return is_part(text, "-._+~:@", 200); };
  const auto is_folder = [](const std::string& text) { return is_part(text, "-._+~", 128); };
  if (path.empty() || path.size() > kMaxDepth || !is_segment(path.back()) ||
      !std::ranges::all_of(path.first(path.size() - 1), is_folder)) {
    return std::nullopt;
  }
  const std::string file = join(path, "/");
  if (const size_t length = index_length(path)) {
    if (path.front() != "dists" && path.size() - length > kMaxFlatDepth) return std::nullopt;
    return Package{Kind::index, "", "", file, path_of(file)};
  }

  std::string_view stem = path.back();
  const bool is_binary = !take_ending(stem, ".deb .udeb .ddeb").empty();
  if (!is_binary) {
    take_ending(stem, ".asc");
    take_ending(stem, kCompressions);
    if (take_ending(stem, ".dsc .debian.tar .orig.tar .tar .diff .git").empty()) return std::nullopt;
    stem = cut(stem, ".orig-").before;
  }
  Halves halves = cut(stem, "_");
  const bool is_usual =
      is_part(halves.before, "-.+", 128) && is_version(cut(halves.after, "_").before, "-.+~:");
  if (!is_binary &&
      (!is_usual || (!is_word_of(path.front(), "pool dists") && path.size() > kMaxFlatDepth + 2)))
    return std::nullopt;
  if (!is_usual) halves = cut_at_version(stem);
  if (halves.before.empty()) return std::nullopt;
  return Package{Kind::file, std::string(halves.before), std::string(cut(halves.after, "_").before), file,
                 path_of(file)};
}

}  // namespace

const Ecosystem kApt{.name = "apt",
                     .parse = parse,
                     // Without an ending, so short a name could be a folder or an API.
                     .is_routine = [](Segments path) { return !path.empty() && is_language(path.back()); },
                     .why_no_min_age = "its indexes are signed, and do not say when a version was published"};

}  // namespace outgate
