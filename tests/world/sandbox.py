"""A running `outgate run` whose inside a test can use: sockets that belong to it, and its shell."""

import json
import socket
import ssl
import subprocess
from pathlib import Path
from typing import Optional

from .dns import Answer, make_query
from .http2 import Http2
from .run import AuditLog, Run
from .wire import Message, Wire

AGENT = ["/usr/bin/python3", "-IS", "-c", (Path(__file__).parent / "agent.py").read_text()]
PATIENCE = 30


def workers_of(supervisor: int) -> list[int]:
    children = Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split()
    return [int(pid) for pid in children if Path(f"/proc/{pid}/comm").read_text() == "outgate-session\n"]


def worker_of(supervisor: int) -> int:
    (worker,) = workers_of(supervisor)
    return worker


class Sandbox:
    def __init__(self, process: subprocess.Popen[bytes], line: socket.socket, log: AuditLog, stderr: Path) -> None:
        self.process, self.log, self._line, self._stderr = process, log, line, stderr
        line.settimeout(4 * PATIENCE)
        hello = line.recv(1 << 16)
        assert hello, self.stderr
        self.env: dict[str, str] = json.loads(hello)
        self._ca = ""

    @property
    def stderr(self) -> str:
        return self._stderr.read_text()

    def shell(self, command: str) -> str:
        """Its stdout and stderr together."""
        self._line.send(json.dumps({"shell": command}).encode())
        return str(json.loads(self._line.recv(1 << 18))["output"])

    def open(self, family: int = socket.AF_INET, kind: int = socket.SOCK_STREAM) -> socket.socket:
        self._line.send(json.dumps({"socket": [family, kind]}).encode())
        made = socket.socket(fileno=socket.recv_fds(self._line, 16, 1, socket.MSG_CMSG_CLOEXEC)[1][0])
        made.set_inheritable(False)
        made.settimeout(PATIENCE)
        return made

    def dns(self, message: bytes) -> bytes:
        with self.open(kind=socket.SOCK_DGRAM) as client:
            client.sendto(message, ("127.0.0.1", 53))
            return client.recv(512)

    def lookup(self, name: str, kind: str = "A") -> Answer:
        return Answer.parse(self.dns(make_query(name, kind)))

    def dial(self, address: str, port: int) -> Wire:
        connection = self.open(socket.AF_INET6 if ":" in address else socket.AF_INET)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.connect((address, port))
        return Wire(connection)

    def connect(self, host: str, port: int = 80) -> Wire:
        """As a client with no proxy settings would."""
        return self.dial(self.lookup(host).addresses[0], port)

    def proxy(self) -> Wire:
        address, _, port = self.env["OUTGATE_PROXY"].removeprefix("http://").partition(":")
        return self.dial(address, int(port))

    def socks(self, host: str, port: int) -> Wire:
        wire = self.proxy()
        wire.send(b"\5\1\0\5\1\0\3" + bytes([len(host)]) + host.encode() + port.to_bytes(2, "big"))
        assert wire.exactly(12)[:4] == b"\5\0\5\0"
        return wire

    def tunnel(self, host: str, port: int = 443) -> Wire:
        wire = self.proxy()
        wire.send(f"CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n\r\n")
        assert wire.read_head().status == 200
        return wire

    @property
    def ca(self) -> str:
        if not self._ca:
            with self.connect("outgate.internal") as wire:
                self._ca = wire.ask("outgate.internal", "/ca.pem").body.decode()
        return self._ca

    def context(self, *protocols: str) -> ssl.SSLContext:
        """Verifies as strictly as Python 3.13 does by default."""
        context = ssl.create_default_context(cadata=self.ca)
        context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        if protocols:
            context.set_alpn_protocols(protocols)
        return context

    def tls(self, host: str, port: int = 443, name: Optional[str] = None) -> Wire:
        return self.connect(host, port).start_tls(self.context(), name or host)

    def http2(self, host: str, tls: bool = True) -> Http2:
        return Http2(self.connect(host, 443).start_tls(self.context("h2"), host) if tls else self.connect(host))

    def ask(self, host: str, target: str = "/", method: str = "GET", fields: str = "", body: bytes = b"") -> Message:
        """One HTTPS request on a connection of its own."""
        with self.tls(host) as wire:
            return wire.ask(host, target, method, fields, body)

    @property
    def worker(self) -> int:
        """The pid of the session's process."""
        return worker_of(self.process.pid)

    def memory(self, field: str = "VmHWM") -> int:
        """Of the session's process, in KiB."""
        return int(Path(f"/proc/{self.worker}/status").read_text().split(f"{field}:")[1].split()[0])

    def end(self) -> Run:
        self._line.close()
        return Run(self.process.wait(PATIENCE), "", self.stderr, self.log)
