"""How long `audit report` takes over a long log, and how much memory."""

import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Iterator, Sequence

from table import compare, ratio

from world import World, logs


def records(count: int) -> Iterator[logs.Fields]:
    """Requests to 200 hosts under 5 credentials. Every third has a body, and every twentieth is refused."""
    number = written = 0
    while written < count:
        number += 1
        more: dict[str, object] = {"identity": {"kind": "credential", "name": f"key{number % 5}"}}
        if number % 20 == 0:
            more |= {"reason": "request_not_allowed", "detail": "no rule allows POST of this path"}
        sent = number % 9973 if number % 3 == 0 else 0
        pair = logs.request(number, f"api{number % 200}.example.test", f"/v1/items/{number}", sent, **more)
        written += len(pair)
        yield from pair


def measure(world: World, rounds: int, count: int, others: Sequence[Path]) -> None:
    path = world.logs / "long.jsonl"
    with path.open("w") as file:
        file.writelines(logs.chained(records(count)))
    kib = {}

    def seconds(binary: str) -> float:
        words = ["/usr/bin/time", "-f", "%M", binary, "audit", "report", str(path)]
        start = time.monotonic()
        done = subprocess.run(words, env=world.env, capture_output=True, text=True, check=True, timeout=600)
        assert "No findings" in done.stdout
        kib[binary] = int(done.stderr)
        return time.monotonic() - start

    trials = {"Outgate": partial(seconds, world.outgate_path)}
    trials |= {other.name: partial(seconds, str(other.resolve())) for other in others}
    times = compare(f"Seconds for a report on {count:,} records", rounds, trials, False)
    for other in others:
        ratio(times, "Outgate", [other.name])
    print(f"  Outgate's memory: {kib[world.outgate_path] / 1024:.0f} MiB")
