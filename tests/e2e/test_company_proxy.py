"""Outgate behind a proxy of the host's own. tests/interop does the same with a real Squid."""

import base64
import socket
import threading

import pytest

from world.origin import Request
from world.wire import Wire

PASSWORD = "made-up p@ssword"
URL = "http://me:made-up%20p%40ssword@proxy.corp.test:3128"
POLICY = """
    allow:
      - {host: [api.test, direct.corp.test], methods: GET, websocket: true}
      - {host: "db.test:5432", tunnel: tcp}
      - {host: model.test, to: "127.0.0.1:8000"}"""


class Proxy:
    def __init__(self, world):
        self.zone, self.seen = world.resolver.zone, []
        world.server("proxy.corp.test").listen(3128, self.serve)

    def serve(self, wire):
        while True:
            request = Request(wire.read_head(), wire)
            self.seen.append(f"{request.method} {request.target}")
            if request.header("Proxy-Authorization") != "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode():
                request.reply(b"", "407 Who Are You")
            elif request.method != "CONNECT":
                request.reply(b"from the proxy")
            else:
                host, port = request.target.split(":")
                with Wire(socket.create_connection((self.zone[host][0], int(port)))) as far:
                    wire.send("HTTP/1.1 200 OK\r\n\r\n")
                    threading.Thread(target=self.copy, args=[far, wire], daemon=True).start()
                    return self.copy(wire, far)

    @staticmethod
    def copy(source, sink):
        try:
            for data in iter(source.some, b""):
                sink.send(data)
        except OSError:
            pass


@pytest.mark.parametrize("by", ["flag", "variables"])
def test_every_kind_of_crossing_goes_through_it(world, by):
    proxy = Proxy(world)
    api, direct = world.origin("api.test"), world.origin("direct.corp.test")
    world.origin("unused.test", address="127.0.0.1", http=[8000], https=[])
    world.server("db.test").listen(5432, lambda wire: wire.send("hello\r\n"))
    world.env |= {"no_proxy": "localhost, .corp.test", "JAVA_TOOL_OPTIONS": f"-Dhttp.proxyPassword='{PASSWORD}'"}
    if by == "variables":
        world.env |= {"HTTPS_PROXY": URL, "http_proxy": URL}
    sandbox = world.sandbox(POLICY, *(["--upstream-proxy", URL] if by == "flag" else []))

    assert sandbox.shell("curl -sS https://api.test/a https://api.test/b http://api.test/c?d") == "okokfrom the proxy"
    assert sandbox.shell("curl -sS https://direct.corp.test http://model.test") == "okok"
    with sandbox.connect("api.test") as wire:
        wire.ask("api.test", fields="Connection: upgrade\nUpgrade: websocket")
    with sandbox.connect("db.test", 5432) as wire:
        assert wire.line() == "hello"
    assert sandbox.ask("api.test", "/denied", "DELETE").status == 403
    assert proxy.seen == [
        "CONNECT api.test:443",
        "GET http://api.test/c?d",
        "CONNECT api.test:80",
        "CONNECT db.test:5432",
    ]
    assert set(world.resolver.questions) == {"proxy.corp.test", "direct.corp.test"} and len(direct.requests) == 1
    assert all(request.header("Proxy-Authorization") is None for request in api.requests)

    shown = sandbox.shell(f"env; cat /proc/{sandbox.process.pid}/cmdline") + sandbox.end().stderr
    assert "made-up" not in shown + sandbox.log.path.read_text()
    assert "the company proxy proxy.corp.test:3128 resolves names itself" in shown


def test_the_origins_certificate_is_still_verified(world):
    Proxy(world)
    api = world.origin("api.test", tls=world.server_context("other.test"))
    assert world.sandbox(POLICY, "--upstream-proxy", URL).ask("api.test").reason == "upstream_certificate"
    assert api.requests == []


@pytest.mark.parametrize(
    "url, cause", [("proxy.corp.test:3128", "answered 407"), ("proxy.corp.test:1", "cannot be reached")]
)
def test_a_proxy_that_fails_is_named_and_never_bypassed(world, url, cause):
    Proxy(world)
    api = world.origin("api.test")
    run = world.run(POLICY, "curl -s http://api.test https://api.test", "--upstream-proxy", url)
    assert run.refusal == "upstream_proxy_failed" and run.stdout.count(cause) == 2 and api.connections == []


def test_a_proxy_setting_that_cannot_be_used_stops_the_launch(world):
    world.origin("api.test")
    world.env["HTTPS_PROXY"] = "socks5://me:made-up@proxy.corp.test"
    run = world.run(POLICY, "echo ran")
    assert (run.status, run.stdout) == (125, "") and "HTTPS_PROXY" in run.stderr and "made-up" not in run.stderr
    assert world.run(POLICY, "curl -s https://api.test", "--upstream-proxy", "none").stdout == "ok"
    assert "resolves names itself" in world.outgate("check", "policy.yaml", "--upstream-proxy", URL).stderr
