#include "base/text.hpp"
#include "cli/commands.hpp"

namespace outgate {

// Each profile opens with a comment, whose first sentence says what it is for.
int list_profiles() {
  for (const std::string_view name : profile_names())
    print(fmt::format("{:10} {}.\n", name, cut(profile_text(name).substr(2), ".").before));
  return 0;
}

int show_profile(const std::string& name) {
  print(profile_text(lower(name.starts_with(kProfilePrefix) ? name.substr(kProfilePrefix.size()) : name)));
  return 0;
}

}  // namespace outgate
