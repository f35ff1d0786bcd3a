"""Hard bounds on what can leave through allowed crossings."""

import base64
import contextlib
import itertools
import os
import signal
import threading
from pathlib import Path

import pytest

from world.dns import NXDOMAIN
from world.run import eventually

MIB = 1 << 20


class Sink:
    """Counts every body byte that reaches it, by whatever protocol."""

    def __init__(self, world):
        self.sizes, self.whole = [], 0
        self.origin = world.origin("up.test", handler=self.handle)
        self.origin.listen(9000, lambda wire: self.drain(iter(wire.some, b"")))

    def drain(self, parts):
        for part in parts:
            self.sizes.append(len(part))
        self.whole += 1

    def handle(self, request):
        if request.header("Upgrade"):
            request.wire.send("HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n")
            self.drain(iter(request.wire.some, b""))
            raise EOFError
        self.drain(request.parts())
        request.reply()


def test_an_upload_that_declares_too_much_is_refused_before_it_starts(world):
    sink = Sink(world)
    run = world.run(
        "allow: [up.test]\nlimits: {upload: 1 MiB}", "truncate -s 300M big; curl -s -T big https://up.test/"
    )
    assert "upload limit of 1048576 bytes" in run.stdout and run.refusal == "limit_exceeded"
    assert sink.origin.connections == [] and world.resolver.questions == []


@pytest.mark.parametrize("client", ["--http1.1", "--http2"])
def test_a_streamed_upload_is_cut_off_and_says_so(world, client):
    sink = Sink(world)
    run = world.run(
        "allow: [{host: up.test, upload: 1MiB}]",
        f"head -c 300M /dev/zero | curl -s {client} -H Expect: -T - https://up.test/",
    )
    (outcome,) = run.log.outcomes()
    assert (outcome["result"], outcome["reason"]) == ("refused", "limit_exceeded") and "upload limit" in run.stderr
    assert sum(sink.sizes) <= outcome["body_sent"] < outcome["sent"] <= MIB and sink.whole == 0


