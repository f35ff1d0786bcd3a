# Whatever no rule allows goes to Open Policy Agent, which runs decider.rego.
version: 1

unlisted: ask

approvals:
  decider: {url: "http://127.0.0.1:8181/v1/data/outgate/decision"}
