"""Servers that keep everything that reaches them."""

import base64
import contextlib
import hashlib
import socket
import ssl
import threading
from typing import Callable, Iterator, Optional

from .http2 import Http2, Stream
from .wire import Message, Wire


class Request(Message):
    """A request as the origin read it. A handler reads the body and writes the reply."""

    def __init__(self, head: Message, wire: Wire) -> None:
        super().__init__(head.start, head.fields)
        self.method, self.target = [*head.start, ""][:2]
        self.wire = wire

    def parts(self) -> Iterator[bytes]:
        return self.wire.body_parts(self)

    def read_body(self) -> bytes:
        parts: list[bytes] = []
        try:
            parts.extend(self.parts())
        finally:
            self.body += b"".join(parts)
        return self.body

    def reply(self, body: bytes = b"ok", status: str = "200 OK", fields: str = "") -> None:
        head = "\r\n".join([f"HTTP/1.1 {status}", *fields.splitlines(), f"Content-Length: {len(body)}", "", ""])
        self.wire.send(head.encode() + (b"" if self.method == "HEAD" else body))

    def accept_websocket(self) -> None:
        key = f"{self.header('Sec-WebSocket-Key')}258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        proof = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        self.wire.send(
            f"HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: {proof}\r\n\r\n"
        )

    def start_stream(self, content_type: str = "text/event-stream") -> None:
        self.wire.send(f"HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\nTransfer-Encoding: chunked\r\n\r\n")


Handler = Callable[[Request], None]


def answer_ok(request: Request) -> None:
    request.read_body()
    request.reply()


class Server:
    """Accepts TCP connections, each on a thread. `connections` has the port of each."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.connections: list[int] = []
        self._sockets: list[socket.socket] = []

    def listen(self, port: int, serve: Callable[[Wire], None], tls: Optional[ssl.SSLContext] = None) -> None:
        family = socket.AF_INET6 if ":" in self.address else socket.AF_INET
        listener = socket.create_server((self.address, port), family=family, backlog=1024)
        self._sockets.append(listener)

        def handle(connection: socket.socket) -> None:
            with contextlib.suppress(OSError, EOFError), connection:
                connection.settimeout(120)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with Wire(tls.wrap_socket(connection, server_side=True) if tls else connection) as wire:
                    serve(wire)

        def accept() -> None:
            with contextlib.suppress(OSError), listener:
                while True:
                    connection, _ = listener.accept()
                    self.connections.append(port)
                    threading.Thread(target=handle, args=[connection], daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()

    def close(self) -> None:
        while self._sockets:
            self._sockets.pop().shutdown(socket.SHUT_RDWR)


class Origin(Server):
    def __init__(self, address: str, handler: Handler) -> None:
        super().__init__(address)
        self.handler = handler
        self.requests: list[Request] = []

    @property
    def targets(self) -> list[str]:
        return [request.target for request in self.requests]

    def serve_http(self, wire: Wire) -> None:
        while True:
            request = Request(wire.read_head(), wire)
            self.requests.append(request)
            self.handler(request)


def answer_http2(peer: Http2, number: int) -> None:
    if peer.finish(number).ended:
        peer.reply(number)


class Http2Origin(Server):
    def __init__(self, address: str, handler: Callable[[Http2, int], None]) -> None:
        super().__init__(address)
        self.handler = handler
        self.requests: list[Stream] = []

    def serve(self, wire: Wire) -> None:
        peer = Http2(wire, client=False)
        while True:
            number = peer.accept()
            self.requests.append(peer.streams[number])
            self.handler(peer, number)
