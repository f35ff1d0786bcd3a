"""Outgate beside other proxies, and beside itself under harder policies."""

import contextlib
import re
import statistics
import sys
from functools import partial
from pathlib import Path
from typing import Any, Callable, Sequence

from contestants import BULK_MIB, KEY, POLICY, Arena, Contestant
from table import Figures, compare, compare_together, ratio
from turns import take_turns
from world import World
from world.accounts import VERIFIERS, Login

RIVALS = ["nginx", "HAProxy"]


def per_cpu_second(field: Sequence[Contestant], program: str, path: str = "/v1/item", unit: int = 1) -> list[float]:
    rates = []
    for one, (output, seconds) in zip(field, take_turns(field, program, path)):
        if " 0 requests in" in output:  # On a busy machine, the slowest needs a while for its handshakes.
            ((output, seconds),) = take_turns([one], f"{program} -d20s", path)
        done = re.search(r"(\d+) requests in|(\d+) succeeded, 0 failed", output)
        if not done or int(done[1] or done[2]) == 0 or "Non-2xx" in output or "Socket errors" in output:
            sys.exit(f"{one.name} gave wrong replies:\n{output}")
        rates.append(unit * int(done[1] or done[2]) / seconds)
    return rates


def race(title: str, rounds: int, field: Sequence[Contestant], *load: Any) -> Figures:
    """`load` is for per_cpu_second()."""
    return compare_together(title, rounds, [one.name for one in field], lambda: per_cpu_second(field, *load))


def wrk(seconds: int, connections: int) -> str:
    return f"wrk -t1 -c{connections} -d{seconds}s --timeout 30s"


def p99_ms(one: Contestant, log: Path, rate: float, seconds: int) -> float:
    """h2load adds a line for each request: its start, its status and its microseconds."""
    log.write_text("")
    one.load(f"h2load --h1 -c32 --rps {rate / 32:.0f} -D{seconds} --warm-up-time=500ms --log-file {log}")
    rows = [line.split() for line in log.read_text().splitlines()]
    if len(rows) < 2 and seconds < 16:
        return p99_ms(one, log, rate, 4 * seconds)
    if not rows or any(row[1] != "200" for row in rows):
        sys.exit(f"{one.name} gave wrong replies")
    return statistics.quantiles([int(row[2]) / 1000 for row in rows], n=100)[-1]


def throughput(world: World, rounds: int, seconds: int) -> None:
    arena = Arena(world)
    field = [arena.outgate(), arena.nginx(), arena.haproxy(), arena.squid(), arena.mitmproxy()]
    for one in field:
        with one.connect() as wire:
            key = f"Authorization: Bearer {one.token}"
            if (wire.ask(one.host, "/v1/item", fields=key).body, wire.ask(one.host, "/no").status) != (
                b"x" * 1024,
                403,
            ):
                sys.exit(f"{one.name} does not do the job")

        in_all = seconds * len(field)
    rates = race("1 KiB kept-alive requests per CPU-second", rounds, field, wrk(in_all, 32))
    ratio(rates, "Outgate", RIVALS)
    trials: list[tuple[str, Sequence[Contestant], tuple[Any, ...]]] = [
        ("MiB downloaded", field, (f"h2load --h1 -c2 -n{8 * seconds}", "/v1/bulk", BULK_MIB)),
        ("Resumed TLS connections", field, (wrk(in_all, 8) + " -H 'Connection: close'",)),
        (
            "Full TLS handshakes",
            field[:3],
            (f"h2load --h1 -r2 --rate-period 2ms -c{1000 * seconds} -n{1000 * seconds}",),
        ),
        ("HTTP/2 requests", [one for one in field if one.has_http2], (f"h2load -c4 -m8 -n{20000 * seconds}",)),
    ]
    for title, runners, load in trials:
        ratio(race(f"{title} per CPU-second", rounds, runners, *load), "Outgate", RIVALS)

    half = min(statistics.median(rates[name]) for name in ("Outgate", "nginx")) / 2
    times = compare(
        f"p99 latency in ms at {half:,.0f} requests a second",
        rounds,
        {one.name: partial(p99_ms, one, world.home / "times", half, seconds) for one in [*field[:2], arena.direct]},
    )
    added = {name: statistics.median(times[name]) - statistics.median(times["no proxy"]) for name in times}

    print(f"  Added: Outgate {added['Outgate']:.2f}, nginx {added['nginx']:.2f}")


def versions(world: World, rounds: int, seconds: int, others: Sequence[Path]) -> None:
    """This build beside other builds of Outgate."""
    arena = Arena(world)
    field = [arena.outgate()]
    for other in others:
        world.outgate_path = str(other.resolve())
        field.append(arena.outgate(other.name))
    trials: dict[str, tuple[Any, ...]] = {
        "1 KiB kept-alive requests": (wrk(seconds * len(field), 32),),
        "MiB downloaded": (f"h2load --h1 -c2 -n{8 * seconds}", "/v1/bulk", BULK_MIB),
        "Resumed TLS connections": (wrk(seconds * len(field), 8) + " -H 'Connection: close'",),
        "HTTP/2 requests": (f"h2load -c4 -m8 -n{20000 * seconds}",),
    }
    for title, load in trials.items():
        rates = race(f"{title} per CPU-second", rounds, field, *load)
        for rival in field[1:]:
            ratio(rates, "Outgate", [rival.name])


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
