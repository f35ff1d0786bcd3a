"""Audit logs that are made up, for what no run would write, or not soon enough."""

import hashlib
import json
from typing import Iterable, Iterator

Fields = dict[str, object]
HOSTILE = '</td><script>document.title="owned"</script><img src=//trap.test/x>"\x1b[2J\x9b\n- "*": #'


def chained(records: Iterable[Fields], session: str = "made-up") -> Iterator[str]:
    """The lines of a whole session with these records, a millisecond apart."""
    previous = "0" * 64

    def line(seq: int, fields: Fields) -> str:
        nonlocal previous
        time = f"2026-01-31T{seq // 3600000:02}:{seq // 60000 % 60:02}:{seq // 1000 % 60:02}.{seq % 1000:03}Z"
        record = {"v": 1, "seq": seq, "time": time, "session": session, **fields, "prev": previous}
        text = json.dumps(record, separators=(",", ":"))
        previous = hashlib.sha256(text.encode()).hexdigest()
        return text + "\n"

    seq = 1
    yield line(seq, {"type": "session", "event": "start"})
    for seq, fields in enumerate(records, 2):
        yield line(seq, fields)
    yield line(seq + 1, {"type": "session", "event": "end"})


def request(number: int, host: str, path: str = "/", sent: int = 0, **more: object) -> list[Fields]:
    """A crossing, and its outcome unless `reason` refuses it."""
    crossing: Fields = {"type": "crossing", "id": number, "kind": "http", "verdict": "allow", "rules": ["p.yaml:3"]}
    crossing |= {"scheme": "https", "host": host, "port": 443, "method": "POST" if sent else "GET", "path": path}
    crossing["identity"] = {"kind": "anonymous"}
    crossing |= more
    if "reason" in more:
        return [crossing | {"verdict": "deny"}]
    outcome: Fields = {"type": "outcome", "id": number, "result": "complete", "status": 200, "address": "192.0.2.9"}
    return [crossing, outcome | {"sent": sent + 80, "body_sent": sent, "body_sha256": "ab" * 32, "received": 512}]


def hostile() -> str:
    """Markup, escape sequences and YAML in every field that holds text."""
    own, stranger = {"kind": "credential", "name": HOSTILE}, {"kind": "account", "name": "hub", "account": HOSTILE}
    package = {"ecosystem": "npm", "name": HOSTILE, "version": HOSTILE, "file": True, "registry": HOSTILE}
    records: list[Fields] = [
        *request(1, "api.test", "/a/" + HOSTILE, 900, identity=own),
        *request(2, HOSTILE, "/b", 20000, identity=stranger),
        *request(3, "api.test", "/c/*/**", 5, time=HOSTILE),
        *request(4, "mirror.test", package=package),
        *request(5, HOSTILE, HOSTILE, reason="foreign_credential", detail=HOSTILE, method=HOSTILE),
        request(6, "api.test", "/d/" + HOSTILE, identity=stranger)[0],
        {"type": HOSTILE},
    ]
    return "".join(chained(records, HOSTILE))
