# A research agent that reads, and writes nowhere.
#   ANTHROPIC_API_KEY=... GH_TOKEN=... outgate run --policy examples/research-agent.yaml -- claude
version: 1

credentials:
  model: {provider: anthropic}
  github: {provider: github}

allow:
  - service: anthropic
  - {host: [docs.python.org, en.wikipedia.org], methods: GET, upload: 1MB}   # URLs and headers count too
  - {host: api.github.com, paths: /graphql, graphql: query, upload: 1MB}
