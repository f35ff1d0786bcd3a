"""Just enough of GitHub to say whose an id is. The id `OWNER/NAME/TYPE` is of that type, in that repository."""

import json
from typing import Any, Optional

from .origin import Request
from .sandbox import Sandbox
from .wire import Message
from .world import Word, World

TOKEN = "ghp_" + "madeUp" * 6
ALL = (
    "{github: acme/app, may: [pull_requests, issues, merge, releases, actions], push: refs/heads/agent/*, delete: true}"
)


class GitHub:
    def __init__(self, world: World) -> None:
        self.world = world
        self.answer: Any = {}
        world.env["GH_TOKEN"] = TOKEN
        names = ["api.github.com", "github.com", "uploads.github.com", "raw.githubusercontent.com"]
        self.api = world.origin(*names, handler=self.handle)

    def sandbox(self, rules: str, *flags: Word, more: str = "") -> Sandbox:
        policy = f"credentials: {{github: {{provider: github}}}}\nallow: [{rules}]\n{more}"
        return self.world.sandbox(policy, *flags)

    @property
    def passed(self) -> list[Request]:
        """What the sandbox sent, without Outgate's own lookups."""
        return [request for request in self.api.requests if request.header("User-Agent") != "outgate"]

    def handle(self, request: Request) -> None:
        body, answer = request.read_body(), self.answer
        if request.header("User-Agent") == "outgate" and body:
            name, _, kind = json.loads(body)["variables"]["id"].rpartition("/")
            node = {"__typename": kind, "repository": {"nameWithOwner": name}}
            node |= {"prefix": "refs/heads/", "name": "agent/a" if kind == "Ref" else kind}
            answer = {"data": {"node": node if name else None}}
        elif request.header("User-Agent") == "outgate":
            kind = "pull" if request.target.endswith("/2") else "issues"
            name = "acme/app" if request.target.endswith("/1") else "acme/secret"
            answer = {"full_name": name, "html_url": f"https://github.com/acme/app/{kind}/1"}
        request.reply(json.dumps(answer).encode(), fields="Content-Type: application/json")

    def rest(self, sandbox: Sandbox, method: str, path: str, body: Optional[Any] = None, host: str = "") -> Message:
        fields = f"Authorization: token {sandbox.env['GH_TOKEN']}\nContent-Type: application/json"
        data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        return sandbox.ask(host or "api.github.com", path, method, fields, data)

    def graphql(self, sandbox: Sandbox, query: str, **variables: Any) -> Message:
        return self.rest(sandbox, "POST", "/graphql", {"query": query, "variables": variables})
