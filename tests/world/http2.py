"""Either end of an HTTP/2 connection, driven one step at a time."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Callable, Optional, Sequence

import h2.config
import h2.connection
import h2.events

from .wire import Wire

Fields = Sequence[tuple[str, str]]


@dataclass
class Stream:
    heads: list[Fields] = field(default_factory=list)  # Interim heads, the head, and trailers.
    body: bytearray = field(default_factory=bytearray, repr=False)
    ended: bool = False
    reset: Optional[int] = None

    def __getitem__(self, name: str) -> Optional[str]:
        """The last field of that name."""
        return {key: value for head in self.heads for key, value in head}.get(name)


class Http2:
    def __init__(self, wire: Wire, client: bool = True) -> None:
        self.wire = wire
        config = h2.config.H2Configuration(
            client,
            "latin-1",
            validate_outbound_headers=False,
            normalize_outbound_headers=False,
            normalize_inbound_headers=False,
        )
        self.h2: Any = h2.connection.H2Connection(config)
        self.streams: dict[int, Stream] = defaultdict(Stream)
        self.stalled: set[int] = set()  # Streams whose window is not opened again.
        self.goaway: Optional[int] = None
        self._served = -1
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(1 << 30)
        self.flush()

    def flush(self) -> None:
        self.wire.send(self.h2.data_to_send())

    def wait(self, condition: Callable[[], object]) -> None:
        while not condition():
            self.flush()
            if not (data := self.wire.some()):
                raise EOFError("the connection ended")
            for event in self.h2.receive_data(data):
                self._note(event)
        self.flush()

    def _note(self, event: Any) -> None:
        if hasattr(event, "headers"):
            self.streams[event.stream_id].heads.append(event.headers)
        elif isinstance(event, h2.events.DataReceived):
            self.streams[event.stream_id].body += event.data
            if event.stream_id not in self.stalled:
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, h2.events.StreamEnded):
            self.streams[event.stream_id].ended = True
        elif isinstance(event, h2.events.StreamReset):
            self.streams[event.stream_id].reset = event.error_code
        elif isinstance(event, h2.events.ConnectionTerminated):
            self.goaway = event.error_code

    def send_head(self, number: int, fields: Fields, end: bool = False) -> None:
        self.h2.send_headers(number, fields, end)
        self.flush()

    def send_body(self, number: int, data: bytes, end: bool = False) -> None:
        for start in range(0, len(data), 16384):
            part = data[start : start + 16384]
            self.wait(lambda: self.h2.local_flow_control_window(number) >= len(part))
            self.h2.send_data(number, part)
        if end:
            self.h2.end_stream(number)
        self.flush()

    def start(self, url: str, method: str = "GET", fields: Fields = (), end: bool = True) -> int:
        scheme, _, authority, path = url.split("/", 3)
        number = int(self.h2.get_next_available_stream_id())
        pseudo = [(":method", method), (":scheme", scheme[:-1]), (":authority", authority), (":path", f"/{path}")]
        self.send_head(number, [*pseudo, *fields], end)
        return number

    def finish(self, number: int) -> Stream:
        stream = self.streams[number]
        self.wait(lambda: stream.ended or stream.reset is not None)
        return stream

    def ask(self, url: str, method: str = "GET", fields: Fields = (), body: bytes = b"") -> Stream:
        number = self.start(url, method, fields, end=not body)
        if body:
            self.send_body(number, body, end=True)
        return self.finish(number)

    def accept(self) -> int:
        """As a server: the next request's stream, once its head has come."""
        self.wait(lambda: max(self.streams, default=-1) > self._served)
        self._served = min(number for number in self.streams if number > self._served)
        return self._served

    def reply(self, number: int, body: bytes = b"ok") -> None:
        self.send_head(number, [(":status", "200")])
        self.send_body(number, body, end=True)
