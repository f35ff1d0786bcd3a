"""Outgate beside other proxies, and beside itself under harder policies."""

import contextlib
import os
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any, Callable, Optional, Sequence

from contestants import BULK, BULK_MIB, ITEM, KEY, POLICY, TUNNELLED, UPLOAD, Arena, Contestant
from table import Figures, compare, compare_together, ratio
from turns import take_turns
from world import World
from world.accounts import VERIFIERS, Login

FAULTS = r"Socket errors|[1-9]\d* [345]xx"


def per_cpu_second(field: Sequence[Contestant], program: str, url: str = ITEM, unit: int = 1) -> list[float]:
    rates = []
    for one, (output, seconds) in zip(field, take_turns(field, program, url)):
        if " 0 requests in" in output:  # On a busy machine, the slowest needs a while for its handshakes.
            ((output, seconds),) = take_turns([one], f"{program} -d20s", url)
        done = re.search(r"(\d+) requests in|(\d+) succeeded, 0 failed", output)
        if not done or int(done[1] or done[2]) == 0 or "Non-2xx" in output or re.search(FAULTS, output):
            sys.exit(f"{one.name} gave wrong replies:\n{output}")
        rates.append(unit * int(done[1] or done[2]) / seconds)
    return rates


def race(title: str, rounds: int, field: Sequence[Contestant], *load: Any) -> Figures:
    """`load` is for per_cpu_second()."""
    return compare_together(title, rounds, [one.name for one in field], lambda: per_cpu_second(field, *load))


def wrk(seconds: int, connections: int) -> str:
    return f"wrk -t1 -c{connections} -d{seconds}s --timeout 30s"


def upload_load(world: World, data: bytes, seconds: int) -> tuple[Any, ...]:
    (world.home / "upload").write_bytes(data)
    program = f"h2load --h1 -c2 -n{8 * seconds} -d {world.home}/upload -H 'Content-Type: application/octet-stream'"
    return program, UPLOAD, len(data) >> 20


def loads(world: World, seconds: int, runners: int) -> dict[str, tuple[Any, ...]]:
    """By title, for per_cpu_second()."""
    handshakes = 1000 * seconds
    return {
        "1 KiB kept-alive requests": (wrk(seconds * runners, 32),),
        "MiB downloaded": (f"h2load --h1 -c2 -n{8 * seconds}", BULK, BULK_MIB),
        "Resumed TLS connections": (wrk(seconds * runners, 8) + " -H 'Connection: close'",),
        "Full TLS handshakes": (f"h2load --h1 -r2 --rate-period 2ms -c{handshakes} -n{handshakes}",),
        "HTTP/2 requests": (f"h2load -c4 -m8 -n{20000 * seconds}",),
        "MiB uploaded": upload_load(world, os.urandom(BULK_MIB << 20), seconds),
        "MiB in through a TCP tunnel": (f"h2load --h1 -c2 -n{32 * seconds}", TUNNELLED, BULK_MIB),
    }


def contest(world: World, field: Sequence[Contestant], rounds: int, seconds: int, rows: Optional[int] = None) -> None:
    """Compares the first with the best of the rest, under the first `rows` loads."""
    for one in field:
        with one.connect() as wire:
            reply = wire.ask(one.host, "/v1/item", fields=f"Authorization: Bearer {one.token}")
            if (reply.body, wire.ask(one.host, "/no").status) != (b"x" * 1024, 403):
                sys.exit(f"{one.name} does not do the job")
    for title, load in list(loads(world, seconds, len(field)).items())[:rows]:
        ratio(race(f"{title} per CPU-second", rounds, field, *load), field[0].name, [one.name for one in field[1:]])


def throughput(world: World, rounds: int, seconds: int, others: Sequence[Path]) -> None:
    """Beside nginx and HAProxy, unless other builds of Outgate are given."""
    arena = Arena(world)
    field = [arena.outgate()]
    for other in others:
        world.outgate_path = str(other.resolve())
        field.append(arena.outgate(other.name))
    contest(world, field if others else [*field, arena.nginx(), arena.haproxy()], rounds, seconds)


def interceptors(world: World, rounds: int, seconds: int) -> None:
    arena = Arena(world)
    contest(world, [arena.outgate(), arena.squid(), arena.mitmproxy()], rounds, seconds, 3)


def idle_kib(start: Callable[[Arena], Contestant], count: int) -> float:
    """In a new process, each connection makes one request and stays open."""
    with World() as world, contextlib.ExitStack() as stack:
        one, before = start(Arena(world)), 0
        for number in range(count + 20):
            before = one.memory_kib() if number == 20 else before
            wire = stack.enter_context(one.connect())
            if wire.ask(one.host, "/v1/item", fields=f"Authorization: Bearer {one.token}").status != 200:
                sys.exit(f"{one.name} gave wrong replies")
        growth = one.memory_kib() - before
    return max(growth, 1) / count


def memory(counts: Sequence[int]) -> None:
    starts: dict[str, Callable[[Arena], Contestant]] = {
        "Outgate": Arena.outgate,
        "nginx": Arena.nginx,
        "HAProxy": Arena.haproxy,
    }
    for count in counts:
        trials = {name: partial(idle_kib, start, count) for name, start in starts.items()}
        ratio(compare(f"KiB for each of {count:,} idle TLS connections", 1, trials, False), "Outgate", ["nginx"])


def policies(world: World, rounds: int, seconds: int) -> None:
    token = Login(world).token("build-bot")
    arena = Arena(world, token)
    verifying = (
        f"verifiers: {{corp: {VERIFIERS['jwt']}}}\nallow: [{{host: api.test, paths: /v1/**, as: 'corp:build-bot'}}]"
    )

    def with_rules(count: int) -> Contestant:
        others = "".join(f"- GET {'*.' * (n % 2)}host{n}.test/v1/**\n" for n in range(count - 1))
        return arena.outgate(f"{count:,} rules", POLICY + others, KEY)

    field = [
        with_rules(10),
        with_rules(10000),
        arena.outgate("10,000 on one host", POLICY + "".join(f"- GET api.test/r/{n}/**\n" for n in range(9999)), KEY),
        arena.outgate("a JWT as its own", POLICY, token),
        arena.outgate("that JWT verified", verifying, token),
    ]
    rates = race("Outgate's requests per CPU-second", rounds, field, wrk(seconds * len(field), 32))
    ratio(rates, "10,000 rules", ["10 rules"])
    ratio(rates, "10,000 on one host", ["10 rules"])
    ratio(rates, "that JWT verified", ["a JWT as its own"])
