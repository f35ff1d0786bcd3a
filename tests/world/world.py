import contextlib
import itertools
import os
import signal
import socket
import ssl
import subprocess
import tempfile
import textwrap
from pathlib import Path
from typing import Any, Callable, Iterable, Optional, Sequence, Union

from . import isolation
from .authority import Authority
from .dns import Resolver
from .http2 import Http2
from .origin import Handler, Http2Origin, Origin, Server, answer_http2, answer_ok
from .run import AuditLog, Run, eventually
from .sandbox import AGENT, Sandbox

OUTGATE = os.environ.get("OUTGATE_BINARY", str(Path(__file__).resolve().parents[2] / "build/outgate"))
IS_SANITIZED = bool(os.environ.get("OUTGATE_SANITIZED"))  # `./dev sanitize` says so.
Word = Union[str, Path]


def accepts_connections(address: str, port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection((address, port), timeout=1):
        return True
    return False


class World:
    """A fresh network, home folder and environment. `isolate()` must have been called."""

    def __init__(self) -> None:
        isolation.new_network()
        self._cleanup = contextlib.ExitStack()
        self.root = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="world-", dir="/tmp")))
        self.home, self.logs, self.tmp = self.root / "home", self.root / "logs", self.root / "tmp"
        for folder in (self.home, self.logs, self.tmp):
            folder.mkdir()
        self.env = {"PATH": isolation.PATH, "HOME": str(self.home), "TMPDIR": str(self.tmp)}
        self.authority = Authority(self.root)
        self.resolver = Resolver()
        self._cleanup.callback(self.resolver.close)
        # What Outgate needs to reach origins that are on documentation addresses, with a private CA.
        self.reach = [
            "--allow-address",
            isolation.NETWORK,
            "--allow-address",
            isolation.NETWORK6,
            "--upstream-ca",
            str(self.authority.certificate),
        ]
        self.outgate_path = OUTGATE
        self.is_sanitized = IS_SANITIZED
        self.launcher: list[str] = []  # Words to put before `outgate`.
        self._hosts = itertools.count(10)
        self._runs = itertools.count(1)

    def __enter__(self) -> "World":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def at_end(self, check: Callable[[], None]) -> None:
        self._cleanup.callback(check)

    def host(self, *names: str, address: Optional[str] = None) -> str:
        """Gives names an address in the resolver's zone."""
        address = address or f"192.0.2.{next(self._hosts)}"
        for name in names:
            self.resolver.zone.setdefault(name, []).append(address)
        return address

    def server(self, *names: str, address: Optional[str] = None) -> Server:
        server = Server(self.host(*names, address=address))
        self._cleanup.callback(server.close)
        return server

    def server_context(self, *names: str, authority: Optional[Authority] = None, days: int = 7) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*(authority or self.authority).issue(*names, days=days))
        return context

    def origin(
        self,
        *names: str,
        handler: Handler = answer_ok,
        address: Optional[str] = None,
        http: Iterable[int] = (80,),
        https: Iterable[int] = (443,),
        tls: Optional[ssl.SSLContext] = None,
    ) -> Origin:
        origin = Origin(self.host(*names, address=address), handler)
        self._cleanup.callback(origin.close)
        for port in http:
            origin.listen(port, origin.serve_http)
        for port in https:
            origin.listen(port, origin.serve_http, tls or self.server_context(*names, origin.address))
        return origin

    def http2_origin(self, name: str, handler: Callable[[Http2, int], None] = answer_http2) -> Http2Origin:
        """It speaks nothing else, with TLS on 443 and in the clear on 80."""
        origin = Http2Origin(self.host(name), handler)
        self._cleanup.callback(origin.close)
        context = self.server_context(name)
        context.set_alpn_protocols(["h2"])
        origin.listen(443, origin.serve, context)
        origin.listen(80, origin.serve)
        return origin

    def write(self, name: str, text: str) -> Path:
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def spawn(self, command: Sequence[Word], **options: Any) -> subprocess.Popen[bytes]:
        """Starts a process that ends with the world, as do those that it starts."""
        options = {"stdin": subprocess.DEVNULL, "start_new_session": True, **options}
        process = subprocess.Popen(command, env=self.env, cwd=self.home, **options)

        def stop() -> None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate(timeout=30) if process.stdout and not process.stdout.closed else process.wait(30)

        self._cleanup.callback(stop)
        return process

    def daemon(self, command: Sequence[Word], address: str, port: int) -> subprocess.Popen[bytes]:
        """Starts a real server, and waits until it listens."""
        output = self.logs / f"daemon-{next(self._runs)}.txt"
        with output.open("w") as file:
            process = self.spawn(command, stdout=file, stderr=file)
        eventually(lambda: process.poll() is not None or accepts_connections(address, port), 60)
        assert process.poll() is None, output.read_text()
        return process

    def execute(self, command: Sequence[Word], log: Optional[AuditLog] = None, stdin: bytes = b"") -> Run:
        process = self.spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        stdout, stderr = (data.decode(errors="replace") for data in process.communicate(stdin, timeout=180))
        assert "Sanitizer" not in stderr and "runtime error:" not in stderr, stderr
        return Run(process.returncode, stdout, stderr, log or AuditLog(self.logs / "none"))

    def outgate(self, *words: Word) -> Run:
        return self.execute([*self.launcher, OUTGATE, *words])

    def run_words(self, policy: Optional[str], flags: Sequence[Word]) -> tuple[list[Word], AuditLog]:
        """The command line of `outgate run` up to its `--`, and the log that it will write."""
        words: list[Word] = [*self.launcher, self.outgate_path, "run", *self.reach, *flags]
        if policy is not None:
            words += ["--policy", self.write("policy.yaml", policy).name]
        if "--audit" not in words:
            words += ["--audit", self.logs / f"run-{next(self._runs)}.jsonl"]
        return [*words, "--"], AuditLog(self.home / words[words.index("--audit") + 1])

    def run(self, policy: Optional[str], script: str, *flags: Word, stdin: bytes = b"") -> Run:
        """Runs a shell script behind the fence, to its end."""
        words, log = self.run_words(policy, flags)
        return self.execute([*words, "bash", "-c", textwrap.dedent(script)], log, stdin)

    def agent(self, words: Sequence[Word], log: Optional[AuditLog] = None) -> Sandbox:
        """Starts the test's agent under a command that makes a sandbox."""
        stderr = self.logs / f"stderr-{next(self._runs)}.txt"
        outside, inside = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with inside, stderr.open("w") as file:
            process = self.spawn([*words, *AGENT], stdin=inside, stderr=file)
        return Sandbox(process, outside, log or AuditLog(self.logs / "none"), stderr)

    def sandbox(self, policy: Optional[str], *flags: Word) -> Sandbox:
        sandbox = self.agent(*self.run_words(policy, flags))
        process = sandbox.process

        def end() -> None:
            # Whatever a test did, Outgate must still be well, unless the test itself has ended it.
            expected = process.returncode or 0
            assert sandbox.end().status == expected and "was dropped" not in sandbox.stderr, sandbox.stderr

        self._cleanup.callback(end)
        return sandbox
