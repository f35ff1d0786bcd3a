#include "policy/operations/git_push.hpp"

#include <fmt/format.h>
#include <charconv>

#include "base/file.hpp"
#include "base/text.hpp"
#include "policy/body.hpp"

namespace outgate {
namespace {

constexpr size_t kLengthDigits = 4;
constexpr size_t kMaxUpdates = 20000;
constexpr size_t kMaxBandLength = 995;  // Fits either side band.

// Of the whole line. Nothing if it is not four hex digits.
std::optional<size_t> line_length(std::string_view text) {
  size_t length = 0;
  const char* end = text.data() + std::min(text.size(), kLengthDigits);
  const bool is_hex =
      text.size() >= kLengthDigits && std::from_chars(text.data(), end, length, 16).ptr == end;
  return is_hex ? std::optional(length) : std::nullopt;
}

std::string packet(std::string_view text) {
  return fmt::format("{:04x}{}", text.size() + kLengthDigits, text);
}

bool offers_options(std::string_view text) { return contains_ignoring_case(text, "push-options"); }

bool is_object_id(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Refusal read_line(std::string_view line, Push& push) {
  if (line.ends_with('\n')) line.remove_suffix(1);
  const Halves halves = cut(line, {"\0", 1});
  // Servers differ on what separates these, so any mention counts.
  push.wants_report = push.wants_report || contains(halves.after, "report-status");
  push.has_side_band = push.has_side_band || contains(halves.after, "side-band");
  push.has_options = push.has_options || offers_options(halves.after);
  if (halves.before.size() > 2 * kKiB) return unreadable("its ref updates are not well formed");
  if (push.updates.size() == kMaxUpdates)
    return {Reason::limit_exceeded, fmt::format("it updates more than {} refs", kMaxUpdates)};
  const std::vector<std::string_view> words = split(halves.before, " ");
  if (words.size() == 2 && words[0] == "shallow" && is_object_id(words[1])) return {};
  if (words.front() == "push-cert")
    return unreadable("a signed push cannot be judged; push without --signed");
  if (words.size() != 3 || !is_object_id(words[0]) || !is_object_id(words[1]) ||
      words[0].size() != words[1].size() || !is_ref_name(words[2]))
    return unreadable("its ref updates are not well formed");
  push.updates.push_back({std::string(words[2]), words[1].find_first_not_of('0') == std::string_view::npos});
  return {};
}

}  // namespace

// git-check-ref-format, as far as a pattern could be misled.
bool is_ref_name(std::string_view name) {
  return name.starts_with("refs/") && name.size() <= 1024 && std::ranges::none_of(name, is_control) &&
         name.find_first_of(" ~^:?*[\\") == std::string_view::npos && !contains(name, "..") &&
         !contains(name, "//") && !contains(name, "/.") && !contains(name, "@{") && !name.ends_with('/');
}

bool has_ref_updates(std::string_view start, size_t& scanned) {
  while (start.size() - scanned >= kLengthDigits) {
    const size_t length = line_length(start.substr(scanned)).value_or(0);
    // The options follow the line that ends the updates.
    if (length <= kLengthDigits)
      return start.size() - scanned >= 2 * kLengthDigits || !offers_options(start.substr(0, scanned));
    if (length > start.size() - scanned) return false;
    scanned += length;
  }
  return false;
}

Push Push::parse(std::string_view body) {
  Push push;
  for (std::optional<size_t> length; (length = line_length(body)) != 0 && !push.fault;
       body.remove_prefix(*length)) {
    if (length <= kLengthDigits || length > body.size()) {
      push.fault = unreadable("its ref updates are not well formed");
      break;
    }
    push.fault = read_line(body.substr(kLengthDigits, *length - kLengthDigits), push);
  }
  // Some clients offer options, and send none.
  if (body == "0000" || body.starts_with("00000000") || body.starts_with("0000PACK"))
    push.has_options = false;
  return push;
}

std::string Push::report(std::string_view why) const {
  if (updates.empty() || !wants_report) return {};
  std::string lines = packet("unpack ok\n");
  for (const Update& update : updates) lines += packet(fmt::format("ng {} {}\n", update.ref, why));
  lines += "0000";
  if (!has_side_band) return lines;
  std::string banded;
  for (size_t at = 0; at < lines.size(); at += kMaxBandLength)
    banded += packet('\1' + lines.substr(at, kMaxBandLength));
  return banded + "0000";
}

}  // namespace outgate
