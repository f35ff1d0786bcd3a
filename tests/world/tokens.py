"""A token endpoint whose refresh tokens are good for one use, and an API that takes only its newest token."""

import json
import secrets
import threading
import urllib.parse
from typing import Any, Optional

from .origin import Request
from .world import World


class TokenServer:
    def __init__(self, world: World, name: str = "id.test", api: str = "api.test") -> None:
        self.origin = world.origin(name, handler=self.handle)
        self.api = world.origin(api, handler=self.serve)
        self.access: list[str] = []
        self.refresh: list[str] = []
        self.asked: list[dict[str, Any]] = []
        self.lifetime = 3600
        self.failure: Optional[tuple[str, bytes]] = None
        self.was_reused = False
        self.may_answer = threading.Event()
        self.may_answer.set()
        self.issue()

    def issue(self) -> dict[str, Any]:
        self.access.append("made-up-access-" + secrets.token_hex(16))
        self.refresh.append("made-up-refresh-" + secrets.token_hex(16))
        return {"access_token": self.access[-1], "refresh_token": self.refresh[-1], "expires_in": self.lifetime}

    def handle(self, request: Request) -> None:
        body = request.read_body().decode()
        form = json.loads(body) if body.startswith("{") else dict(urllib.parse.parse_qsl(body))
        self.asked.append(form)
        if self.failure:
            return request.reply(self.failure[1], self.failure[0])
        if form.get("grant_type") == "refresh_token" and form["refresh_token"] != self.refresh[-1]:
            self.was_reused = True
            return request.reply(b'{"error": "invalid_grant"}', "400 Bad Request")
        answer = json.dumps(self.issue()).encode()
        self.may_answer.wait(60)
        request.reply(answer, fields="Content-Type: application/json")

    def serve(self, request: Request) -> None:
        request.read_body()
        if request.target == "/echo":
            return request.reply(" ".join(self.access + self.refresh).encode())
        is_good = request.header("Authorization") == f"Bearer {self.access[-1]}"
        request.reply(b"ok", "200 OK" if is_good else "401 Unauthorized")

    def leaks_in(self, text: str) -> list[str]:
        return [token for token in self.access + self.refresh if token in text]
