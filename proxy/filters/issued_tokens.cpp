// Notes the tokens and signed URLs that a rule's `issues` names.
#include <fmt/format.h>

#include "base/encoding.hpp"
#include "proxy/filters/filters.hpp"

namespace outgate {
namespace {

HostPattern only(const Destination& destination) {
  return HostPattern::parse(fmt::format("{}:{}", destination.host.url_text(), destination.port),
                            Ports::every);
}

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

// Clients add parameters to such a URL, as for the blocks of an upload, so its signature counts by itself
// too.
void note_url(const ReplyScope& scope, const Url& url) {
  for (const char* method : {"GET", "PUT", "POST"})
    scope.hand_out(url, {.method = method, .is_capability = true});
  for (const Parameter& parameter : split_query(cut(url.target, "?").after, "&")) {
    const std::string name = lower(parameter.name);
    if (!name.starts_with("x-amz-") && !name.starts_with("x-goog-") &&
        !is_word_of(name, "sig awsaccesskeyid googleaccessid"))
      continue;
    const std::string value = form_decode(parameter.value);
    for (const std::string_view token : {std::string_view(value), cut(value, "/").before})
      scope.session.issued().add_signature(url, token, scope.owners);
  }
}

// A pointer to an object or a list names the URLs in it.
void note_urls(const ReplyScope& scope, const Issue& issue, const Json& value) {
  const std::optional<Url> url = Url::parse(cut(value.view(), "#").before);
  const auto has_it = [&](const HostPattern& host) { return host.matches(url->destination); };
  if (url && (issue.hosts.empty() || std::ranges::any_of(issue.hosts, has_it))) note_url(scope, *url);
  value.all_of([&](std::string_view /*key*/, const Json& inner) {
    note_urls(scope, issue, inner);
    return true;
  });
}

}  // namespace

FilterPtr json_reader_filter(std::function<void(const Json&)> read) {
  return std::make_unique<JsonReader>(std::move(read));
}

FilterPtr issued_token_filter(const ReplyScope& scope, std::span<const Rule* const> rules) {
  std::vector<Issue> issues;
  for (const Rule* rule : rules) {
    for (const Issue& issue : rule->issues) {
      if (all_readings_match({issue.path}, scope.request.path(), rule->encoded_slash))
        issues.push_back(issue);
    }
  }
  if (issues.empty()) return nullptr;
  return json_reader_filter([&scope, issues](const Json& reply) {
    for (const Issue& issue : issues) {
      const std::string token = reply.at(issue.pointer).text();
      if (!token.empty()) {
        scope.session.issued().add_token(
            token, issue.hosts.empty() ? std::vector{only(scope.destination)} : issue.hosts, scope.owners);
      }
      note_urls(scope, issue, reply.at(issue.pointer));
    }
  });
}

}  // namespace outgate
