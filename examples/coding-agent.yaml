# A coding agent: one model, one repository, and packages.
#   ANTHROPIC_API_KEY=... GH_TOKEN=... outgate run --policy examples/coding-agent.yaml -- claude
# For Codex, write `openai` in place of each `anthropic`.
version: 1

credentials:
  model: {provider: anthropic}
  github: {provider: github}

allow:
  - service: anthropic
  - {git: github.com/acme/app, push: [refs/heads/agent/*]}
  - {packages: pypi, min_age: 3d}

limits:
  upload: 500MB
