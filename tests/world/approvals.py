"""Someone outside a sandbox who answers its held requests."""

import json
import time
from typing import Any, Optional

from .run import Record, eventually
from .world import Word, World


class Approver:
    def __init__(self, world: World) -> None:
        self.world = world

    def outgate(self, *words: Word) -> str:
        run = self.world.outgate(*words)
        assert run.status == 0, run.stderr
        return run.stdout

    def held(self) -> list[Record]:
        return list(json.loads(self.outgate("approval", "list", "--json"))["approvals"])

    def next(self) -> Record:
        return eventually(self.held)[0]

    def answer(self, verdict: str, *flags: Word) -> Record:
        held = self.next()
        self.outgate("approval", verdict, held["id"], *flags)
        return held

    def sessions(self) -> Any:
        return json.loads(self.outgate("session", "list", "--all", "--json"))["sessions"]


class Tmux:
    """A server with one window for each program."""

    def __init__(self, world: World) -> None:
        self.world = world
        world.env |= {"TMUX_TMPDIR": str(world.root), "LANG": "C.UTF-8"}
        world.at_end(self._stop)

    def _stop(self) -> None:
        self.world.execute([*self.world.launcher, "tmux", "kill-server"])

    def __call__(self, *words: Word) -> str:
        run = self.world.execute([*self.world.launcher, "tmux", *words])
        assert run.status == 0, run.stderr
        return run.stdout

    def start(self, name: str, *words: Word, width: int = 100, height: int = 30, folder: Optional[Word] = None) -> None:
        size = ["-x", str(width), "-y", str(height)]
        self("new-session", "-d", "-s", name, *size, "-c", folder or self.world.home, *words)

    def screen(self, name: str, *flags: str) -> str:
        return self("capture-pane", "-p", "-t", name, *flags)

    def wait_for(self, name: str, text: str, seconds: float = 20) -> str:
        try:
            return eventually(lambda: (shown := self.screen(name)) * (text in shown), seconds)
        except AssertionError:
            raise AssertionError(f"{text} is not on the screen:\n{self.screen(name)}") from None

    def settle(self, name: str) -> None:
        """Waits until the screen stands still."""
        for _ in range(20):
            before = self.screen(name)
            time.sleep(0.7)
            if self.screen(name) == before:
                return

    def press(self, name: str, *keys: str) -> None:
        self("send-keys", "-t", name, *keys)
