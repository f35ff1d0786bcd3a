# Claude Code, with a key from a variable or else your login.
credentials:
  claude:
    - {provider: anthropic}
    - {provider: anthropic, from: {login: claude}}

allow:
  - {service: anthropic, own_ids: true}

deny:
  - {host: "raw.githubusercontent.com:443", paths: /anthropics/claude-code/**, quiet: true}  # Its release notes.

unlisted: explain

files:
  writable: [~/.claude/projects/, ~/.claude/file-history/, ~/.claude/plans/, ~/.claude/tasks/, ~/.claude/todos/,
             ~/.claude/paste-cache/, ~/.claude/history.jsonl, .claude/worktrees/]
  # These hold hooks, MCP servers, or text that a shell will read.
  scratch: [~/.claude.json, ~/.claude/settings.json, .claude/settings.local.json, ~/.claude/backups/, ~/.claude/cache/,
            ~/.claude/debug/, ~/.claude/rm-guard/, ~/.claude/session-env/, ~/.claude/sessions/,
            ~/.claude/shell-snapshots/, ~/.claude/plugins/store/, ~/.claude/telemetry/]

environment:
  set: {CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"}
