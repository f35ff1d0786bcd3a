#include "policy/providers.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

// clang-format off
constexpr auto kProviders = std::to_array<Provider>({
    {.name = "anthropic",
     .hosts = "api.anthropic.com",
     .variables = "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN",
     .prefixes = "sk-ant-api03- sk-ant-api01- sk-ant-admin01- sk-ant-oat01-", .random_length = 95,
     .header = "X-Api-Key",
     .whoami = {.url = "https://api.anthropic.com/v1/models", .own_host_path = "/v1/models",
                .account = "anthropic-organization-id", .extra_header = "anthropic-version: 2023-06-01"}},

    {.name = "openai",
     .hosts = "api.openai.com us.api.openai.com eu.api.openai.com ae.api.openai.com au.api.openai.com "
              "in.api.openai.com jp.api.openai.com",
     .variables = "OPENAI_API_KEY CODEX_API_KEY", .also_sets = "OPENAI_API_KEY CODEX_API_KEY",
     .prefixes = "sk-proj- sk-svcacct- sk-admin- sk-", .random_length = 48,
     .subprotocol = "openai-insecure-api-key.",
     .whoami = {.url = "https://api.openai.com/v1/me", .own_host_path = "/v1/me", .account = "/id"}},

    {.name = "chatgpt",
     .hosts = "chatgpt.com auth.openai.com",
     .variables = "CODEX_ACCESS_TOKEN",
     .prefixes = "at-"},

    {.name = "github",
     .hosts = "api.github.com github.com uploads.github.com codeload.github.com raw.githubusercontent.com",
     .variables = "GH_TOKEN GITHUB_TOKEN", .own_host_variables = "GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN",
     .prefixes = "ghp_ github_pat_ gho_ ghu_ ghs_", .random_length = 36,
     .parameters = "token",
     .whoami = {.url = "https://api.github.com/user", .own_host_path = "/api/v3/user", .account = "/login",
                .ignores_case = true}},

    {.name = "gitlab",
     .hosts = "gitlab.com registry.gitlab.com",
     .variables = "GITLAB_TOKEN GITLAB_PRIVATE_TOKEN GITLAB_OAUTH_TOKEN",
     .prefixes = "glpat- gldt- glcbt-", .random_length = 20,
     .headers = "X-Gitlab-Static-Object-Token Gitlab-Agent-Api-Request Gitlab-Agentk-Api-Request",
     .parameters = "token feed_token rss_token bearer_token",
     .form_fields = "private_token job_token access_token bearer_token token feed_token rss_token",
     .json_fields = "private_token job_token access_token bearer_token token feed_token rss_token",
     .written_parameters = "private_token",
     .moved_fields = "private_token=Private-Token job_token=Job-Token access_token=Authorization "
                     "bearer_token=Authorization",
     .whoami = {.url = "https://gitlab.com/api/v4/user", .own_host_path = "/api/v4/user", .account = "/username",
                .ignores_case = true}},

    {.name = "huggingface",
     .hosts = "huggingface.co router.huggingface.co",
     .variables = "HF_TOKEN HUGGING_FACE_HUB_TOKEN",
     .prefixes = "hf_", .random_length = 34,
     .parameters = "__sign",
     .whoami = {.url = "https://huggingface.co/api/whoami-v2", .own_host_path = "/api/whoami-v2", .account = "/name",
                .ignores_case = true}},

    {.name = "google",
     .hosts = "generativelanguage.googleapis.com aiplatform.googleapis.com *-aiplatform.googleapis.com",
     .variables = "GOOGLE_API_KEY GEMINI_API_KEY",
     .prefixes = "AIza ya29. AQ.", .random_length = 35,
     .parameters = "key $key bearer_token",
     .written_parameters = "key $key access_token oauth_token",
     .header = "X-Goog-Api-Key",
     .whoami = {.method = "POST", .url = "https://oauth2.googleapis.com/tokeninfo", .account = "/sub"}},

    {.name = "slack",
     .hosts = "slack.com files.slack.com",
     .variables = "SLACK_BOT_TOKEN SLACK_APP_TOKEN",
     .prefixes = "xoxb- xoxp- xapp-", .random_length = 50,
     .parameters = "token",
     .form_fields = "token",
     .moved_fields = "token=Authorization",
     .whoami = {.method = "POST", .url = "https://slack.com/api/auth.test", .own_host_path = "/api/auth.test",
                .account = "/team_id", .valid_if = "/ok"}},

    // No host is built in: it is the registry that this machine's npm uses.
    {.name = "npm",
     .variables = "NPM_TOKEN NODE_AUTH_TOKEN",
     .prefixes = "npm_", .random_length = 36,
     .whoami = {.own_host_path = "/-/whoami", .account = "/username"}},

    {.name = "pypi",
     .hosts = "upload.pypi.org",
     .variables = "UV_PUBLISH_TOKEN TWINE_PASSWORD",
     .prefixes = "pypi-", .random_length = 85,
     .username = "__token__"},

    {.name = "aws",
     .hosts = "*.amazonaws.com *.api.aws",
     .variables = "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN",
     .prefixes = "AKIA", .random_length = 16,
     .headers = "X-Amz-S3session-Token",
     .form_fields = "x-amz-credential awsaccesskeyid x-amz-security-token",
     .signs = true},
});
// clang-format on

}  // namespace

bool Provider::serves(const HostName& host) const {
  // Every request asks every provider, so the lists are split once.
  static const auto split_hosts = [] {
    std::array<std::vector<std::string_view>, kProviders.size()> lists;
    for (size_t i = 0; i < lists.size(); ++i) lists[i] = split_words(kProviders[i].hosts, " ");
    return lists;
  }();
  const std::string_view name = host.text();
  return std::ranges::any_of(
      split_hosts.at(static_cast<size_t>(this - kProviders.data())), [&](std::string_view pattern) {
        return pattern.starts_with('*') ? name.ends_with(pattern.substr(1)) : name == pattern;
      });
}

std::span<const Provider> providers() { return kProviders; }

const Provider* find_provider(std::string_view name) {
  const auto found = std::ranges::find(kProviders, name, &Provider::name);
  return found == kProviders.end() ? nullptr : &*found;
}

const Provider& require_provider(std::string_view name) {
  if (const Provider* provider = find_provider(lower(name))) return *provider;
  std::vector<std::string_view> names;
  names.reserve(kProviders.size());
  for (const Provider& provider : kProviders) names.push_back(provider.name);
  fail("`{}` is not a provider; {}", name, suggest_among(name, names));
}

}  // namespace outgate
