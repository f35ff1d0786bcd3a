"""The world's upstream resolver, and just enough DNS to ask Outgate's stub."""

import contextlib
import ipaddress
import socket
import struct
import threading
from dataclasses import dataclass

TYPES = {"A": 1, "PTR": 12, "TXT": 16, "AAAA": 28, "SRV": 33, "HTTPS": 65}
NOERROR, FORMERR, NXDOMAIN, NOTIMP = 0, 1, 3, 4


def make_query(name: str, kind: str = "A") -> bytes:
    labels = b"".join(bytes([len(label)]) + label.encode("latin-1") for label in name.split("."))
    return struct.pack(">6H", 0x1234, 0x0100, 1, 0, 0, 0) + labels + struct.pack(">BHH", 0, TYPES[kind], 1)


@dataclass
class Answer:
    code: int
    addresses: list[str]

    @staticmethod
    def parse(reply: bytes) -> "Answer":
        """Reads the stub's replies, which hold one IPv4 address at most."""
        return Answer(reply[3] & 15, [socket.inet_ntoa(reply[-4:])] if reply[7] else [])


class Resolver:
    """Answers from `zone`, and keeps every name that it is asked for in `questions`."""

    def __init__(self, address: str = "127.0.0.1", port: int = 53) -> None:
        self.zone: dict[str, list[str]] = {}
        self.questions: list[str] = []
        self.silent: set[str] = set()
        self.delays: dict[str, float] = {}  # Of the answers to a type of question, in seconds.
        self.ttl = 60
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind((address, port))
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self) -> None:
        self._socket.sendto(b"", self._socket.getsockname())

    def _serve(self) -> None:
        with self._socket:
            while True:
                query, sender = self._socket.recvfrom(4096)
                if not query:
                    return
                if reply := self._answer(query):
                    late = [wait for kind, wait in self.delays.items() if TYPES[kind] == query[-3]]
                    if late:
                        threading.Timer(late[0], self._send, [reply, sender]).start()
                    else:
                        self._send(reply, sender)

    def _send(self, reply: bytes, receiver: tuple[str, int]) -> None:
        with contextlib.suppress(OSError):  # The world has ended.
            self._socket.sendto(reply, receiver)

    def _answer(self, query: bytes) -> bytes:
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode("latin-1"))
            at += query[at] + 1
        name, kind = ".".join(labels), query[at + 2]
        self.questions.append(name)
        if name in self.silent:
            return b""
        addresses = [ipaddress.ip_address(text).packed for text in self.zone.get(name, [])]
        records = [
            struct.pack(">HHHIH", 0xC00C, kind, 1, self.ttl, len(address)) + address
            for address in addresses
            if kind == (1 if len(address) == 4 else 28)
        ]
        flags = 0x8180 | (NOERROR if name in self.zone else NXDOMAIN)
        return query[:2] + struct.pack(">5H", flags, 1, len(records), 0, 0) + query[12 : at + 5] + b"".join(records)
