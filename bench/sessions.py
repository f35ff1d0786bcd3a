"""What a daemon's sessions cost, whether one can slow another, and whether they leave anything behind."""

import gzip
import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable

from world import Sandbox, World
from world.daemon import Daemon
from world.nginx import certificate_lines, start_nginx

POLICY = "credentials: {api: {hosts: api.test, env: KEY}}\nallow: [api.test]"


def make_yield(process: subprocess.Popen[bytes]) -> None:
    """Where the kernel shares a core among process sessions first, a process's own priority counts for nothing."""
    if (group := Path(f"/proc/{process.pid}/autogroup")).exists():
        time.sleep(0.2)  # An ordinary user may do this ten times a second.
        group.write_text("19")


def start_origin(world: World) -> None:
    address = world.host("api.test")
    server = f"server {{ listen {address}:443 ssl; {certificate_lines(world, 'api.test')} return 200 ok; }}"
    make_yield(start_nginx(world, f"access_log off; {server}", address, launcher=["chrt", "-i", "0"]))


def attach_new(world: World, daemon: Daemon, name: str) -> tuple[subprocess.Popen[bytes], float]:
    """The sandbox makes one request when it is sent a line. Also gives the seconds that creating and attaching took."""
    script = "echo; read line && curl -sk https://api.test/ && exec cat"
    process = subprocess.Popen(
        ["unshare", "-n", "sh", "-c", script], env=world.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    )
    assert process.stdout and process.stdout.read(1) == b"\n"
    start = time.monotonic()
    daemon.must("POST", "", {"name": name, "policy": POLICY, "secrets": {"api": "made-up-for-the-benchmark"}})
    daemon.must("POST", f"{name}/attach", {"pid": process.pid})
    return process, time.monotonic() - start


