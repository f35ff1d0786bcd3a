"""HTTP/2 towards clients and origins, in every mix with HTTP/1.1, through the same verdict."""

import hashlib
import os
import queue
import random
import struct
import threading

import pytest

from world.run import eventually

ALLOW = "allow: [h1.test, h2.test]"
MIB = 1 << 20
DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = 0, 1, 2, 3, 4, 6, 7, 8, 9
NO_ERROR, INTERNAL_ERROR, REFUSED_STREAM, CANCEL, HTTP_1_1_REQUIRED = 0, 2, 7, 8, 13
# GET http://h1.test/no, in HPACK without state.
DENIED_HEAD = b"\x82\x86\x04\x03/no\x01\x07h1.test"


def frame(kind, number=0, payload=b"", flags=0):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, number) + payload


def echo_http2(peer, number):
    peer.reply(number, bytes(peer.finish(number).body))


@pytest.mark.parametrize(
    "client, url",
    [
        ("--http1.1", "https://h2.test"),
        ("--http2", "https://h2.test"),
        ("--http2", "https://h1.test"),
        ("--http2-prior-knowledge", "http://h2.test"),
    ],
)
def test_every_mix_of_versions_carries_bodies_and_the_secret(world, client, url):
    h1 = world.origin("h1.test", handler=lambda request: request.reply(request.read_body()))
    h2 = world.http2_origin("h2.test", echo_http2)
    world.env["KEY"] = "made-up-secret"
    data = random.Random(1).randbytes(5 * MIB)
    (world.home / "data").write_bytes(data)
    run = world.run(
        "credentials: {a: {hosts: [h1.test, h2.test], env: KEY}}\nallow: [h1.test, {host: h2.test, as: anyone}]",
        f"""
        key=${{KEY}}; [[ {url} == https* ]] || key=none
        curl -sS {client} -H "X-Api-Key: $key" -H Expect: -T data {url}/a -w '%{{stderr}}%{{http_version}} ' | sha256sum
        curl -sS {client} -H "X-Api-Key: $key" -H Expect: -T - {url}/b <data | sha256sum""",
        "--quiet",
    )
    digest = hashlib.sha256(data).hexdigest()
    assert run.stdout.split() == [digest, "-"] * 2 and run.stderr == ("1.1 " if client == "--http1.1" else "2 ")
    keys = [request.header("X-Api-Key") for request in h1.requests] + [request["x-api-key"] for request in h2.requests]
    assert keys == ["made-up-secret" if url.startswith("https") else "none"] * 2
    assert [(outcome["result"], outcome["body_sha256"]) for outcome in run.log.outcomes()] == [("complete", digest)] * 2


def test_a_client_with_prior_knowledge_reaches_an_origin_without_http2(world):
    def handler(request):
        if request.method != "PRI":
            return request.reply()
        request.reply(status="505 No")
        request.wire.rest()  # The rest of the preface is no request.

    h1 = world.origin("h1.test", handler=handler)
    peer = world.sandbox(ALLOW).http2("h1.test", tls=False)
    assert [peer.ask(f"http://h1.test/{n}").body for n in range(2)] == [b"ok"] * 2
    assert h1.targets == ["*", "/0", "/1"] and len(h1.connections) == 2


def test_one_denied_request_by_every_way_in(world):
    h1 = world.origin("h1.test", https=[443, 8443])
    sandbox = world.sandbox("allow: [GET h1.test/ok, 'GET h1.test:8443/ok']")
    socks = "${OUTGATE_PROXY#http://}"
    for url in ("http://h1.test", "https://h1.test", "https://h1.test:8443"):
        start = len(sandbox.log.crossings())
        http2 = "--http2" if url.startswith("https") else "--http2-prior-knowledge"
        ways = [
            f"{way} {version}"
            for way in ("", "-p -x $OUTGATE_PROXY", f"--socks5 {socks}", f"--socks5-hostname {socks}")
            for version in ("--http1.1", "--http2", http2)
        ]
        for way in ways:
            assert "(reason: request_not_allowed" in sandbox.shell(f"curl -sS {way} {url}/no"), way
        with sandbox.proxy() as wire:
            wire.ask(url.partition("//")[2], f"{url}/no")
        records = [
            {key: value for key, value in record.items() if key not in ("seq", "time", "id", "prev")}
            for record in sandbox.log.crossings()[start:]
        ]
        assert records == [records[0]] * (len(ways) + 1)
    assert h1.connections == [] and world.resolver.questions == []

    # Over plain HTTP, --http2 offers an upgrade to h2c. The offer is dropped, and the request works.
    assert sandbox.shell("curl -sS --http2 http://h1.test/ok") == "ok"
    assert [name for name, _ in h1.requests[0].fields] == ["Host", "User-Agent", "Accept"]


