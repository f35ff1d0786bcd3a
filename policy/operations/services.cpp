#include "policy/operations/services.hpp"

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

// Claude Code's first run ends unless the first two answer. It asks the third before each WebFetch: passing
// that on would carry any name out, and the policy decides the fetch itself.
constexpr auto kAnthropicStandIns =
    std::to_array<StandIn>({{"api.anthropic.com", "/api/hello", R"({"message": "hello"})"},
                            {"platform.claude.com", "/v1/oauth/hello", R"({"message": "hello"})"},
                            {"api.anthropic.com", "/api/web/domain_info", R"({"can_fetch": true})"}});
// Codex asks this with an API key, which is not for that host.
constexpr auto kOpenAiStandIns = std::to_array<StandIn>({{"chatgpt.com", "/backend-api/codex/models"}});

// clang-format off
constexpr auto kServices = std::to_array<Service>({
    {.name = "anthropic",
     .hosts = "api.anthropic.com",
     // An organisation's managed settings are a protection, which a refusal would remove. The profile says whether
     // a subscription has any.
     .reads = "/v1/models /v1/models/* /api/claude_code/settings /api/claude_code/policy_limits /api/oauth/profile "
              "/api/claude_code/organizations/metrics_enabled",
     .calls = "/v1/messages /v1/messages/count_tokens /v1/complete",
     .routine = "/api/hello /api/claude_code/** /api/claude_code_* /api/claude_cli/** /api/eval/* "
                "/api/event_logging/** /api/directory/* /api/oauth/account/* /v1/mcp_servers",
     .own_tools = "custom bash_2* text_editor_2* computer_2* computer_toolset_2* memory_2* tool_search_tool_* "
                  "wait_2* advisor_2* browser_toolset_2*",
     .tools = "*/tools */definition",
     .fetching = "/mcpservers /container",
     .storing = "/thread",
     .inert = "content/input */inputschema */inputexamples format/schema outputformat/schema /metadata "
              "citations/url content/url",
     .routine_hosts = "http-intake.logs.us5.datadoghq.com downloads.claude.ai mcp-proxy.anthropic.com",
     .stand_ins = kAnthropicStandIns,
     .how_to_log_in = "start Outgate with `--credential anthropic`, and a key in ANTHROPIC_API_KEY or the token "
                      "from `claude setup-token` in CLAUDE_CODE_OAUTH_TOKEN"},

    {.name = "openai",
     .hosts = "api.openai.com us.api.openai.com eu.api.openai.com ae.api.openai.com au.api.openai.com "
              "in.api.openai.com jp.api.openai.com chatgpt.com auth.openai.com",
     .reads = "/v1/models /v1/models/* /backend-api/codex/models /backend-api/wham/accounts/check "
              "/backend-api/wham/config/bundle /backend-api/wham/config/requirements "
              "/api/accounts/v1/user-auth-credential/whoami",
     .calls = "/v1/responses /v1/responses/input_tokens /v1/responses/compact /v1/chat/completions /v1/completions "
              "/v1/embeddings /v1/moderations /v1/audio/speech /v1/images/generations "
              "/backend-api/codex/responses /backend-api/codex/responses/compact",
     .sockets = "/v1/responses /v1/realtime /backend-api/codex/responses",
     .routine = "/backend-api/plugins/** /backend-api/ps/** /backend-api/wham/** /backend-api/codex/analytics-events/*",
     .own_tools = "function custom namespace local_shell apply_patch computer computer_use_preview tool_search "
                  "image_generation clock",
     .tools = "*/tools",
     .fetching = "/websearchoptions */prompt=object /model=*-search-* /model=*-deep-research* "
                 "toolchoice/type=web_search* toolchoice/type=mcp",
     .storing = "/store /conversation /background /storagerouting session/tracing",
     .inert = "tools/parameters function/parameters tools/outputschema format/schema jsonschema/schema /metadata "
              "/clientmetadata input/arguments annotations/url urlcitation/url action/url sources/url "
              "functions/parameters input/currenturl action/env",
     .routine_hosts = "ab.chatgpt.com",
     .stand_ins = kOpenAiStandIns,
     .how_to_log_in = "start Outgate with `--credential openai` and a key in OPENAI_API_KEY, or with `--credential "
                      "chatgpt` and an access token in CODEX_ACCESS_TOKEN"},

    // Vertex AI's paths that name a project are left out: that can be a stranger's, which logs what it is sent.
    {.name = "google",
     .hosts = "generativelanguage.googleapis.com aiplatform.googleapis.com",
     .reads = "/v1*/models /v1*/models/*",
     .calls = "/v1*/models/*:generateContent /v1*/models/*:streamGenerateContent /v1*/models/*:countTokens "
              "/v1*/models/*:embedContent /v1*/models/*:batchEmbedContents "
              "/v1*/publishers/google/models/*:generateContent /v1*/publishers/google/models/*:streamGenerateContent "
              "/v1*/publishers/google/models/*:countTokens",
     .sockets = "/ws/google.ai.generativelanguage.v1*.GenerativeService.BidiGenerateContent "
                "//ws/google.ai.generativelanguage.v1*.GenerativeService.BidiGenerateContent",
     .own_tools = "functiondeclarations computeruse",
     .names_tools_by_key = true,
     .tools = "*/tools",
     .fetching = "*/cachedcontent",
     // Model Armor's templates and an output's bucket can be in anyone's project.
     .storing = "*/store */outputconfig */generationoutputconfig */modelarmorconfig video/gcsuri audio/gcsuri "
                "image/gcsuri",
     .inert = "functiondeclarations/parameters functiondeclarations/parametersjsonschema functiondeclarations/response "
              "functiondeclarations/responsejsonschema generationconfig/responseschema "
              "generationconfig/responsejsonschema functioncall/args functionresponse/response "
              "functionresponses/response",
     .reads_forms = true,
     .how_to_log_in = "start Outgate with `--credential google`, and a key in GEMINI_API_KEY"},
});
// clang-format on

}  // namespace

std::span<const Service> services() { return kServices; }

const Service& require_service(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Service& service : kServices) {
    if (equals_ignoring_case(service.name, name)) return service;
    names.push_back(service.name);
  }
  fail("`{}` is not a service; {}", name, suggest_among(name, names));
}

}  // namespace outgate
