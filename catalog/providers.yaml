# The built-in providers. docs/catalog.md explains the keys.
providers:
  anthropic:
    hosts: api.anthropic.com
    env: [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN, CLAUDE_CODE_OAUTH_TOKEN]
    prefixes: [sk-ant-api03-, sk-ant-api01-, sk-ant-admin01-, sk-ant-oat01-]
    random_length: 95
    header: X-Api-Key
    whoami: {path: /v1/models, account: anthropic-organization-id, header: "anthropic-version: 2023-06-01"}
    copies: ~/.claude/.credentials.json

  openai:
    hosts: [api.openai.com, us.api.openai.com, eu.api.openai.com, ae.api.openai.com, au.api.openai.com,
            in.api.openai.com, jp.api.openai.com]
    env: [OPENAI_API_KEY, CODEX_API_KEY]
    also_sets: [OPENAI_API_KEY, CODEX_API_KEY]
    prefixes: [sk-proj-, sk-svcacct-, sk-admin-, sk-]
    random_length: 48
    subprotocol: openai-insecure-api-key.
    whoami: {path: /v1/me, account: /id}
    copies: ~/.codex/auth.json

  chatgpt:
    hosts: [chatgpt.com, auth.openai.com]
    env: CODEX_ACCESS_TOKEN
    prefixes: at-
    copies: ~/.codex/auth.json

  github:
    hosts: [api.github.com, github.com, uploads.github.com, codeload.github.com, raw.githubusercontent.com]
    env: [GH_TOKEN, GITHUB_TOKEN]
    own_host_env: [GH_ENTERPRISE_TOKEN, GITHUB_ENTERPRISE_TOKEN]
    prefixes: [ghp_, github_pat_, gho_, ghu_, ghs_]
    random_length: 36
    parameters: token
    whoami: {url: "https://api.github.com/user", path: /api/v3/user, account: /login, ignores_case: true}
    copies: [~/.config/gh/hosts.yml, ~/.git-credentials]

  gitlab:
    hosts: [gitlab.com, registry.gitlab.com]
    env: [GITLAB_TOKEN, GITLAB_PRIVATE_TOKEN, GITLAB_OAUTH_TOKEN]
    prefixes: [glpat-, gldt-, glcbt-]
    random_length: 20
    headers: [X-Gitlab-Static-Object-Token, Gitlab-Agent-Api-Request, Gitlab-Agentk-Api-Request]
    parameters: [token, feed_token, rss_token, bearer_token]
    form_fields: &gitlab [private_token, job_token, access_token, bearer_token, token, feed_token, rss_token]
    json_fields: *gitlab
    written_parameters: private_token
    moved_fields: [private_token=Private-Token, job_token=Job-Token, access_token=Authorization,
                   bearer_token=Authorization]
    whoami: {path: /api/v4/user, account: /username, ignores_case: true}
    copies: [~/.config/glab-cli/config.yml, ~/.git-credentials]

  huggingface:
    hosts: [huggingface.co, router.huggingface.co]
    env: [HF_TOKEN, HUGGING_FACE_HUB_TOKEN]
    prefixes: hf_
    random_length: 34
    parameters: __sign
    whoami: {path: /api/whoami-v2, account: /name, ignores_case: true}
    copies: [~/.cache/huggingface/token, ~/.cache/huggingface/stored_tokens]

  google:
    hosts: [generativelanguage.googleapis.com, aiplatform.googleapis.com, "*-aiplatform.googleapis.com"]
    env: [GOOGLE_API_KEY, GEMINI_API_KEY]
    prefixes: [AIza, ya29., AQ.]
    random_length: 35
    parameters: [key, $key, bearer_token]
    written_parameters: [key, $key, access_token, oauth_token]
    header: X-Goog-Api-Key
    whoami: {method: POST, url: "https://oauth2.googleapis.com/tokeninfo", account: /sub}

  slack:
    hosts: [slack.com, files.slack.com]
    env: [SLACK_BOT_TOKEN, SLACK_APP_TOKEN]
    prefixes: [xoxb-, xoxp-, xapp-]
    random_length: 50
    parameters: token
    form_fields: token
    moved_fields: token=Authorization
    whoami: {method: POST, path: /api/auth.test, account: /team_id, valid_if: /ok}

  npm:
    registry: npm  # No host is built in: it is the registry that this machine's npm uses.
    env: [NPM_TOKEN, NODE_AUTH_TOKEN]
    prefixes: npm_
    random_length: 36
    whoami: {path: /-/whoami, account: /username}

  pypi:
    hosts: upload.pypi.org
    env: [UV_PUBLISH_TOKEN, TWINE_PASSWORD]
    prefixes: pypi-
    random_length: 85
    username: __token__
    copies: ~/.pypirc

  aws:
    hosts: ["*.amazonaws.com", "*.api.aws"]
    env: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN]
    prefixes: AKIA
    random_length: 16
    headers: X-Amz-S3session-Token
    form_fields: [x-amz-credential, awsaccesskeyid, x-amz-security-token]
    signs: true
    copies: [~/.aws/credentials, ~/.aws/sso, ~/.aws/cli/cache]

  azure-openai:
    service: azure-openai  # Anyone can own a resource, so the hosts are those that the policy's rules name.
    env: AZURE_OPENAI_API_KEY
    header: api-key

  bedrock:
    service: bedrock
    env: AWS_BEARER_TOKEN_BEDROCK

  vertex:
    service: vertex
    env: [GOOGLE_OAUTH_ACCESS_TOKEN, CLOUDSDK_AUTH_ACCESS_TOKEN]
    prefixes: ya29.
    parameters: [key, $key, bearer_token]

  openrouter:
    hosts: openrouter.ai
    env: OPENROUTER_API_KEY
    prefixes: sk-or-v1-

  gemini-code-assist:
    hosts: cloudcode-pa.googleapis.com
    env: GOOGLE_CLOUD_ACCESS_TOKEN
    prefixes: ya29.
    parameters: [key, $key, bearer_token]
    copies: ~/.gemini/oauth_creds.json
