"""What `scan`, `--audit-key` and `--audit-sync` cost."""

import os
import re
import time
from base64 import b64encode
from pathlib import Path

from contestants import BULK_MIB, POLICY, Arena
from proxies import race, upload_load, wrk
from table import compare, ratio
from world import World


def source_code() -> bytes:
    files = sorted((Path(__file__).parents[1] / "proxy").rglob("*.?pp"))
    text = b"".join(path.read_bytes() for path in files)
    return (text * ((BULK_MIB << 20) // len(text) + 1))[: BULK_MIB << 20]


def syncs_per_second(path: Path) -> float:
    start = time.monotonic()
    with path.open("ab", buffering=0) as file:
        for _ in range(200):
            file.write(b"x" * 500)
            os.fdatasync(file.fileno())
    return 200 / (time.monotonic() - start)


def measure(world: World, rounds: int, seconds: int) -> None:
    arena = Arena(world)
    field = [arena.outgate("plain")]
    field += [arena.outgate(mode, f"{POLICY}scan: {{secrets: {mode}}}") for mode in ("report", "refuse")]
    noise = os.urandom(BULK_MIB << 20)
    for kind, data in (
        ("source code", source_code()),
        ("random bytes", noise),
        ("base64", b64encode(noise)[: len(noise)]),
    ):
        rates = race(f"MiB of {kind} uploaded per CPU-second", rounds, field, *upload_load(world, data, seconds))
        for one in field[1:]:
            ratio(rates, one.name, ["plain"])

    world.execute(["openssl", "genpkey", "-algorithm", "ed25519", "-out", "key"])
    field = [*field[:2], arena.outgate("signed", flags=["--audit-key", "key"])]
    rates = race("Kept-alive requests per CPU-second", rounds, field, wrk(seconds * len(field), 32))
    for one in field[1:]:
        ratio(rates, one.name, ["plain"])

    synced = arena.outgate(flags=["--audit-sync"])

    def requests_per_second() -> float:
        output = synced.load(wrk(seconds, 128))
        assert "Non-2xx" not in output and "Socket errors" not in output, output
        return float(re.findall(r"Requests/sec: +([\d.]+)", output)[0])

    trials = {"128 clients": requests_per_second, "the disk's syncs": lambda: syncs_per_second(world.logs / "probe")}
    compare("With --audit-sync, in a second", rounds, trials)
