#pragma once

#include <map>
#include <string>

namespace outgate {

// What is wrong with a daemon now. It says on stderr when a part fails, and when it works again.
class Health {
 public:
  // An empty `fault` means that the part is well.
  void report(const std::string& part, const std::string& fault);
  // For a part that is no longer in use.
  void forget(const std::string& part);

  size_t count() const;
  // A line for each fault.
  std::string text() const;

 private:
  std::map<std::string, std::string> faults_;
};

}  // namespace outgate
