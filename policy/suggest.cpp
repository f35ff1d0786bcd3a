#include "policy/suggest.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "base/encoding.hpp"
#include "policy/operations/git.hpp"
#include "policy/path_readings.hpp"

namespace outgate {

std::string narrowest_pattern(std::string_view path, bool encoded_slash) {
  const auto readings = path_readings(path, encoded_slash);
  if (path.empty() || !readings) return {};
  std::string_view common = readings->front();
  bool all_same = true;
  for (const std::string& reading : *readings) {
    all_same = all_same && reading == readings->front();
    common = {common.begin(), std::ranges::mismatch(common, reading).in1};
  }
  if (all_same) return percent_encode(common, "/%@:+=,");
  common = common.substr(0, common.rfind('/') + 1);
  return common.size() > 1 ? percent_encode(common, "/%@:+=,") + "**" : "";
}

std::string narrowest_rule(const Destination& destination, std::string_view method, std::string_view path) {
  if (const std::optional<GitPath> git = GitPath::parse(path); git && git->rest == "info/refs")
    return fmt::format("git:{}/{}", destination.authority(), git->repository);
  std::string rule(method);
  if (!rule.empty()) rule += ' ';
  if (destination.scheme == Scheme::http) rule += "http://";
  return rule + destination.authority() + narrowest_pattern(path);
}

}  // namespace outgate
