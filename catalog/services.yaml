# The built-in model APIs. docs/catalog.md explains the keys. Within a policy version, an entry may gain only
# bodiless reads of fixed paths, tools that reach nothing, and the provider's own regional hosts.
services:
  anthropic:
    host: api.anthropic.com
    # An organisation's managed settings are a protection, which a refusal would remove. The profile says whether
    # a subscription has any.
    reads: [/v1/models, /v1/models/*, /api/claude_code/settings, /api/claude_code/policy_limits, /api/oauth/profile,
            /api/claude_code/organizations/metrics_enabled]
    calls: [/v1/messages, /v1/messages/count_tokens, /v1/complete]
    routine: [/api/hello, /api/claude_code/**, /api/claude_code_*, /api/claude_cli/**, /api/eval/*,
              /api/event_logging/**, /api/directory/*, /api/oauth/account/*, /api/artifacts/mcp, /v1/mcp_servers]
    own_tools: [custom, bash_2*, text_editor_2*, computer_2*, computer_toolset_2*, memory_2*, tool_search_tool_*,
                wait_2*, advisor_2*, browser_toolset_2*]
    tools: ["*/tools", "*/definition"]
    fetching: [/mcpservers, /container]
    storing: /thread
    ids: ["*/fileid", "*/documentids", /container, container/id, "*/skillid", "*/previousmessageid"]
    given_ids: [/id, /message/id, /container/id, /message/container/id, /delta/container/id]
    inert: [content/input, "*/inputschema", "*/inputexamples", format/schema, outputformat/schema, /metadata,
            citations/url, content/url]
    routine_hosts: [http-intake.logs.us5.datadoghq.com, downloads.claude.ai, mcp-proxy.anthropic.com]
    stand_ins:
      # Claude Code's first run ends unless these two answer.
      api.anthropic.com/api/hello: '{"message": "hello"}'
      platform.claude.com/v1/oauth/hello: '{"message": "hello"}'
      # It asks this before each WebFetch. Passing that on would carry any name out, and the policy decides the
      # fetch itself.
      api.anthropic.com/api/web/domain_info: '{"can_fetch": true}'
    how_to_log_in: start Outgate with `--profile claude`, or with `--credential anthropic` and ANTHROPIC_API_KEY or
      CLAUDE_CODE_OAUTH_TOKEN

  openai:
    host: [api.openai.com, us.api.openai.com, eu.api.openai.com, ae.api.openai.com, au.api.openai.com,
           in.api.openai.com, jp.api.openai.com, chatgpt.com, auth.openai.com]
    reads: [/v1/models, /v1/models/*, /backend-api/codex/models, /backend-api/wham/accounts/check,
            /backend-api/wham/config/bundle, /backend-api/wham/config/requirements,
            /api/accounts/v1/user-auth-credential/whoami]
    calls: [/v1/responses, /v1/responses/input_tokens, /v1/responses/compact, /v1/chat/completions, /v1/completions,
            /v1/embeddings, /v1/moderations, /v1/audio/speech, /v1/images/generations,
            /backend-api/codex/responses, /backend-api/codex/responses/compact]
    sockets: [/v1/responses, /v1/realtime, /backend-api/codex/responses]
    routine: [/backend-api/plugins/**, /backend-api/ps/**, /backend-api/wham/**, /backend-api/codex/analytics-events/*]
    own_tools: [function, custom, namespace, local_shell, apply_patch, computer, computer_use_preview, tool_search,
                image_generation, clock]
    tools: "*/tools"
    fetching: [/websearchoptions, "*/prompt=object", /model=*-search-*, /model=*-deep-research*,
               toolchoice/type=web_search*, toolchoice/type=mcp]
    storing: [/store, /conversation, /background, /storagerouting, session/tracing]
    ids: ["*/previousresponseid", "*/comparisonresponseid", "*/continuationid", "*/fileid", "*/fileids",
          "*/vectorstoreids", "*/container", "*/containerid", "*/skillid", input/id, item/id, prompt/id, audio/id, voice/id]
    given_ids: [/id, /output/*/id, /output/*/container_id, /item/id, /item/container_id, /response/id,
                /response/output/*/id, /choices/*/message/audio/id, /choices/*/delta/audio/id]
    inert: [tools/parameters, function/parameters, tools/outputschema, format/schema, jsonschema/schema, /metadata,
            /clientmetadata, input/arguments, annotations/url, urlcitation/url, action/url, sources/url,
            functions/parameters, input/currenturl, action/env]
    routine_hosts: ab.chatgpt.com
    stand_ins:
      chatgpt.com/backend-api/codex/models: none  # Codex asks this with an API key, which is not for that host.
    how_to_log_in: start Outgate with `--profile codex`, or with `--credential openai` and a key in OPENAI_API_KEY

  # Paths that name a project are `vertex`'s: that can be a stranger's, which logs what it is sent.
  google:
    host: [generativelanguage.googleapis.com, aiplatform.googleapis.com]
    reads: [/v1*/models, /v1*/models/*]
    calls: ["/v1*/models/*:generateContent", "/v1*/models/*:streamGenerateContent", "/v1*/models/*:countTokens",
            "/v1*/models/*:embedContent", "/v1*/models/*:batchEmbedContents",
            "/v1*/publishers/google/models/*:generateContent", "/v1*/publishers/google/models/*:streamGenerateContent",
            "/v1*/publishers/google/models/*:countTokens"]
    sockets: [/ws/google.ai.generativelanguage.v1*.GenerativeService.BidiGenerateContent,
              //ws/google.ai.generativelanguage.v1*.GenerativeService.BidiGenerateContent]
    own_tools: [functiondeclarations, computeruse]
    keyed_tools: "*/tools"
    fetching: "*/cachedcontent"
    # Model Armor's templates and an output's bucket can be in anyone's project.
    storing: ["*/store", "*/outputconfig", "*/generationoutputconfig", "*/modelarmorconfig", video/gcsuri, audio/gcsuri,
              image/gcsuri]
    ids: ["*/cachedcontent", "*/filesearchstorenames", "*/fileuri", sessionresumption/handle, voiceconfig/voice=voice*]
    given_ids: [/name, /file/name, /file/uri, /sessionResumptionUpdate/newHandle]
    inert: [functiondeclarations/parameters, functiondeclarations/parametersjsonschema, functiondeclarations/response,
            functiondeclarations/responsejsonschema, generationconfig/responseschema,
            generationconfig/responsejsonschema, functioncall/args, functionresponse/response,
            functionresponses/response]
    reads_forms: true
    how_to_log_in: start Outgate with `--profile gemini`, or with `--credential google` and a key in GEMINI_API_KEY

  # What Gemini CLI calls under a Google login.
  gemini-code-assist:
    like: google
    host: cloudcode-pa.googleapis.com
    calls: ["/v1internal:generateContent", "/v1internal:streamGenerateContent", "/v1internal:countTokens",
            "/v1internal:loadCodeAssist", "/v1internal:retrieveUserQuota", "/v1internal:fetchAdminControls",
            "/v1internal:listExperiments"]
    routine: "/v1internal:recordCodeAssistMetrics"
    own_fields: ["/project={project}", "/cloudaicompanionproject={project}", "metadata/duetproject={project}"]
    own_headers: "X-Goog-User-Project={project}"
    routine_hosts: play.googleapis.com
    stand_ins:
      oauth2.googleapis.com/tokeninfo: '{"expires_in": 3600, "scope": ""}'  # It asks to log in unless this answers.
      www.googleapis.com/oauth2/v2/userinfo: none

  azure-openai:
    like: openai
    host: "{resource}.openai.azure.com"
    reads: [/openai/models, /openai/models/*, /openai/v1/models, /openai/v1/models/*]
    calls: [/openai/responses, /openai/v1/responses, /openai/v1/responses/input_tokens, /openai/v1/responses/compact,
            /openai/v1/chat/completions, /openai/v1/completions, /openai/v1/embeddings, /openai/v1/audio/speech,
            /openai/v1/images/generations, /openai/deployments/*/chat/completions, /openai/deployments/*/completions,
            /openai/deployments/*/embeddings, /openai/deployments/*/audio/speech,
            /openai/deployments/*/images/generations]
    sockets: [/openai/realtime, /openai/v1/realtime, /openai/v1/responses]
    fetching: /datasources  # A search index or database at an address of the caller's choosing.

  vertex:
    like: google
    host: [aiplatform.googleapis.com, "*-aiplatform.googleapis.com", aiplatform.us.rep.googleapis.com,
           aiplatform.eu.rep.googleapis.com]
    base: "/v1*/projects/{project}/locations/*"
    calls: ["/publishers/google/models/*:generateContent", "/publishers/google/models/*:streamGenerateContent",
            "/publishers/google/models/*:countTokens", "/publishers/google/models/*:embedContent"]
    own_headers: "X-Goog-User-Project={project}"
    also:
      - like: anthropic
        base: "/v1*/projects/{project}/locations/*"
        calls: ["/publishers/anthropic/models/*:rawPredict", "/publishers/anthropic/models/*:streamRawPredict"]

  # InvokeModel takes each model's own body, and Converse can carry parts of one, so all their checks apply to both.
  bedrock:
    like: [anthropic, openai]
    # Each region is named, since `bedrock-runtime.s3.amazonaws.com` is a bucket.
    host: [
      bedrock-runtime.af-south-1.amazonaws.com, bedrock-runtime.ap-east-2.amazonaws.com,
      bedrock-runtime.ap-northeast-1.amazonaws.com, bedrock-runtime.ap-northeast-2.amazonaws.com,
      bedrock-runtime.ap-northeast-3.amazonaws.com, bedrock-runtime.ap-south-1.amazonaws.com,
      bedrock-runtime.ap-south-2.amazonaws.com, bedrock-runtime.ap-southeast-1.amazonaws.com,
      bedrock-runtime.ap-southeast-2.amazonaws.com, bedrock-runtime.ap-southeast-3.amazonaws.com,
      bedrock-runtime.ap-southeast-4.amazonaws.com, bedrock-runtime.ap-southeast-5.amazonaws.com,
      bedrock-runtime.ap-southeast-6.amazonaws.com, bedrock-runtime.ap-southeast-7.amazonaws.com,
      bedrock-runtime.ca-central-1.amazonaws.com, bedrock-runtime.ca-west-1.amazonaws.com,
      bedrock-runtime.eu-central-1.amazonaws.com, bedrock-runtime.eu-central-2.amazonaws.com,
      bedrock-runtime.eu-north-1.amazonaws.com, bedrock-runtime.eu-south-1.amazonaws.com,
      bedrock-runtime.eu-south-2.amazonaws.com, bedrock-runtime.eu-west-1.amazonaws.com,
      bedrock-runtime.eu-west-2.amazonaws.com, bedrock-runtime.eu-west-3.amazonaws.com,
      bedrock-runtime.il-central-1.amazonaws.com, bedrock-runtime.me-central-1.amazonaws.com,
      bedrock-runtime.me-south-1.amazonaws.com, bedrock-runtime.mx-central-1.amazonaws.com,
      bedrock-runtime.sa-east-1.amazonaws.com, bedrock-runtime.us-east-1.amazonaws.com,
      bedrock-runtime.us-east-2.amazonaws.com, bedrock-runtime.us-west-1.amazonaws.com,
      bedrock-runtime.us-west-2.amazonaws.com,
    ]
    # An ARN can name another account's model, and has a slash, so only the rule's own account matches.
    base:
      - /model/*
      - "/model/arn:aws:bedrock:*:{account}:inference-profile/*"
      - "/model/arn:aws:bedrock:*:{account}:application-inference-profile/*"
      - "/model/arn:aws:bedrock:*:{account}:provisioned-model/*"
      - "/model/arn:aws:bedrock:*:{account}:imported-model/*"
    calls: [/converse, /converse-stream, /invoke, /invoke-with-response-stream, /count-tokens]
    own_tools: [toolspec, cachepoint]
    keyed_tools: toolconfig/tools
    fetching: ["*/mcpservers", "*/container"]
    inert: [tooluse/input, content/json, web/url]
    own_fields: ["*/guardrailidentifier=*", "*/guardrailidentifier=arn:aws:bedrock:*:{account}:guardrail/*"]
    own_headers: ["X-Amzn-Bedrock-GuardrailIdentifier=*",
                  "X-Amzn-Bedrock-GuardrailIdentifier=arn:aws:bedrock:*:{account}:guardrail/*"]

  openrouter:
    like: openai
    host: openrouter.ai
    base: /api/v1
    reads: [/models, /key]
    calls: [/chat/completions, /responses, /embeddings]
    # A preset is a stored request, which can have plugins of its own. A file's data can be a URL.
    fetching: &openrouter [plugins/id=web*, plugins/id=fusion, "/model=*:online*", "/models=*:online*", /model=*@*,
                           /models=*@*, /preset, "*/filedata=*http*:*", "*/filedata=*://*"]
    also:
      - {like: anthropic, base: /api/v1, calls: /messages, fetching: *openrouter}
