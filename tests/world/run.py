"""What a run of Outgate left behind."""

import hashlib
import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Optional, TypeVar

Record = dict[str, Any]
T = TypeVar("T")


def eventually(condition: Callable[[], T], seconds: float = 20) -> T:
    """Waits for something that must happen. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


class AuditLog:
    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def records(self) -> list[Record]:
        """Every whole line. Reading them checks the numbering and the chain."""
        records, previous = [], "0" * 64
        for line in self.path.read_bytes().split(b"\n")[:-1]:
            records.append(json.loads(line))
            assert (records[-1]["v"], records[-1]["seq"], records[-1]["prev"]) == (1, len(records), previous)
            previous = hashlib.sha256(line).hexdigest()
        return records

    def select(self, **fields: object) -> list[Record]:
        return [record for record in self.records if all(record.get(key) == value for key, value in fields.items())]

    def crossings(self, kind: str = "http") -> list[Record]:
        return self.select(type="crossing", kind=kind)

    def outcomes(self, count: int = 0) -> list[Record]:
        """Waits until there are `count` of them: an outcome follows its reply."""
        eventually(lambda: len(self.select(type="outcome")) >= count)
        return sorted(self.select(type="outcome"), key=lambda record: int(record["id"]))

    @property
    def reasons(self) -> list[str]:
        """Of every refusal and failure, in order."""
        return [record["reason"] for record in self.records if "reason" in record and not record.get("routine")]


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    log: AuditLog

    @property
    def refusal(self) -> Optional[str]:
        """The one reason for which anything was refused."""
        reasons = set(self.log.reasons)
        assert len(reasons) <= 1, reasons
        return reasons.pop() if reasons else None