def request(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin and process.stdout and process.stdin.write(b"\n") and process.stdout.read(2) == b"ok"


def crowd(world: World, count: int) -> None:
    daemon = Daemon(world, "--audit", world.logs / "crowd.jsonl")
    before, made = daemon.memory_kib(), []
    for number in range(count):
        made.append(attach_new(world, daemon, f"s{number}"))
        request(made[-1][0])
    each = (daemon.memory_kib() - before) / count
    print(f"{count} attached sessions, each having made a request: {each:.0f} KiB each")
    print(f"  create and attach: {1000 * statistics.median(seconds for _, seconds in made):.1f} ms at the median")
    for process, _ in made:
        process.communicate(b"", 60)
    daemon.stop()


def cycles(world: World, count: int) -> None:
    daemon = Daemon(world, "--audit", world.logs / "cycles.jsonl")
    marks = []
    for number in range(count + 50):
        process, _ = attach_new(world, daemon, "s")
        if number % 10 == 0:
            request(process)
        daemon.must("DELETE", "s")
        process.communicate(b"", 60)
        if number in (49, count + 49):  # The first few fill pools and caches.
            time.sleep(0.2)
            marks.append(f"{daemon.usage()} descriptors, {daemon.memory_kib()} KiB")
    print(f"{count} cycles of create, attach and end: from {marks[0]} to {marks[1]}")
    daemon.stop()


def p99(sandbox: Sandbox, count: int) -> float:
    times = []
    with sandbox.tls("quiet.test") as wire:
        for _ in range(count):
            time.sleep(0.002)
            start = time.monotonic()
            assert wire.ask("quiet.test").status == 200
            times.append(1000 * (time.monotonic() - start))
    return statistics.quantiles(times, n=100)[-1]


def worst_delay(quiet: Sandbox, work: Callable[[], object]) -> float:
    """In ms, of a small request every 3 ms for as long as the work takes."""
    worst = 0.0
    with quiet.tls("quiet.test") as wire, ThreadPoolExecutor(1) as pool:
        wire.ask("quiet.test")
        working = pool.submit(work)
        while not working.done():
            start = time.monotonic()
            assert wire.ask("quiet.test").status == 200
            worst = max(worst, 1000 * (time.monotonic() - start))
            time.sleep(0.003)
        working.result()
    return worst


def costly_inputs(world: World, scale: float) -> None:
    """What is costly for one session, at ordinary priority, beside another that shares its log."""
    daemon, size = Daemon(world, "--audit", world.logs / "costly.jsonl"), int(60e6 * scale)
    world.host("slack.com", "api.anthropic.com", "mcp.test")
    quiet = daemon.sandbox("quiet", "allow: [quiet.test]", audit=None)
    denied = "".join(f"- mcp.test/repos/*/*/issues/*/x{n}/**\n" for n in range(1000))
    policy = (
        "credentials: {slack: {provider: slack}, anthropic: {provider: anthropic}}\n"
        "allow: [slack.com, service:anthropic, {host: mcp.test, paths: /mcp, mcp_tools: ['*a*b', '*c*d']}]\n"
        f"deny:\n{denied}"
    )
    loud = daemon.sandbox("loud", policy, audit=None, secrets={"slack": "made-up-1", "anthropic": "made-up-2"})

    def post(url: str, body: bytes, fields: str) -> Callable[[], object]:
        (world.home / url.split("/")[0]).write_bytes(body)
        return lambda: loud.shell(f"curl -sk -o /dev/null {fields} --data-binary @{url.split('/')[0]} https://{url}")

    packed = "-H 'Content-Type: application/json' -H 'Content-Encoding: gzip'"
    call = b'{"method": "tools/call", "params": {"name": "%s"}}' % (b"a" * size)
    prompt = b'{"model": "m", "messages": [{"role": "user", "content": "%s"}]}' % (rb"\u00e9" * (size // 6))
    rules = ("allow:\n" + "".join(f"- GET mcp.test/r/{n}/**\n" for n in range(int(50_000 * scale)))).encode()
    inputs = {
        "an unclear path of 16 KB under 1,000 deny patterns": lambda: loud.ask(
            "mcp.test", "/repos/a;b/c%2fd//e/./f%5cg/" + "a" * 16000
        ),
        "a huge tool name": post("mcp.test/mcp", gzip.compress(call), packed),
        "a form of nothing but &": post("slack.com/api/chat.postMessage", b"&" * size, ""),
        "a prompt of nothing but escapes": post(
            "api.anthropic.com/v1/messages", gzip.compress(prompt), packed + ' -H "X-Api-Key: $ANTHROPIC_API_KEY"'
        ),
        "a new policy with very many rules": lambda: daemon.must("PUT", "loud/policy", rules),
    }
    print("A session's worst delay, and how long the work takes, while another is given")
    for name, work in inputs.items():
        start = time.monotonic()
        print(f"  {name}: {worst_delay(quiet, work):.0f} ms, in {time.monotonic() - start:.2f} s")
    daemon.stop()


def fairness(world: World, count: int) -> None:
    """Both sessions and the daemon share one core. On the other, the flood yields to the rest."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:1])
    daemon = Daemon(world, "--audit", "/dev/null")
    os.sched_setaffinity(0, cores[-1:])
    start_origin(world)
    quiet = daemon.sandbox("quiet", "allow: [quiet.test]", audit=None)
    loud = daemon.sandbox("loud", "allow: [api.test]", audit=None)
    make_yield(loud.process)
    alone = p99(quiet, count)
    loud.shell("chrt -i 0 wrk -t1 -c256 -d60s https://api.test/ >/dev/null 2>&1 & echo $! >flood; sleep 2")
    before = daemon.must("GET", "loud")["counters"]["allowed"], time.monotonic()
    beside = p99(quiet, count)
    rate = (daemon.must("GET", "loud")["counters"]["allowed"] - before[0]) / (time.monotonic() - before[1])
    loud.shell("kill $(cat flood)")
    print(f"A session's p99 latency beside {rate:,.0f} requests a second of another's")
    print(f"  {alone:.2f} ms alone, {beside:.2f} ms beside them: {beside / alone:.1f}")
    daemon.stop()
    os.sched_setaffinity(0, cores)


def measure(world: World, scale: float) -> None:
    world.origin("quiet.test")
    costly_inputs(world, scale)
    fairness(world, max(100, int(2000 * scale)))
    crowd(world, int(1000 * scale))
    cycles(world, int(2000 * scale))
