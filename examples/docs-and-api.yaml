# Read one documentation site, and call one API under your own key.
#   API_TOKEN=... outgate run --policy examples/docs-and-api.yaml -- ./agent
version: 1

credentials:
  api:
    hosts: [api.example.com]
    env: API_TOKEN            # the real value outside, a placeholder inside

allow:
  - GET docs.python.org/3/**
  - host: api.example.com
    methods: [GET, POST]
    paths: [/v1/**]
    as: [api]

deny:
  - api.example.com/v1/admin/**
