"""A running `outgate serve`, and sandboxes that are attached to it."""

import contextlib
import json
import signal
import socket
from pathlib import Path
from typing import Any, Optional, Sequence

from .run import AuditLog, eventually
from .sandbox import Sandbox
from .wire import Message, Wire
from .world import OUTGATE, Word, World


class Daemon:
    def __init__(self, world: World, *flags: Word) -> None:
        self.world, self.path, self.stderr = world, world.root / "control.sock", world.logs / "serve.txt"
        with self.stderr.open("w") as file:
            words: list[Word] = [*world.launcher, OUTGATE, "serve", "--control", self.path, *world.reach, *flags]
            self.process = world.spawn(words, stderr=file)
        eventually(lambda: "serving at" in self.stderr.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.stderr.read_text()
        world.at_end(self._check)

    def _check(self) -> None:
        """Whatever a test did, the daemon must still be well, unless the test itself has ended it."""
        assert self.process.returncode is not None or self.stop() == 0, self.stderr.read_text()
        assert "was dropped" not in self.stderr.read_text(), self.stderr.read_text()

    def stop(self, number: int = signal.SIGTERM) -> int:
        self.process.send_signal(number)
        return self.process.wait(60)

    def connect(self) -> Wire:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(60)
        connection.connect(str(self.path))
        return Wire(connection)

    def call(self, method: str, route: str = "", body: object = b"") -> Message:
        data = (
            body if isinstance(body, bytes) else body.encode() if isinstance(body, str) else json.dumps(body).encode()
        )
        with self.connect() as wire:
            return wire.ask("outgate", f"/v1/sessions{route and '/'}{route}", method, body=data)

    def must(self, method: str, route: str = "", body: object = b"") -> Any:
        reply = self.call(method, route, body)
        assert reply.status in (200, 201), reply.body
        return json.loads(reply.body)

    def log(self, name: str) -> AuditLog:
        return AuditLog(self.world.logs / f"{name}.jsonl")

    def create(self, name: str, policy: object, **more: object) -> Any:
        return self.must("POST", "", {"name": name, "policy": policy, "audit": str(self.log(name).path), **more})

    def sandbox(self, name: str, policy: object, maker: Sequence[Word] = ("unshare", "-n"), **more: object) -> Sandbox:
        session = self.create(name, policy, **more)
        sandbox = self.world.agent(
            [*maker, "env", *(f"{key}={value}" for key, value in session["env"].items())], self.log(name)
        )
        self.must("POST", f"{name}/attach", {"pid": sandbox.process.pid})
        return sandbox

    def worker(self, name: str) -> int:
        """The pid of a session's process."""
        return int(self.must("GET", name)["pid"])

    def processes(self, name: str = "") -> set[int]:
        """Those that `ps` shows by that name; or all. They have its command line, which names this world's folder."""
        words, found = Path(f"/proc/{self.process.pid}/cmdline").read_bytes(), set()
        assert bytes(self.path) in words
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if (folder / "cmdline").read_bytes() == words and name in (folder / "comm").read_text():
                    found.add(int(folder.name))
        return found

    def memory_kib(self) -> int:
        """Of all its processes: their share of each page, and their page tables."""
        total = 0
        for pid in self.processes():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError, IndexError):
                for file, field in (("smaps_rollup", "\nPss:"), ("status", "VmPTE:")):
                    total += int(Path(f"/proc/{pid}/{file}").read_text().split(field)[1].split()[0])
        return total

    def usage(self, session: Optional[str] = None) -> int:
        """Its descriptors, or those of a session's process."""
        return len(list(Path(f"/proc/{self.worker(session) if session else self.process.pid}/fd").iterdir()))
