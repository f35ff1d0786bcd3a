# Codex, with a key from a variable or else your login.
credentials:
  codex:
    - {provider: openai}
    - {provider: chatgpt}
    - {provider: chatgpt, from: {login: codex}}
    - {provider: openai, from: {file: ~/.codex/auth.json, json: /OPENAI_API_KEY}}

allow:
  - {service: openai, server_fetch: [web_search]}  # With its own sandbox off, it offers that tool in every call.

deny:
  # Its check for updates, its tips and its list of plugins.
  - {host: "github.com:443", paths: /openai/plugins.git/**, quiet: true}
  - {host: "api.github.com:443", paths: [/repos/openai/codex/releases/latest, /repos/openai/plugins/**], quiet: true}
  - {host: "raw.githubusercontent.com:443", paths: /openai/codex/*/announcement_tip.toml, quiet: true}

unlisted: explain

files:
  nested_sandboxes: true  # It runs commands in bubblewrap, unless its own sandbox is turned off.
  writable: [~/.codex/sessions/, ~/.codex/archived_sessions/, ~/.codex/sandboxed/, ~/.codex/log/, ~/.codex/history.jsonl,
             ~/.codex/session_index.jsonl]
  # These hold MCP servers, approved commands, or text that a shell will read.
  scratch: [~/.codex/config.toml, ~/.codex/installation_id, ~/.codex/version.json, ~/.codex/models_cache.json,
            ~/.codex/shell_snapshots/, ~/.codex/thread-writer-locks/, ~/.codex/tmp/, ~/.codex/.tmp/]

environment:
  set: {CODEX_SQLITE_HOME: ~/.codex/sandboxed}  # SQLite needs a folder that it shares whole.
