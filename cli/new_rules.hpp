// A rule on its way into a running session, or into a policy's file.
#pragma once

#include <string>

namespace outgate {

// The body of `POST …/rules`. `key` is allow or deny. Throws an Error if the rule is not valid.
std::string rule_order(const std::string& key, const std::string& rule);

// The text with the rule at the end of its `allow` list, and all else as it was. `rule` is in the short form,
// or a map on one line. Throws an Error if that cannot be done.
std::string with_allow_rule(const std::string& text, const std::string& file, const std::string& rule);

class RuleSaver {
 public:
  // Throws an Error, and changes nothing, unless the file can take the rule.
  RuleSaver(std::string file, const std::string& rule);
  // In place, since a new file would not be read-only in a running sandbox. Throws an Error.
  void save() const;

 private:
  std::string file_;
  std::string before_;
  std::string after_;
};

}  // namespace outgate