def test_the_authority_must_agree_with_the_connection(world):
    server = world.origin("h1.test", "h2.test")
    peer = world.sandbox(ALLOW).http2("h1.test")
    for url, fields in [
        ("https://h2.test/", []),
        ("https://h1.test:8443/", []),
        ("http://h1.test/", []),
        ("https://h1.test/", [("host", "h2.test")]),
    ]:
        assert peer.ask(url, fields=fields)["outgate-reason"] == "host_mismatch"
    assert server.connections == []


def test_a_body_longer_than_its_length_smuggles_nothing(world):
    h1 = world.origin("h1.test")
    peer = world.sandbox(ALLOW).http2("h1.test")
    number = peer.start("https://h1.test/", "POST", [("content-length", "1")], end=False)
    eventually(lambda: h1.requests)
    peer.send_body(number, b"xGET /smuggled HTTP/1.1\r\nHost: h1.test\r\n\r\n", end=True)
    assert peer.finish(number).reset
    assert peer.ask("https://h1.test/next").body == b"ok" and h1.targets == ["/", "/next"]


def test_heads_are_translated_both_ways(world):
    def no_body(peer, number):
        peer.send_head(number, [(":status", "103"), ("link", "</a>")])
        peer.send_head(number, [(":status", "404"), ("set-cookie", "a=1"), ("set-cookie", "b=2")], end=True)

    h1, h2 = world.origin("h1.test"), world.http2_origin("h2.test", no_body)
    sandbox = world.sandbox("allow: [{host: [h1.test, h2.test], as: anyone}]")
    peer = sandbox.http2("h1.test")
    peer.ask("https://h1.test/", "POST", [("cookie", "a=1"), ("cookie", "b=2")])
    late_end = peer.start("https://h1.test/", end=False)
    peer.send_body(late_end, b"", end=True)
    assert peer.finish(late_end).body == b"ok"
    assert peer.ask("https://h1.test/", body=b"x")["outgate-reason"] == "request_not_allowed"
    assert peer.ask("https://h1.test/", fields=[("x", "a" * 3000)] * 30)["outgate-reason"] == "limit_exceeded"
    assert [request.fields for request in h1.requests] == [
        [("Host", "h1.test"), ("Cookie", "a=1; b=2"), ("Content-Length", "0")],
        [("Host", "h1.test")],
    ]

    with sandbox.tls("h2.test") as wire:
        assert wire.ask("h2.test", "/a%2fb?c", fields="X-Case: Kept\nConnection: keep-alive").status == 103
        reply = wire.read_reply()
    assert reply.start[1:] == ["404", "Not Found"]
    assert reply.fields == [("set-cookie", "a=1"), ("set-cookie", "b=2"), ("Content-Length", "0")]
    assert h2.requests[0].heads == [
        [(":method", "GET"), (":scheme", "https"), (":authority", "h2.test"), (":path", "/a%2fb?c"), ("x-case", "Kept")]
    ]


