# The built-in logins, each as its own client keeps and renews it. docs/logins.md explains the keys.
logins:
  claude:
    file: [$CLAUDE_CONFIG_DIR/.credentials.json, ~/.claude/.credentials.json]
    access: /claudeAiOauth/accessToken
    refresh: /claudeAiOauth/refreshToken
    expires_ms: /claudeAiOauth/expiresAt
    granted: /claudeAiOauth/scopes
    keep: claudeAiOauth
    token_url: https://platform.claude.com/v1/oauth/token
    client_id: 9d1c250a-e61b-44d9-88ed-5944d1962f5e
    encoding: json
    lock_folder: .oauth_refresh.lock
    env: CLAUDE_CODE_OAUTH_TOKEN
    how_to_log_in: run `claude` outside Outgate, and log in

  codex:
    file: [$CODEX_HOME/auth.json, ~/.codex/auth.json]
    access: /tokens/access_token
    refresh: /tokens/refresh_token
    id: /tokens/id_token
    renewed: /last_refresh
    keep: [auth_mode, tokens, last_refresh]
    token_url: https://auth.openai.com/oauth/token
    client_id: app_EMoamEEZ73f0CkXaXp7hrann
    encoding: json
    lock_file: auth.lock
    how_to_log_in: run `codex login` outside Outgate

  gemini:
    file: [$GEMINI_CLI_HOME/.gemini/oauth_creds.json, ~/.gemini/oauth_creds.json]
    access: /access_token
    refresh: /refresh_token
    id: /id_token
    expires_ms: /expiry_date
    token_url: https://oauth2.googleapis.com/token
    client_id: 681255809395-oo8ft2oprdrnp9e3aqf6av3hmdib135j.apps.googleusercontent.com
    # Gemini CLI has its client secret built in. That is Google's to hand out, so only its hash stands here.
    client_secret_sha256: 6a5f78b8b99dd4025e41ba11bf54c304c6af29f924c5569cc7865b2428ce03a9
    how_to_log_in: run `gemini` outside Outgate, and log in with Google

  # Application Default Credentials. The file has its client's id and secret, and no access token.
  gcloud:
    file: [$CLOUDSDK_CONFIG/application_default_credentials.json, ~/.config/gcloud/application_default_credentials.json]
    refresh: /refresh_token
    token_url: https://oauth2.googleapis.com/token
    secret_siblings: [credentials.db, access_tokens.db, legacy_credentials, logs]
    env: GOOGLE_OAUTH_ACCESS_TOKEN
    how_to_log_in: run `gcloud auth application-default login` outside Outgate
