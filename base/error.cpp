#include "base/error.hpp"

#include "base/text.hpp"

namespace outgate {

void Errors::add(const std::string& message) {
  constexpr size_t kMaxShown = 20;
  if (messages_.size() < kMaxShown) return add_once(messages_, message);
  messages_.emplace_back("there are more mistakes; mend these first");
  raise();
}

void Errors::raise() const {
  if (!messages_.empty()) throw Error(join(messages_, "\n"));
}

}  // namespace outgate
