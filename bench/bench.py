"""Requests per CPU-second of Outgate and of nginx as a reverse proxy, doing the same job.

Both terminate TLS 1.3, apply a rule, put the real key into a header, write a log, and talk TLS 1.3 to the origin
over pooled connections. The proxy has one core; wrk and the origin share another.
"""

import argparse
import os
import re
import statistics
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

import install
import judging
import reporting
import sessions
from world import World, isolate
from world.accounts import VERIFIERS, Login
from world.nginx import certificate_lines, start_nginx

KEY = "made-up-key-for-the-benchmark"
CORES = sorted(os.sched_getaffinity(0))
ON_PROXY_CORE = ["taskset", "-c", str(CORES[0])]
ON_LOAD_CORE = ["taskset", "-c", str(CORES[-1])]

POLICY = """
credentials:
  api: {hosts: [api.test], env: API_KEY}
allow:
  - GET api.test/v1/**
"""


VERIFYING_POLICY = f"""
verifiers: {{corp: {VERIFIERS["jwt"]}}}
allow:
  - {{host: api.test, methods: GET, paths: /v1/**, as: "corp:build-bot"}}
"""


@dataclass
class Contestant:
    name: str
    pid: int
    host: str
    shell: Callable[[str], str]  # Runs a command where this proxy's clients are.
    token: str
    rates: list[float] = field(default_factory=list)

    def cpu_seconds(self) -> float:
        return (
            sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{self.pid}/task").glob("*/schedstat")) / 1e9
        )

    def measure(self, seconds: int, connections: int) -> float:
        before = self.cpu_seconds()
        output = self.shell(
            f"{' '.join(ON_LOAD_CORE)} wrk -t1 -c{connections} -d{seconds}s --timeout 10s "
            f"-H 'Authorization: Bearer {self.token}' "
            f"https://{self.host}/v1/item"
        )
        done = re.search(r"(\d+) requests in", output)
        if not done or int(done[1]) == 0 or "Non-2xx" in output or "Socket errors" in output:
            sys.exit(f"{self.name} gave wrong replies:\n{output}")
        return int(done[1]) / (self.cpu_seconds() - before)


def start_origin(world: World, token: str) -> str:
    address = world.host("api.test")
    start_nginx(
        world,
        f"""
        access_log off;
        server {{
            listen {address}:443 ssl; {certificate_lines(world, "api.test")}
            if ($http_authorization !~ "^Bearer ({KEY}|{token})$") {{ return 401; }}
            location / {{ return 200 "{"x" * 1024}"; }}
        }}""",
        address,
        launcher=ON_LOAD_CORE,
    )
    return address


def start_nginx_proxy(world: World, origin: str) -> Contestant:
    address = world.host("proxy.test")
    process = start_nginx(
        world,
        f"""
        access_log {world.logs}/access.log;
        upstream origin {{ server {origin}:443; keepalive 256; keepalive_requests 100000000; }}
        server {{
            listen {address}:443 ssl; {certificate_lines(world, "proxy.test")}
            location / {{ return 403; }}
            location /v1/ {{
                limit_except GET {{ deny all; }}
                proxy_pass https://origin;
                proxy_http_version 1.1;
                proxy_set_header Connection "";
                proxy_set_header Host api.test;
                proxy_set_header Authorization "Bearer {KEY}";
                proxy_ssl_protocols TLSv1.3;
                proxy_ssl_name api.test;
                proxy_ssl_server_name on;
                proxy_ssl_verify on;
                proxy_ssl_trusted_certificate {world.authority.certificate};
            }}
        }}""",
        address,
        launcher=ON_PROXY_CORE,
    )
    return Contestant(
        "nginx", process.pid, "proxy.test", lambda command: world.execute(["sh", "-c", command]).stdout, "placeholder"
    )


def start_outgate(world: World, token: str) -> list[Contestant]:
    """The last two are sent the same token, so they differ only in whether its account is looked up in the cache."""
    world.env["API_KEY"] = KEY
    world.launcher = ON_PROXY_CORE
    contestants = []
    for name, policy in [
        ("Outgate", POLICY),
        ("Outgate, a JWT as the session's own", POLICY),
        ("Outgate, that JWT verified", VERIFYING_POLICY),
    ]:
        sandbox = world.sandbox(policy)
        contestants.append(Contestant(name, sandbox.process.pid, "api.test", sandbox.shell, sandbox.env["API_KEY"]))
        world.env["API_KEY"] = token
    return contestants


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 21), metavar="1..20")
    parser.add_argument("--seconds", type=int, default=3, choices=range(1, 31), metavar="1..30")
    parser.add_argument("--connections", type=int, default=32, choices=range(1, 257), metavar="1..256")
    options = parser.parse_args()

    isolate()
    with World() as world:
        token = Login(world).token("build-bot")
        contestants = [start_nginx_proxy(world, start_origin(world, token)), *start_outgate(world, token)]
        for turn in range(options.rounds + 1):
            for contestant in contestants:
                rate = contestant.measure(options.seconds if turn else 1, options.connections)
                contestant.rates += [rate] if turn else []  # The first turn only warms up.

    print(
        f"1 KiB kept-alive requests per CPU-second, {options.connections} connections, "
        f"median of {options.rounds} rounds of {options.seconds} s"
    )
    for contestant in contestants:
        print(
            f"  {contestant.name:36} {statistics.median(contestant.rates):8,.0f}"
            f"   ({min(contestant.rates):,.0f} to {max(contestant.rates):,.0f})"
        )
    nginx, outgate, own, verified = (statistics.median(contestant.rates) for contestant in contestants)
    print(f"  Outgate / nginx: {outgate / nginx:.2f}")
    print(f"  With a cached identity / without: {verified / own:.2f}")
    with World() as world:
        install.measure(world, options.rounds)
    with World() as world:
        judging.measure(world, options.rounds)
    with World() as world:
        sessions.measure(world, 1)
    with World() as world:
        reporting.measure(world, 1_000_000)


if __name__ == "__main__":
    main()
