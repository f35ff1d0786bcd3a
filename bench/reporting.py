"""How long `audit report` takes over a long log, and how much memory."""

import subprocess
import time
from typing import Iterator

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


def measure(world: World, count: int) -> None:
    print("audit report")
    for size in (count // 10, count):
        path = world.logs / "long.jsonl"
        with path.open("w") as file:
            file.writelines(logs.chained(records(size)))
        words = ["/usr/bin/time", "-f", "%M", world.outgate_path, "audit", "report", str(path)]
        start = time.monotonic()
        done = subprocess.run(words, env=world.env, capture_output=True, text=True, check=True, timeout=600)
        seconds = time.monotonic() - start
        assert "No findings" in done.stdout
        print(f"  {size:,} records: {seconds:.2f} s, {int(done.stderr) / 1024:.0f} MiB")
