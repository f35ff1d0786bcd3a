# opencode, with each key that it finds in a variable or else in what `opencode auth login` has saved.
credentials:
  opencode-anthropic:
    - {provider: anthropic}
    - {provider: anthropic, from: {file: ~/.local/share/opencode/auth.json, json: /anthropic/key}}
    - none
  opencode-openai:
    - {provider: openai}
    - {provider: openai, from: {file: ~/.local/share/opencode/auth.json, json: /openai/key}}
    - none
  opencode-google:
    - {provider: google}
    - {provider: google, from: {file: ~/.local/share/opencode/auth.json, json: /google/key}}
    - none
  opencode-openrouter:
    - {provider: openrouter}
    - {provider: openrouter, from: {file: ~/.local/share/opencode/auth.json, json: /openrouter/key}}
    - none

allow:
  - {service: anthropic, own_ids: true}
  - service: openai
  - {service: google, own_ids: true}
  - {service: openrouter, own_ids: true}

unlisted: explain

files:
  writable: [~/.local/share/opencode/, ~/.local/state/opencode/]
  # These hold plugins, programs and git repositories.
  read_only: [~/.cache/opencode, ~/.local/share/opencode/snapshot]
  scratch: [~/.cache/opencode/, ~/.local/share/opencode/snapshot/, ~/.config/opencode/opencode.json]
  hide: [~/.local/share/opencode/auth.json, ~/.local/share/opencode/mcp-auth.json]

environment:
  set: {OPENCODE_DISABLE_AUTOUPDATE: "1", OPENCODE_DISABLE_MODELS_FETCH: "1"}
