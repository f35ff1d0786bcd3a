"""One end of a connection, with the HTTP/1.1 reading that origins and tests both need."""

import socket
import ssl
import struct
from dataclasses import dataclass, field
from typing import Iterator, Optional, Union

# The ways in which a connection that has been ended fails. A timeout is an OSError too, but it means a hang.
CUT_OFF = (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError, EOFError)


@dataclass
class Message:
    start: list[str]
    fields: list[tuple[str, str]]
    body: bytes = field(default=b"", repr=False)

    def all(self, name: str) -> list[str]:
        return [value for key, value in self.fields if key.lower() == name.lower()]

    def header(self, name: str) -> Optional[str]:
        values = self.all(name)
        assert len(values) <= 1, f"{name} is repeated"
        return values[0] if values else None

    @property
    def status(self) -> int:
        return int(self.start[1])

    @property
    def reason(self) -> Optional[str]:
        return self.header("Outgate-Reason")


def masked(data: bytes, mask: bytes) -> bytes:
    key = (mask * (len(data) // 4 + 1))[: len(data)]
    return (int.from_bytes(data, "big") ^ int.from_bytes(key, "big")).to_bytes(len(data), "big")


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._unread = bytearray()

    def __enter__(self) -> "Wire":
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def send(self, data: Union[str, bytes]) -> None:
        self.socket.sendall(data.encode("latin-1") if isinstance(data, str) else data)

    def send_chunk(self, data: bytes) -> None:
        self.send(b"%x\r\n%s\r\n" % (len(data), data))

    def send_frame(self, data: bytes, first: int = 0x81, mask: bytes = b"") -> None:
        """Of a WebSocket. A client's has a mask."""
        size = bytes([len(data)]) if len(data) < 126 else b"\x7f" + len(data).to_bytes(8, "big")
        self.send(bytes([first, size[0] | (0x80 if mask else 0)]) + size[1:] + mask + masked(data, mask))

    def read_frame(self) -> tuple[int, bytes]:
        first, second = self.exactly(2)
        size = second & 127
        size = size if size < 126 else int.from_bytes(self.exactly(2 if size == 126 else 8), "big")
        mask = self.exactly(4 if second & 0x80 else 0)
        return first, masked(self.exactly(size), mask)

    def start_tls(self, context: ssl.SSLContext, name: Optional[str]) -> "Wire":
        self.socket = context.wrap_socket(self.socket, server_hostname=name)
        return self

    def reset(self) -> None:
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()

    def receive(self) -> bytes:
        return self.socket.recv(1 << 18)

    def some(self, most: int = 1 << 18) -> bytes:
        """Empty at the end of the stream."""
        if not self._unread:
            self._unread += self.receive()
        data = bytes(self._unread[:most])
        del self._unread[:most]
        return data

    def _parts(self, count: int) -> Iterator[bytes]:
        while count:
            if not (data := self.some(count)):
                raise EOFError(f"the stream ended {count} bytes early")
            count -= len(data)
            yield data

    def exactly(self, count: int) -> bytes:
        return b"".join(self._parts(count))

    def rest(self) -> bytes:
        return b"".join(iter(self.some, b""))

    def line(self) -> str:
        while (end := self._unread.find(b"\r\n")) < 0:
            if not (data := self.receive()):
                raise EOFError("the stream ended within a line")
            self._unread += data
        return self.exactly(end + 2)[:-2].decode("latin-1")

    def read_fields(self) -> list[tuple[str, str]]:
        return [(name, value.strip()) for name, _, value in (line.partition(":") for line in iter(self.line, ""))]

    def read_head(self) -> Message:
        return Message(self.line().split(" ", 2), self.read_fields())

    def body_parts(self, head: Message) -> Iterator[bytes]:
        """Trailers are added to the head's fields."""
        if head.header("Transfer-Encoding") == "chunked":
            while size := int(self.line(), 16):
                yield from self._parts(size)
                assert self.line() == ""
            head.fields += self.read_fields()
        elif head.header("Content-Length") or not head.start[0].startswith("HTTP/"):
            yield from self._parts(int(head.header("Content-Length") or 0))
        else:
            yield from iter(self.some, b"")

    def read_reply(self) -> Message:
        reply = self.read_head()
        if reply.status >= 200 and reply.status not in (204, 304):
            reply.body = b"".join(self.body_parts(reply))
        return reply

    def ask(self, host: str, target: str = "/", method: str = "GET", fields: str = "", body: bytes = b"") -> Message:
        """Sends one request and reads its reply. `fields` has a header on each line."""
        lines = [f"{method} {target} HTTP/1.1", f"Host: {host}", *fields.splitlines()]
        if body:
            lines.append(f"Content-Length: {len(body)}")
        self.send("\r\n".join([*lines, "", ""]).encode("latin-1") + body)
        return self.read_head() if method == "HEAD" else self.read_reply()
