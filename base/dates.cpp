#include "base/clock.hpp"

#include <fmt/chrono.h>
#include <ctime>

#include "base/text.hpp"

namespace outgate {
namespace {

using namespace std::chrono;

// The wall clock counts nanoseconds, and so ends in 2262.
constexpr uint64_t kFirstYear = 1970;
constexpr uint64_t kLastYear = 2200;

}  // namespace

std::optional<WallTime> parse_rfc3339(std::string_view text) {
  bool ok = text.size() >= 20 && text[4] == '-' && text[7] == '-' && to_lower(text[10]) == 't';
  const auto digits = [&](size_t at, size_t count, uint64_t most) {
    const std::optional<uint64_t> value = ok ? parse_unsigned(text.substr(at, count)) : std::nullopt;
    ok = value && *value <= most;
    return ok ? static_cast<unsigned>(*value) : 0;
  };
  const unsigned years = digits(0, 4, kLastYear);
  const year_month_day date{year(static_cast<int>(years)), month(digits(5, 2, 12)), day(digits(8, 2, 31))};
  const seconds clock = hours(digits(11, 2, 23)) + minutes(digits(14, 2, 59)) + seconds(digits(17, 2, 60));
  if (!ok || !date.ok() || years < kFirstYear) return std::nullopt;
  WallTime time = sys_days(date) + clock;

  text.remove_prefix(19);
  if (text.starts_with('.')) {
    nanoseconds unit = seconds(1);
    for (text.remove_prefix(1); !text.empty() && is_digit(text.front()); text.remove_prefix(1))
      time += (unit /= 10) * (text.front() - '0');
  }
  if (equals_ignoring_case(text, "Z")) return time;
  ok = text.size() == 6 && (text[0] == '+' || text[0] == '-') && text[3] == ':';
  const minutes offset = hours(digits(1, 2, 23)) + minutes(digits(4, 2, 59));
  if (!ok) return std::nullopt;
  return text[0] == '+' ? time - offset : time + offset;
}

std::optional<WallTime> parse_http_date(std::string_view text) {
  tm parts{};
  const std::string whole(text);
  if (strptime(whole.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &parts) == nullptr) return std::nullopt;
  const auto years = static_cast<uint64_t>(parts.tm_year) + 1900;
  if (years < kFirstYear || years > kLastYear) return std::nullopt;
  return system_clock::from_time_t(timegm(&parts));
}

std::string rfc3339(WallTime time) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", fmt::gmtime(system_clock::to_time_t(time)));
}

std::string http_date(WallTime time) {
  return fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT", fmt::gmtime(system_clock::to_time_t(time)));
}

}  // namespace outgate