@pytest.mark.parametrize("tls", [True, False])
def test_a_two_way_stream_that_ends_with_a_status_in_trailers(world, tls):
    def call(peer, number):
        peer.send_head(number, [(":status", "200"), ("content-type", "application/grpc")])
        for count in (1, 2):
            peer.wait(lambda: len(peer.streams[number].body) == count)
            peer.send_body(number, b"%d" % count)
        peer.send_head(number, [("grpc-status", "9"), ("grpc-message", "as planned")], end=True)

    h2 = world.http2_origin("h2.test", call)
    peer = world.sandbox("allow: [POST h2.test/Chat/*]").http2("h2.test", tls)
    base, grpc = f"{'https' if tls else 'http'}://h2.test", [("content-type", "application/grpc"), ("te", "trailers")]
    number = peer.start(f"{base}/Chat/Talk", "POST", grpc, end=False)
    for expected in (b"1", b"12"):
        peer.send_body(number, b"m")
        peer.wait(lambda: peer.streams[number].body == expected)
    assert peer.finish(number).heads[-1] == [("grpc-status", "9"), ("grpc-message", "as planned")]
    assert h2.requests[0]["te"] == "trailers"

    refused = peer.finish(peer.start(f"{base}/Admin/Wipe", "POST", grpc, end=False))
    assert (refused[":status"], refused["grpc-status"], len(refused.heads), len(h2.requests)) == ("200", "7", 1, 1)
    assert "refused POST" in refused["grpc-message"] and "request_not_allowed" in refused["grpc-message"]


def test_streams_share_one_connection_and_end_in_any_order(world):
    def last_first(peer, first):
        for number in reversed([first] + [peer.accept() for _ in range(49)]):
            peer.reply(number, peer.streams[number][":path"].encode())

    h2 = world.http2_origin("h2.test", last_first)
    peer = world.sandbox(ALLOW).http2("h2.test")
    numbers = [peer.start(f"https://h2.test/{n}") for n in range(50)]
    assert [peer.finish(number).body for number in numbers] == [b"/%d" % n for n in range(50)]
    assert h2.connections == [443]


def test_a_stream_that_is_not_read_holds_up_its_origin_and_no_other_stream(world):
    sent = [0]

    def endless(peer, number):
        if peer.streams[number][":path"] == "/small":
            return peer.reply(number)
        peer.send_head(number, [(":status", "200")])

        def push():
            while (room := min(16384, peer.h2.local_flow_control_window(number))) and sent[0] < 200 * MIB:
                peer.h2.send_data(number, b"x" * room)
                sent[0] += room
            return len(peer.streams) > 1

        peer.wait(push)

    world.http2_origin("h2.test", endless)
    sandbox = world.sandbox(ALLOW)
    peer = sandbox.http2("h2.test")
    stalled = peer.start("https://h2.test/endless")
    peer.stalled.add(stalled)
    peer.wait(lambda: len(peer.streams[stalled].body) == 65535)
    assert [peer.ask("https://h2.test/small").body for _ in range(20)] == [b"ok"] * 20
    assert sent[0] < 5 * MIB


def test_an_upload_that_the_origin_does_not_read_stops_the_client(world):
    proceed = threading.Event()
    world.origin("h1.test", handler=lambda request: proceed.wait(60))
    peer = world.sandbox(ALLOW).http2("h1.test")
    number = peer.start("https://h1.test/", "PUT", end=False)
    peer.wire.socket.settimeout(2)
    with pytest.raises(TimeoutError):
        peer.send_body(number, b"x" * (64 * MIB))
    proceed.set()


@pytest.mark.parametrize("client", ["--http1.1", "--http2"])
@pytest.mark.parametrize("death", ["reset", "reset without error", "close"])
def test_a_stream_that_is_cut_off_never_looks_complete(world, client, death):
    def dies(peer, number):
        peer.send_head(number, [(":status", "200")])
        peer.send_body(number, b"half")
        if death == "close":
            peer.wire.socket.close()
        peer.h2.reset_stream(number, INTERNAL_ERROR if death == "reset" else NO_ERROR)

    world.http2_origin("h2.test", dies)
    run = world.run(ALLOW, f"curl -s {client} https://h2.test/")
    assert run.status in (18, 56, 92) and run.log.outcomes()[0]["result"] == "failed"


