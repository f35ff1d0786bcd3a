# A coding agent: one model, one repository, and packages.
#   GH_TOKEN=... outgate run --policy examples/coding-agent.yaml -- claude
# For Codex, write `profile:codex`.
version: 1

include: [profile:workspace, profile:claude]

credentials:
  github: {provider: github}

allow:
  - {github: acme/app, may: [pull_requests, issues], push: [refs/heads/agent/*]}
  - {packages: pypi, min_age: 3d}

limits:
  upload: 500MB
