# Gemini CLI, with a key from a variable or else your Google login.
credentials:
  gemini:
    - {provider: google}
    - {provider: gemini-code-assist, from: {login: gemini}}

allow:
  - service: google
  - service: gemini-code-assist

unlisted: explain

files:
  writable: [~/.gemini/tmp/, ~/.gemini/projects.json]
  # These hold hooks, MCP servers, or git repositories.
  scratch: [~/.gemini/settings.json, ~/.gemini/trustedFolders.json, ~/.gemini/state.json,
            ~/.gemini/google_accounts.json, ~/.gemini/history/]
  hide: [~/.gemini/mcp-oauth-tokens.json]
