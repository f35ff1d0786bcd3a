// A conda channel. Its indexes cover the whole channel, and pass unread.
//
//   SUBDIR/repodata.json and its variants, SUBDIR/[shards/]SHA256.msgpack.zst
//   SUBDIR/NAME-VERSION-BUILD.{conda,tar.bz2}

#include "policy/packages/parts.hpp"

namespace outgate {
namespace {

using Kind = Package::Kind;

bool is_subdir(std::string_view text) {
  const Halves halves = cut(text, "-");
  return text == "noarch" ||
         (is_word_of(halves.before, "linux osx win freebsd zos emscripten wasi android ios iossimulator") &&
          is_word_of(halves.after,
                     "32 64 aarch64 arm64 armv6l armv7a armv7l loongarch64 wasm64 ppc64 ppc64le riscv64 "
                     "s390x wasm32 z"));
}

std::optional<Package> parse(Segments path) {
  const bool in_shards = path.size() == 3 && path[1] == "shards";
  if ((path.size() != 2 && !in_shards) || !is_subdir(path.front())) return std::nullopt;
  const std::string file = join(path, "/");
  const Package index{Kind::index, "", "", file, path_of(file)};
  std::string_view stem = path.back();
  if (!take_ending(stem, ".msgpack.zst").empty())
    return stem == "repodata_shards" || is_hex(stem, 64) ? std::optional(index) : std::nullopt;
  if (in_shards) return std::nullopt;
  if (take_ending(stem, ".conda .tar.bz2").empty()) {
    take_ending(stem, ".zst .bz2");
    return is_word_of(stem, "repodata.json current_repodata.json repodata.jlap run_exports.json")
               ? std::optional(index)
               : std::nullopt;
  }

  const std::string_view build = stem.substr(stem.rfind('-') + 1);
  stem.remove_suffix(std::min(stem.size(), build.size() + 1));
  const std::string_view version = stem.substr(stem.rfind('-') + 1);
  stem.remove_suffix(std::min(stem.size(), version.size() + 1));
  if (!is_part(stem, "-._+", 128) || !is_part(version, "._+!", 64) || !is_part(build, "._+", 128))
    return std::nullopt;
  return Package{Kind::file, std::string(stem), std::string(version), file, path_of(file)};
}

}  // namespace

const Ecosystem kConda{
    .name = "conda",
    .parse = parse,
    .is_routine =
        [](Segments path) { return is_word_of(join(path, "/"), "notices.json terms.json channeldata.json"); },
    .why_no_min_age = "a package's time is that of its build, which its author chooses"};

}  // namespace outgate