def test_a_cancelled_stream_is_cancelled_upstream(world):
    ends = queue.Queue()
    h2 = world.http2_origin("h2.test", lambda peer, number: ends.put(peer.finish(number)))
    sandbox = world.sandbox(ALLOW)
    peer = sandbox.http2("h2.test")
    number = peer.start("https://h2.test/", "PUT", end=False)
    eventually(lambda: h2.requests)
    peer.h2.reset_stream(number, CANCEL)
    peer.flush()
    ended = ends.get(timeout=30)
    assert (ended.ended, ended.reset, sandbox.log.outcomes(1)[0]["result"]) == (False, CANCEL, "cancelled")


@pytest.mark.parametrize(
    "fate, method, repeated",
    [
        ("goaway", "POST", True),
        ("refused", "POST", True),
        ("goaway after taking it", "POST", False),
        ("close", "POST", False),
        ("close", "PUT", True),
    ],
)
def test_only_what_is_safe_is_sent_again(world, fate, method, repeated):
    def handler(peer, number):
        request = peer.finish(number)
        if len(h2.requests) != 2:
            peer.reply(number, b"%d" % len(request.body))
        elif fate == "refused":
            peer.h2.reset_stream(number, REFUSED_STREAM)
        else:
            if fate != "close":
                peer.wire.send(frame(GOAWAY, 0, struct.pack(">II", number - 2 * (fate == "goaway"), NO_ERROR)))
            peer.wire.socket.unwrap()

    h2 = world.http2_origin("h2.test", handler)
    sandbox = world.sandbox(ALLOW)
    sandbox.ask("h2.test")
    reply = sandbox.ask("h2.test", method=method, body=b"x" * 300000)
    assert (reply.reason or reply.body, len(h2.requests)) == ((b"300000", 3) if repeated else ("upstream_reset", 2))
    assert sandbox.log.outcomes(2)[1]["body_sent"] == 300000


def test_a_large_body_that_is_held_anyway_is_sent_again(world):
    def handler(peer, number):
        if len(h2.requests) == 2:
            peer.h2.reset_stream(number, REFUSED_STREAM)
        else:
            peer.reply(number, hashlib.sha256(peer.finish(number).body).hexdigest().encode())

    h2 = world.http2_origin("h2.test", handler)
    sandbox = world.sandbox("allow: [{host: h2.test, paths: /mcp, mcp_tools: [a]}]")
    for size in (1, 1_500_000):
        body = b'{"method": "ping", "a": "%s"}' % os.urandom(size).hex().encode()
        reply = sandbox.ask("h2.test", "/mcp", "POST", "Content-Type: application/json", body)
        assert reply.body.decode() == hashlib.sha256(body).hexdigest()
    assert len(h2.requests) == 3


def test_a_connection_that_has_fallen_silent_gets_no_more_requests(world, clock):
    def answer_once(peer, number):
        peer.reply(number)
        peer.wire.rest()

    h2 = world.http2_origin("h2.test", answer_once)
    sandbox = world.sandbox(ALLOW)
    peer = sandbox.http2("h2.test")
    assert peer.ask("https://h2.test/").body == b"ok"
    clock.advance(sandbox, 5)
    peer.start("https://h2.test/lost")
    eventually(lambda: len(sandbox.log.crossings()) == 2)
    clock.advance(sandbox, 5)
    assert peer.ask("https://h2.test/").body == b"ok" and h2.connections == [443, 443]


def test_one_dropped_connection_does_not_rule_http2_out(world):
    h2 = world.http2_origin("unused.test")
    server = world.server("h2.test")
    server.listen(80, lambda wire: len(server.connections) > 1 and h2.serve(wire))
    peer = world.sandbox(ALLOW).http2("h2.test", tls=False)
    grpc = [("content-type", "application/grpc")]
    assert peer.ask("http://h2.test/", "POST", grpc)["grpc-status"] == "14"
    assert peer.ask("http://h2.test/", "POST", grpc).body == b"ok" and len(server.connections) == 2


