"""git's own HTTP backend behind a recording origin, with a small LFS server beside it."""

import json
import subprocess
from typing import Optional

from .origin import Request
from .world import World


class GitServer:
    def __init__(self, world: World, name: str, *repositories: str) -> None:
        self.world, self.name = world, name
        self.authorization: Optional[str] = None  # Demanded, if set.
        self.objects: dict[str, bytes] = {}
        self.storage = f"{name}/{repositories[0]}.git/info/lfs/objects"
        self.origin = world.origin(name, handler=self.handle)
        world.write(".gitconfig", "[user]\nname = Tester\nemail = tester@example.test\n[init]\ndefaultBranch = main\n")
        self.shell(
            f"""git init -q source; cd source; echo first > file; git add file; git commit -qm First
            echo the content > file; git commit -qam Second; git branch agent/old; cd ..
            for name in {' '.join(repositories)}; do git clone -q --bare source repositories/$name.git; done"""
        )

    def shell(self, script: str) -> str:
        done = self.world.execute(["sh", "-ec", script])
        assert done.status == 0, done.stderr
        return done.stdout

    def state(self) -> str:
        return self.shell("find repositories -type f | sort | xargs sha256sum") + repr(sorted(self.objects))

    def handle(self, request: Request) -> None:
        path, _, query = request.target.partition("?")
        body = b"".join(request.parts())
        if self.authorization not in (None, request.header("Authorization")):
            return request.reply(b"", "401 Unauthorized", 'WWW-Authenticate: Basic realm="git"')
        if path.endswith("/objects/batch"):
            return self.batch(request, json.loads(body))
        if "/info/lfs/" in path:
            request.body = body
            return self.store(request)
        variables = {
            "GIT_PROJECT_ROOT": self.world.home / "repositories",
            "GIT_HTTP_EXPORT_ALL": 1,
            "REMOTE_USER": "tester",
            "PATH_INFO": path.lower(),
            "QUERY_STRING": query,
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.header("Content-Type"),
            "HTTP_CONTENT_ENCODING": request.header("Content-Encoding") or "",
            "GIT_PROTOCOL": request.header("Git-Protocol") or "",
        }
        command = ["env", *(f"{name}={value}" for name, value in variables.items()), "git", "http-backend"]
        output = subprocess.run(command, input=body, env=self.world.env, capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        request.reply(body, "404 Not Found" if b"Status: 404" in head else "200 OK", head.decode())

    def batch(self, request: Request, asked: dict[str, list[dict[str, object]]]) -> None:
        for item in asked["objects"]:
            action: dict[str, object] = {"href": f"https://{self.storage}/{item['oid']}"}
            if self.name not in self.storage:
                action["header"] = {"Authorization": f"Signed for-{item['oid']}"}
            item |= {"authenticated": True, "actions": {str(asked["operation"]): action}}
        request.reply(
            json.dumps({"objects": asked["objects"]}).encode(), fields="Content-Type: application/vnd.git-lfs+json"
        )

    def store(self, request: Request) -> None:
        name = request.target.rpartition("/")[2]
        if request.method == "PUT":
            self.objects[name] = request.body or request.read_body()
        request.reply(
            self.objects.get(name, b"") if request.method == "GET" else b"{}", fields="Content-Type: application/json"
        )
