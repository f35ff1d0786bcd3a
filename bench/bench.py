"""Takes the figures in docs/performance.md, in the test world. Any wrong reply fails the run."""

import argparse
import os
import resource
import sys
from pathlib import Path
from typing import Callable

import auditing
import chart
import fence
import install
import judging
import proxies
import reporting
import sessions
import soak
import table
from world import World, isolate


def main() -> None:
    parts: dict[str, Callable[[World], None]] = {
        "proxies": lambda world: proxies.throughput(world, rounds, seconds, options.against),
        "interceptors": lambda world: proxies.interceptors(world, rounds, seconds),
        "policies": lambda world: proxies.policies(world, rounds, seconds),
        "dns": lambda world: fence.dns(world, rounds, seconds),
        "start": lambda world: fence.starting(world, rounds),
        "install": lambda world: install.measure(world, rounds),
        "judging": lambda world: judging.measure(world, rounds, options.against),
        "sessions": lambda world: sessions.measure(world, scale),
        "auditing": lambda world: auditing.measure(world, rounds, seconds),
        "report": lambda world: reporting.measure(world, rounds, int(1_000_000 * scale), options.against),
        "soak": lambda world: soak.measure(world, 900 * scale),
    }
    names = [*parts, "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"{', '.join(names)} (default: all but soak; install needs npm)"
    )
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 21), metavar="1..20")
    parser.add_argument("--seconds", type=int, default=2, choices=range(1, 31), metavar="1..30")
    parser.add_argument("--brief", action="store_true", help="only enough to show that it works")
    parser.add_argument("--chart", type=Path, default="build/bench.svg", help="where to draw it (default: %(default)s)")
    parser.add_argument(
        "--against",
        type=Path,
        action="append",
        default=[],
        metavar="BINARY",
        help="in the parts proxies, judging and report, compare with that build",
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(names):
        parser.error(f"there is no part {unknown.pop()}")
    rounds, seconds, scale = (1, 1, 0.01) if options.brief else (options.rounds, options.seconds, 1.0)

    if os.environ.get("OPENSSL_CONF") != os.devnull:  # This process is a client too; see use_default_groups().
        os.execve(sys.executable, sys.orig_argv, os.environ | {"OPENSSL_CONF": os.devnull})
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))
    isolate()
    for name in options.parts or (["proxies"] if options.against else [name for name in names if name != "soak"]):
        if name == "memory":
            proxies.memory([100] if options.brief else [1000, 8000])
            continue
        with World() as world:
            parts[name](world)
    if table.taken:
        options.chart.write_text(chart.draw(table.taken))
        print(f"\nThe chart is in {options.chart}")


if __name__ == "__main__":
    main()
