"""The stub beside dnsmasq, and a start beside bubblewrap's."""

import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from contestants import ON_LOAD_CORE, ON_PROXY_CORE, Arena, Contestant, use_default_groups
from table import compare, ratio
from world import World
from world.world import Word

SYSTEM_ROOTS = "/etc/ssl/certs/ca-certificates.crt"

NAMES = [f"host{number}.test" for number in range(1000)]


def answers_per_cpu_second(one: Contestant, server: str, seconds: int) -> float:
    before = one.cpu_seconds()
    output = one.shell(f"{' '.join(ON_LOAD_CORE)} dnsperf -s {server} -d queries -l {seconds} -q 32")
    done = re.search(r"Response codes: +NOERROR (\d+) \(100\.00%\)", output)
    if not done:
        sys.exit(f"{one.name} gave wrong answers:\n{output}")
    return int(done[1]) / (one.cpu_seconds() - before)


def dns(world: World, rounds: int, seconds: int) -> None:
    arena, address = Arena(world), world.host("dnsmasq.test")
    world.write("queries", "".join(f"{name} A\n" for name in NAMES))
    hosts = world.write("hosts", "".join(f"{arena.origin} {name}\n" for name in NAMES))
    words = ["dnsmasq", "-k", "-C/dev/null", "-Rhz", "-a", address, f"-H{hosts}", "-uroot", "-groot", "--pid-file="]
    process = world.daemon([*ON_PROXY_CORE, *words, "-q", f"-8{world.logs}/queries.log"], address, 53)
    stub = arena.outgate(policy=f"allow: [api.test, {', '.join(NAMES)}]")
    dnsmasq = arena.outside("dnsmasq", process.pid, "", address)
    trials = {
        "Outgate": partial(answers_per_cpu_second, stub, "127.0.0.1", seconds),
        "dnsmasq": partial(answers_per_cpu_second, dnsmasq, address, seconds),
    }
    ratio(compare("DNS answers per CPU-second, each logged", rounds, trials), "Outgate", ["dnsmasq"])


def starting(world: World, rounds: int) -> None:
    def milliseconds(*words: Word) -> float:
        start = time.monotonic()
        if world.spawn(words, stdout=subprocess.DEVNULL).wait() != 0:
            sys.exit(f"{words[0]} failed")
        return 1000 * (time.monotonic() - start)

    use_default_groups(world)
    run = [world.outgate_path, "run", "--quiet"]
    bubblewrap = partial(milliseconds, "bwrap", "--dev-bind", "/", "/", "--unshare-net", "true")
    trials = {"Outgate": partial(milliseconds, *run, "--", "true"), "bubblewrap": bubblewrap}
    ratio(compare("Milliseconds to run `true`", 8 * rounds, trials), "Outgate", ["bubblewrap"])

    # With Outgate or without, curl reads the system's roots and the world's.
    world.origin("api.test")
    roots = world.write("roots.pem", Path(SYSTEM_ROOTS).read_text() + world.authority.certificate.read_text())
    world.env |= {"CURL_CA_BUNDLE": str(roots), "ANTHROPIC_API_KEY": "sk-ant-api03-made-up-for-the-benchmark"}
    (world.home / "app").mkdir()
    in_project, curl = ["env", "-C", "app"], ["curl", "-fsS", "https://api.test/"]
    fenced = [*in_project, *run, *world.reach, "--profile", "claude", "--allow", "api.test", "--", *curl]

    def added() -> float:
        return milliseconds(*fenced) - milliseconds(*in_project, *curl)

    trials = {"Outgate": partial(added), "bubblewrap": bubblewrap}
    ratio(compare("Milliseconds added to a first request", 8 * rounds, trials), "Outgate", ["bubblewrap"])
