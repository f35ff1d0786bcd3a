#include "policy/packages/ecosystem.hpp"

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {

std::span<const Ecosystem* const> ecosystems() {
  static constexpr std::array all = {&kNpm,   &kPypi,     &kApt,   &kCargo, &kGo,
                                     &kMaven, &kRubygems, &kConda, &kOci};
  return all;
}

const Ecosystem& require_ecosystem(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Ecosystem* ecosystem : ecosystems()) {
    if (equals_ignoring_case(ecosystem->name, name)) return *ecosystem;
    names.push_back(ecosystem->name);
  }
  fail("`{}` is not a kind of package; {}", name, suggest_among(name, names));
}

}  // namespace outgate
