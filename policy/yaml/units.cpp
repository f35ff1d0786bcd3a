#include "policy/yaml/units.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

struct Unit {
  std::string_view names;
  double value;
};

constexpr double kDay = 86400;
constexpr auto kSecondsIn = std::to_array<Unit>({{"ms millisecond milliseconds", 0.001},
                                                 {"s sec secs second seconds", 1},
                                                 {"m min mins minute minutes", 60},
                                                 {"h hr hrs hour hours", 3600},
                                                 {"d day days", kDay},
                                                 {"w week weeks", 7 * kDay}});

constexpr auto kBytesIn = std::to_array<Unit>({{"b byte bytes ", 1},
                                               {"kb", 1e3},
                                               {"mb", 1e6},
                                               {"gb", 1e9},
                                               {"tb", 1e12},
                                               {"kib ki", 0x1p10},
                                               {"mib mi", 0x1p20},
                                               {"gib gi", 0x1p30},
                                               {"tib ti", 0x1p40}});

// Takes `NUMBER UNIT` from the front of `text`.
std::optional<double> take_quantity(std::string_view& text, std::span<const Unit> units) {
  if (text.empty() || !is_digit(text.front())) return std::nullopt;
  double number = 0;
  const char* end = text.data() + text.size();
  const std::from_chars_result parsed = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  text = trim({parsed.ptr, end});
  const std::string name = lower({text.begin(), std::ranges::find_if_not(text, is_letter)});
  text = trim(text.substr(name.size()));
  for (const Unit& unit : units) {
    if (parsed.ec == std::errc() && is_one_of(name, split(unit.names, " "))) return number * unit.value;
  }
  return std::nullopt;
}

}  // namespace

Duration parse_duration(std::string_view text) {
  double seconds = 0;
  for (std::string_view rest = trim(text); !rest.empty();) {
    const std::optional<double> part = take_quantity(rest, kSecondsIn);
    if (!part) fail("`{}` is not a duration; write a number and a unit, such as 90s, 15m, 2h or 7d", text);
    seconds += *part;
  }
  if (seconds < 0.001 || seconds > 3650 * kDay) fail("the duration `{}` is not between 1ms and 3650d", text);
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

uint64_t parse_size(std::string_view text) {
  std::string_view rest = trim(text);
  const std::optional<double> bytes = take_quantity(rest, kBytesIn);
  if (!bytes || !rest.empty() || *bytes > 0x1p60)
    fail("`{}` is not a size; write one such as 500 B, 10MB or 1.5 GiB", text);
  return static_cast<uint64_t>(std::llround(*bytes));
}

uint64_t parse_count(std::string_view text) {
  const std::optional<uint64_t> count = parse_unsigned(text);
  if (!count || *count == 0) fail("`{}` is not a whole number above zero; write digits alone", text);
  return *count;
}

std::string size_text(uint64_t bytes) {
  auto size = static_cast<double>(bytes);
  if (size < 1000) return count_of(bytes, "byte");
  const char* unit = "kMGTPE";
  for (bytes /= 1000; bytes >= 1000; bytes /= 1000) {
    size /= 1000;
    ++unit;
  }
  return fmt::format("{:.1f} {}B", size / 1000, *unit);
}

}  // namespace outgate
