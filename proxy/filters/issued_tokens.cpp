// Notes the tokens that a rule's `issues` names.
#include <fmt/core.h>

#include "proxy/filters/filters.hpp"

namespace outgate {
namespace {

class JsonReader final : public ResponseFilter {
 public:
  explicit JsonReader(std::function<void(const Json&)> read) : read_(std::move(read)) {}

  bool reads_bodies() const override { return true; }
  // Without a length, the client cannot have the whole of a token before it has been noted.
  BodyUse start_body(const Response& response) override {
    return response.status / 100 == 2 ? BodyUse::changes_length : BodyUse::none;
  }
  std::optional<std::string_view> on_data(std::string_view text, bool last) override {
    if (copy_ && copy_->append(text).size() > kMiB) copy_.reset();
    if (copy_ && last) read_(Json::parse(*copy_));
    return text;
  }

 private:
  std::function<void(const Json&)> read_;
  std::optional<std::string> copy_ = "";
};

}  // namespace

FilterPtr json_reader_filter(std::function<void(const Json&)> read) {
  return std::make_unique<JsonReader>(std::move(read));
}

FilterPtr issued_token_filter(const ReplyScope& scope, std::span<const Rule* const> rules) {
  std::vector<Issue> issues;
  for (const Rule* rule : rules) {
    for (const Issue& issue : rule->issues) {
      if (!all_readings_match({issue.path}, scope.request.path(), rule->encoded_slash)) continue;
      if (issues.emplace_back(issue).hosts.empty())
        issues.back().hosts.push_back(HostPattern::parse(
            fmt::format("{}:{}", scope.destination.host.url_text(), scope.destination.port), Ports::every));
    }
  }
  if (issues.empty()) return nullptr;
  return json_reader_filter([&scope, issues](const Json& reply) {
    for (const Issue& issue : issues) {
      const std::string token = reply.at(issue.pointer).text();
      if (!token.empty()) scope.session.issued().add_token(token, issue.hosts, scope.owners);
    }
  });
}

}  // namespace outgate
