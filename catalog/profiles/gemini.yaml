# Gemini CLI, with a key from a variable or else your Google login.
credentials:
  gemini:
    - {provider: google}
    - {provider: gemini-code-assist, from: {login: gemini}}

allow:
  - {service: google, own_ids: true}
  - {service: gemini-code-assist, own_ids: true}

unlisted: explain

files:
  writable: [~/.gemini/tmp/, ~/.gemini/projects.json]
  # These hold hooks, MCP servers, programs or git repositories.
  read_only: [~/.gemini/tmp/bin]
  scratch: [~/.gemini/settings.json, ~/.gemini/trustedFolders.json, ~/.gemini/state.json,
            ~/.gemini/google_accounts.json, ~/.gemini/history/, ~/.gemini/tmp/bin/]
  hide: [~/.gemini/mcp-oauth-tokens.json]
