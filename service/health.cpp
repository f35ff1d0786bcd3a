#include "service/health.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/encoding.hpp"
#include "base/file.hpp"

namespace outgate {
namespace {

std::string line_for(const std::string& part, const std::string& state) {
  return printable(fmt::format("{} {}", part, state), 1024) + '\n';
}

}  // namespace

void Health::report(const std::string& part, const std::string& fault) {
  const bool is_news = fault.empty() ? faults_.erase(part) > 0 : faults_.insert_or_assign(part, fault).second;
  if (is_news) write_all(STDERR_FILENO, "outgate: " + line_for(part, fault.empty() ? "works again" : fault));
}

void Health::forget(const std::string& part) { faults_.erase(part); }

size_t Health::count() const { return faults_.size(); }

std::string Health::text() const {
  std::string lines;
  for (const auto& [part, fault] : faults_) lines += line_for(part, fault);
  return lines;
}

}  // namespace outgate