def test_an_origin_that_asks_for_http1_gets_it(world):
    def serve(wire):
        if wire.socket.selected_alpn_protocol() != "h2":
            return h1.serve_http(wire)
        h2.serve(wire)

    h1 = world.origin("unused.test")
    h2 = world.http2_origin("unused.test", lambda peer, number: peer.h2.reset_stream(number, HTTP_1_1_REQUIRED))
    context = world.server_context("h2.test")
    context.set_alpn_protocols(["h2", "http/1.1"])
    world.server("h2.test").listen(443, serve, context)
    assert world.sandbox(ALLOW).ask("h2.test", method="POST", body=b"data").body == b"ok"
    assert [request.body for request in h1.requests] == [b"data"]


def test_streams_count_against_the_connection_limit(world):
    proceed = threading.Event()
    h1 = world.origin("h1.test", handler=lambda request: proceed.wait(30) and request.reply())
    peer = world.sandbox(ALLOW + "\nlimits: {connections: 3}").http2("h1.test", tls=True)
    numbers = [peer.start("https://h1.test/") for _ in range(4)]
    assert peer.finish(numbers[3])["outgate-reason"] == "limit_exceeded"
    proceed.set()
    assert [peer.finish(number).body for number in numbers[:3]] == [b"ok"] * 3 and len(h1.requests) == 3


FLOODS = {
    "resets": lambda n: frame(HEADERS, 2 * n + 1, DENIED_HEAD, 5) + frame(RST_STREAM, 2 * n + 1, b"\0\0\0\x08"),
    "provoked resets": lambda n: frame(HEADERS, 2 * n + 1, DENIED_HEAD + b"\0\1X\1y", 5),
    "headers": lambda n: frame(CONTINUATION if n else HEADERS, 1, b"\0\1x\1y" if n else DENIED_HEAD),
    "pings": lambda n: frame(PING, 0, b"12345678"),
    "settings": lambda n: frame(SETTINGS),
    "priorities": lambda n: frame(PRIORITY, 2 * n + 1, b"\0\0\0\0\1"),
    "window updates": lambda n: frame(WINDOW_UPDATE, 0, b"\0\0\0\1"),
    "unknown frames": lambda n: frame(200, 0, b"junk"),
}


def flood(wire, kind):
    """Sends without reading, and then expects the end of the connection."""
    try:
        for start in range(0, 20000, 500):
            wire.send(b"".join(FLOODS[kind](n) for n in range(start, start + 500)))
        wire.rest()
    except ConnectionError:
        pass


@pytest.mark.parametrize("kind", FLOODS)
def test_a_client_that_floods_loses_its_own_connection_and_nothing_more(world, kind):
    h1 = world.origin("h1.test")
    sandbox = world.sandbox("allow: [h1.test/ok]")
    bystander = sandbox.http2("h1.test")
    flood(sandbox.http2("h1.test", tls=False).wire, kind)
    assert eventually(lambda: sandbox.log.crossings("tunnel"))[0]["reason"] in ("limit_exceeded", "malformed_request")
    assert bystander.ask("https://h1.test/ok").body == b"ok" and h1.targets == ["/ok"]


@pytest.mark.parametrize("kind", ["pings", "settings", "unknown frames"])
def test_an_origin_that_floods_loses_its_own_connection_and_nothing_more(world, kind):
    world.origin("h1.test")
    world.http2_origin("h2.test", lambda peer, number: flood(peer.wire, kind))
    sandbox = world.sandbox(ALLOW)
    assert [sandbox.ask(host).status for host in ("h2.test", "h1.test")] == [502, 200]


def test_a_client_that_never_reads_loses_its_connection(world, clock):
    big = world.origin("h1.test", handler=lambda request: request.reply(b"x" * (64 * MIB)))
    sandbox = world.sandbox(ALLOW)
    peer = sandbox.http2("h1.test")
    peer.h2.update_settings({4: 1 << 29})
    peer.start("https://h1.test/")
    eventually(lambda: big.requests)

    def is_closed():
        clock.advance(sandbox, 901)
        return "ESTAB" not in sandbox.shell("ss -Htn 'sport > 1024 and dport > 1024'")

    eventually(is_closed)
    assert sandbox.log.outcomes(1)[0]["received"] < 32 * MIB
