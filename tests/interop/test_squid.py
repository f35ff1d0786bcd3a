"""A real Squid as the company proxy."""

import servers
from servers import PROGRAMS
from world.run import eventually

POLICY = """
    allow:
      - {host: [web.test, gone.test], paths: /ok/**}
      - {host: "pinned.test:443", tunnel: tls}
      - {host: "db.test:5432", tunnel: tcp}"""
PROXY = "http://me:made-up-password@proxy.corp.test:3128"


def test_allowed_work_passes_and_squid_sees_nothing_of_the_rest(world):
    log = servers.squid(world, "made-up-password")
    servers.nginx(world)
    servers.nginx(world, "pinned.test")
    world.server("db.test").listen(5432, lambda wire: wire.send("the content\n"))
    world.env |= {"HTTPS_PROXY": PROXY, "HTTP_PROXY": PROXY}

    denied = world.run(
        POLICY,
        """
        curl -s http://web.test/no/marker https://web.test/no/marker https://marker.test/
        curl -s -x $OUTGATE_PROXY http://marker.test/ https://marker.test/
        curl -s -H 'X-Api-Key: marker' http://web.test/ok/page.txt""",
    )
    assert len(denied.log.select(verdict="deny")) == 7

    allowed = world.run(
        POLICY,
        f"""
        curl -sS http://web.test/ok/page.txt https://web.test/ok/page.txt
        curl -sS --cacert {world.authority.certificate} https://pinned.test/ok/page.txt
        cat < /dev/tcp/db.test/5432""",
    )
    assert allowed.stdout == "the content\n" * 4, allowed.stderr

    def requests():
        return sorted(" ".join(line.split()[5:8]) for line in log().splitlines() if "error:transaction-end" not in line)

    eventually(lambda: len(requests()) >= 4)
    assert requests() == [
        "CONNECT db.test:5432 me",
        "CONNECT pinned.test:443 me",
        "CONNECT web.test:443 me",
        "GET http://web.test/ok/page.txt me",
    ]
    assert "marker" not in log() + " ".join(world.resolver.questions)


def test_websockets_and_grpc_pass_through_it(world):
    servers.squid(world, "made-up-password")
    servers.grpc(world)
    for port in (443, 80):
        run = world.run(POLICY, f"python3 {PROGRAMS}/rpc.py call web.test:{port} ok", "--upstream-proxy", PROXY)
        assert run.stdout == "the content\n", run.stderr

    servers.websocket(world, "live.test")
    run = world.run(
        "allow: [{host: live.test, websocket: true}]",
        f"python3 {PROGRAMS}/fetch.py websockets wss://live.test/",
        "--upstream-proxy",
        PROXY,
    )
    assert run.stdout == "the content\n", run.stderr


def test_squids_own_errors_are_reported_and_not_passed_on(world):
    servers.squid(world, "made-up-password")
    for proxy, cause in [(PROXY, "answered 50"), (PROXY.replace("made-up", "wrong"), "answered 407")]:
        run = world.run(POLICY, "curl -s http://gone.test/ok/ https://gone.test/ok/", "--upstream-proxy", proxy)
        assert run.refusal == "upstream_proxy_failed" and run.stdout.count(cause) == 2 and "html" not in run.stdout
