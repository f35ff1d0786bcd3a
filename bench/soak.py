"""Mixed traffic through one daemon for a long while. Its memory and descriptors must stay flat, and its log verify."""

import itertools
import statistics
import sys
import time

from contestants import KEY, POLICY, Arena
from world import World
from world.daemon import Daemon
from world.origin import Request
from world.sandbox import Sandbox

RULES = POLICY + "- odd.test\n- {host: 'raw.test:80', tunnel: tcp}\n"
MOST_GROWTH = 1.1
# Each ends with the words that show that it went as it should.
STEPS = {
    "h2load --h1 -c8 -n400 $auth https://api.test/v1/item": "400 2xx",
    "h2load -c4 -m8 -n400 $auth https://api.test/v1/item": "400 2xx",
    "h2load --h1 -c40 -n40 $auth https://api.test/v1/item": "40 2xx",
    "h2load -n1 $auth https://api.test/v1/bulk": "1 2xx",
    "h2load -c2 -n100 https://api.test/no": "100 4xx",
    "curl -s $auth https://api.test/v1/bulk | head -c 100000 | wc -c": "100000",
    "curl -s -H X-Api-Key:stranger https://api.test/v1/item": "foreign_credential",
    "head -c 1M /dev/zero | curl -s -T - -H Expect: https://odd.test/": "ok",
    "curl -s https://odd.test/reset": "upstream_reset",
    "curl -s -x socks5h://${OUTGATE_PROXY#*//} http://raw.test/": "ok",
    "dig +noall +comments n$$.no.test": "NXDOMAIN",
    "bash -c 'echo >/dev/udp/192.0.2.9/9'; echo sent": "sent",
}


def odd(request: Request) -> None:
    request.read_body()
    request.wire.reset() if request.target == "/reset" else request.reply()
    request.body = b""


def work(sandbox: Sandbox) -> None:
    for command, sign in STEPS.items():
        if sign not in (output := sandbox.shell(command.replace("$auth", '-H "Authorization: Bearer $API_KEY"'))):
            sys.exit(f"`{command}` went wrong:\n{output}")


def measure(world: World, seconds: float) -> None:
    Arena(world)
    world.origin("odd.test", "raw.test", handler=odd)
    world.env["CURL_CA_BUNDLE"] = str(world.authority.certificate)
    daemon = Daemon(world, "--ca-cert", world.authority.certificate, "--ca-key", world.authority.key_file)

    def start(name: str) -> Sandbox:
        return daemon.sandbox(name, RULES, secrets={"api": KEY}, audit=str(world.logs / "soak.jsonl"))

    lasting = start("lasting")
    samples, end = [], time.monotonic() + seconds
    for number in itertools.takewhile(lambda n: n < 8 or time.monotonic() < end, range(100_000)):
        passing = start(f"passing-{number}")
        work(lasting)
        work(passing)
        daemon.must("DELETE", f"passing-{number}")
        passing.end()
        daemon.must("PUT", "lasting/policy", RULES + f"- other{number}.test")  # That also closes idle connections.
        samples.append((daemon.memory_kib(), daemon.usage() + daemon.usage("lasting")))

    quarters = [samples[len(samples) * n // 4 : len(samples) * (n + 1) // 4] for n in range(4)]
    memory, descriptors = ([statistics.median(one[i] for one in part) for part in quarters] for i in (0, 1))
    daemon.stop()
    verified = world.outgate("audit", "verify", world.logs / "soak.jsonl")
    print(f"\nA soak of {seconds:.0f} s, with one lasting session and {len(samples):,} passing ones; by quarter")
    print(f"  MiB: {', '.join(f'{kib / 1024:.1f}' for kib in memory)}")
    print(f"  Descriptors: {', '.join(f'{count:.0f}' for count in descriptors)}")
    print(f"  The log: {verified.stdout}", end="")
    grew = seconds >= 60 and (memory[3] > MOST_GROWTH * memory[1] or descriptors[3] > descriptors[1])
    if verified.status != 0 or grew:
        sys.exit("the soak failed")