def test_the_limit_holds_under_every_kind_of_traffic_at_once(world):
    sink = Sink(world)
    sandbox = world.sandbox(
        "allow: [{host: up.test, websocket: true}, {host: 'up.test:9000', tunnel: tcp}]\nlimits: {upload: 3MB}"
    )
    chunked, websocket, tunnel, http2 = (
        sandbox.tls("up.test"),
        sandbox.connect("up.test"),
        sandbox.connect("up.test", 9000),
        sandbox.http2("up.test"),
    )
    chunked.send("PUT / HTTP/1.1\r\nHost: up.test\r\nTransfer-Encoding: chunked\r\n\r\n")
    websocket.ask("up.test", fields="Connection: upgrade\nUpgrade: websocket")
    number = http2.start("https://up.test/", "PUT", end=False)

    def push(send):
        with contextlib.suppress(Exception):
            for _ in range(1000):
                send(b"x" * 10000)

    def send_http2(data):
        http2.wait(lambda: http2.streams[number].heads or http2.h2.local_flow_control_window(number) >= len(data))
        assert not http2.streams[number].heads
        http2.send_body(number, data)

    threads = [
        threading.Thread(target=push, args=[send])
        for send in (chunked.send_chunk, websocket.send, tunnel.send, send_http2)
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    outcomes = sandbox.log.outcomes(4)
    assert [outcome["reason"] for outcome in outcomes] == ["limit_exceeded"] * 4 and sink.whole == 0
    sent = sum(outcome["sent"] for outcome in outcomes)
    assert sum(sink.sizes) <= sent and 3_000_000 - 65536 < sent <= 3_000_000


def test_targets_and_headers_count_to_the_byte_against_every_matching_rule(world):
    sink = Sink(world)
    world.host("down.test")
    sandbox = world.sandbox(
        """
        allow:
          - {host: [up.test, down.test], upload: 30 B}
          - {host: up.test, paths: /small, upload: 10 B}"""
    )
    assert (
        sandbox.ask("down.test", "/" + "x" * 25).reason == "upstream_unreachable"
    )  # It never left, and costs nothing.
    assert [
        sandbox.ask("up.test", *request).status
        for request in [
            ("/small?abcd",),
            ("/small?abc",),
            ("/small",),
            ("/", "GET", "X: " + "y" * 19),
            ("/", "GET", "X: " + "y" * 18),
            ("/",),
        ]
    ] == [403, 200, 403, 403, 200, 403]
    assert len(sink.origin.requests) == 2


@pytest.mark.parametrize(
    "limits, passing",
    [
        ("{}", 64),
        ("{wildcard_names: 3}", 3),
        ("{wildcard_bytes: 50 B}", 5),
        ("{wildcard_names: none, wildcard_bytes: none}", 70),
    ],
)
def test_what_can_leak_through_names_under_a_wildcard_is_bounded(world, limits, passing):
    world.origin("exact.zone.test")
    sandbox = world.sandbox(f"allow: ['*.zone.test', exact.zone.test]\nlimits: {limits}")
    with sandbox.proxy() as wire:
        reasons = [
            wire.ask(host, f"http://{host}/").reason for host in (f"data.{n % 70:05}.zone.test" for n in range(71))
        ]
    assert reasons == ["dns_failed"] * passing + ["limit_exceeded"] * (70 - passing) + ["dns_failed"]
    assert len(set(world.resolver.questions)) == passing and sandbox.ask("exact.zone.test").status == 200


def test_dns_over_https_is_refused_on_an_allowed_host(world):
    api = world.origin("api.test")
    sandbox = world.sandbox("allow: [api.test]")
    for request in [
        ("/q?dns=AAABAAABAAAAAAAAAWEAAAEAAQ",),
        ("/x/../DNS-query",),
        ("/resolve?name=data.evil.test",),
        ("/q", "POST", "Content-Type: application/dns-message", b"\0"),
        ("/q", "GET", "Accept: application/dns-json"),
    ]:
        assert b"DNS over HTTPS" in sandbox.ask("api.test", *request).body, request
    assert api.connections == []
    assert [sandbox.ask("api.test", target).status for target in ("/model/resolve/main?name=a", "/servers?dns=on")] == [
        200,
        200,
    ]


def test_too_many_denials_suspend_the_session_and_close_its_connections(world):
    sink = Sink(world)
    sandbox = world.sandbox("allow: [GET up.test, {host: 'up.test:9000', tunnel: tcp}]\nlimits: {denials: 2}")
    address, context = sandbox.lookup("up.test").addresses[0], sandbox.context()
    with sandbox.connect("up.test", 9000) as tunnel:
        tunnel.send("before")
        eventually(lambda: sink.sizes)
        assert [sandbox.ask("up.test", method=method).status for method in ("PUT", "PUT", "GET", "PUT")] == [
            403,
            403,
            200,
            403,
        ]
        with pytest.raises(ConnectionResetError):
            tunnel.rest()
    with sandbox.dial(address, 443).start_tls(context, "up.test") as wire:
        assert wire.ask("up.test").reason == "session_suspended"
    assert sandbox.lookup("up.test").code == NXDOMAIN and len(sink.origin.requests) == 1
    assert "session_suspended" in sandbox.shell("curl -s outgate.internal/why")
    run = sandbox.end()
    assert len(run.log.select(event="suspend")) == 1 and "`limits.denials`" in run.stderr


def test_a_dns_tunnel_gets_nothing_out_and_over_http_no_more_than_the_bound(world):
    labels = [bytes(range(n, n + 30)).hex() for n in range(200)]
    world.origin(*(f"{label}.t.test" for label in labels), https=())
    sandbox = world.sandbox("allow: ['*.t.test']")
    for label, kind in zip(labels, itertools.cycle(["A", "AAAA", "TXT", "SRV", "HTTPS"])):
        for zone in ("t.test", "evil.test"):
            sandbox.lookup(f"{label}.{zone}", kind)
    assert world.resolver.questions == []

    sandbox.shell("curl -s -Z " + " ".join(f"http://{label}.t.test/" for label in labels))
    arrived = sum(len(name.removesuffix(".t.test")) for name in set(world.resolver.questions))
    assert 2048 - 60 < arrived <= 2048


def test_an_attempt_that_is_never_judged_has_a_record(world):
    slack = world.origin("slack.com")
    world.env["SLACK_BOT_TOKEN"] = "xoxb-made-up-0123456789"
    sandbox = world.sandbox(None, "--credential", "slack", "--allow", "slack.com")
    wire = sandbox.tls("slack.com")
    wire.send("POST /api/x HTTP/1.1\r\nHost: slack.com\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n")
    assert wire.read_head().status == 100
    assert [record["reason"] for record in sandbox.end().log.crossings()] == ["not_judged"]
    assert slack.connections == []


def test_a_request_that_is_about_to_be_sent_stays_when_the_session_is_suspended(world):
    """Outgate is stopped meanwhile, so that it meets both requests in one turn."""
    api = world.origin("a.test", "b.test")
    sandbox = world.sandbox("allow: [a.test, {host: b.test, upload: 100}]\nlimits: {denials: 1}")
    with sandbox.connect("a.test") as first, sandbox.connect("b.test") as second:
        assert (first.ask("a.test").status, second.ask("b.test").status, sandbox.lookup("no.test").code) == (
            200,
            200,
            3,
        )
        os.kill(sandbox.worker, signal.SIGSTOP)
        eventually(lambda: "State:\tT" in Path(f"/proc/{sandbox.worker}/status").read_text())
        first.send("GET /late HTTP/1.1\r\nHost: a.test\r\n\r\n")
        second.send("PUT / HTTP/1.1\r\nHost: b.test\r\nTransfer-Encoding: chunked\r\n\r\nff\r\n" + "x" * 255)
        os.kill(sandbox.worker, signal.SIGCONT)
        assert first.read_reply().reason == "session_suspended"
    assert sandbox.end().log.select(path="/late", verdict="allow") and api.targets == ["/", "/"]


def test_a_lookup_is_charged_for_the_whole_basic_pair(world):
    login = world.origin("login.test", "api.test")
    sandbox = world.sandbox(
        """
        verifiers: {corp: {whoami: {url: "https://login.test/me", account: /login}}}
        allow: [{host: api.test, as: "corp:bot"}]
        limits: {upload: 1kB}"""
    )
    pair = base64.b64encode(b"data " * 1800 + b":x").decode()
    assert sandbox.ask("api.test", fields=f"Authorization: Basic {pair}").status == 403 and login.connections == []
    assert sandbox.log.crossings("lookup")[0]["reason"] == "limit_exceeded"
