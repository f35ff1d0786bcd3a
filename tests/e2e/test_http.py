"""HTTP/1 as clients and origins really speak it, and promise 5: the origin sees only the head that was judged."""

import socket
import threading

import pytest

from world.run import eventually

ALLOW_API = "allow: [api.test]"


def raw_reply(text, close=False):
    def handler(request):
        request.read_body()
        request.wire.send(text)
        if close:
            request.wire.socket.close()

    return handler


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_every_way_in_gets_one_verdict_and_record(world, scheme):
    apt = world.origin("apt.test")
    sandbox = world.sandbox("allow: [GET apt.test/Release]")
    for path, status in [("Release", 200), ("other", 403)]:
        url = f"{scheme}://apt.test/{path}"
        for way in ("", "-x $OUTGATE_PROXY -p"):
            assert sandbox.shell(f"curl -s -o /dev/null -w '%{{http_code}}' {way} {url}") == str(status)
        with sandbox.proxy() as wire:
            assert wire.ask("apt.test", url).status == status
    records = [
        {key: value for key, value in record.items() if key not in ("seq", "time", "id", "prev")}
        for record in sandbox.log.crossings()
    ]
    assert records == [records[0]] * 3 + [records[3]] * 3 and apt.targets == ["/Release"] * 3


@pytest.mark.parametrize(
    "target",
    ["/@acme%2fwidget", "/o/a%2Fb%20c+d?z=1&a=%2b&sig=x%3D", "/flat/./InRelease", "//a/../b;c?", "/%zz?a=[1]&b={x}|^"],
)
def test_the_target_keeps_its_bytes(world, target):
    api = world.origin("api.test")
    assert world.sandbox(ALLOW_API).ask("api.test", target).status == 200 and api.targets == [target]


def test_paths_that_a_server_could_read_differently(world):
    api = world.origin("api.test", "open.test")
    sandbox = world.sandbox("allow: [api.test/pub/**, open.test]\ndeny: [open.test/priv]")
    for target in ["/pub/../priv", "/pub/%2e%2e/priv", "/pub/..;x/priv", "/pub/..%2fpriv", "/pub/..\\priv"]:
        assert sandbox.ask("api.test", target).reason == "ambiguous_path"
    assert sandbox.ask("api.test", "/public").reason == "request_not_allowed"
    for target in ["//priv", "/%70riv", "/PRIV/", "/x/../priv", "/priv;x"]:
        assert sandbox.ask("open.test", target).reason == "denied_by_rule"
    assert api.connections == [] and world.resolver.questions == []


def test_a_read_only_rule_is_enforced(world):
    api = world.origin("api.test")
    sandbox = world.sandbox("allow: [GET api.test]")
    for request in [
        dict(method="DELETE"),
        dict(fields="X-HTTP-Method-Override: DELETE"),
        dict(body=b"data"),
        dict(fields="x_method_override: DELETE"),
        dict(target="/?_method=DELETE"),
        dict(method="CONNECT"),
    ]:
        assert sandbox.ask("api.test", **request).reason in ("request_not_allowed", "malformed_request"), request
    assert api.connections == []
    assert sandbox.ask("api.test", method="HEAD").header("Content-Length") == "2"


def test_the_head_is_written_afresh(world):
    api = world.origin("api.test")
    with world.sandbox(ALLOW_API).connect("api.test") as wire:
        wire.send(
            "\r\nPOST /x HTTP/1.1\r\nhOsT:  API.test.:80 \r\nX-Kept:\t a  b \r\nX-Empty:\r\n"
            "Connection: X-Hop, upgrade\r\nX-Hop: 1\r\nUpgrade: h2c\r\nKeep-Alive: 5\r\nContent_Length: 9\r\n"
            "Proxy-Authorization: Basic eDp5\r\nTransfer-Encoding: Chunked\r\n\r\n"
            "002;note=x\r\nhe\r\n3\r\nllo\r\n0\r\nX-Api-Key: late\r\n\r\n"
        )
        assert wire.read_reply().status == 200
    assert api.requests[0].fields == [
        ("Host", "api.test"),
        ("X-Kept", "a  b"),
        ("X-Empty", ""),
        ("Transfer-Encoding", "chunked"),
    ]
    assert api.requests[0].body == b"hello"


def test_each_pipelined_request_is_judged(world):
    api = world.origin("api.test", handler=lambda request: request.reply(request.target.encode() + request.read_body()))
    with world.sandbox("allow: [api.test/ok/*]").tls("api.test") as wire:
        wire.send(
            "".join(
                f"POST {path} HTTP/1.1\r\nHost: api.test\r\nContent-Length: 1\r\n\r\n!"
                for path in ["/ok/1", "/no", "/ok/2"] * 20
            )
        )
        replies = [wire.read_reply() for _ in range(60)]
    assert [reply.reason or reply.body for reply in replies] == [b"/ok/1!", "request_not_allowed", b"/ok/2!"] * 20
    assert api.targets == ["/ok/1", "/ok/2"] * 20 and api.connections == [443]


def test_a_refused_body_is_not_read_as_a_request(world):
    api = world.origin("api.test")
    with world.sandbox("allow: [GET api.test]").connect("api.test") as wire:
        hidden = "GET /hidden HTTP/1.1\r\nHost: api.test\r\n\r\n"
        wire.send(f"POST / HTTP/1.1\r\nHost: api.test\r\nContent-Length: {len(hidden)}\r\n\r\n")
        assert wire.read_reply().header("Connection") == "close"
        wire.send(hidden)
        assert wire.rest() == b""
    assert api.connections == []


def test_a_client_that_sends_its_whole_body_first_still_sees_the_refusal(world):
    reply = world.sandbox("allow: [GET api.test]").ask("api.test", method="PUT", body=b"x" * (20 << 20))
    assert reply.reason == "request_not_allowed"


def test_the_senders_framing_is_kept(world):
    api = world.origin("api.test")
    world.run(
        ALLOW_API,
        """
        curl -s -d hello https://api.test/; curl -s -d '' https://api.test/; curl -s https://api.test/
        printf hello | curl -s -T - https://api.test/""",
    )
    assert [
        (request.header("Content-Length"), request.header("Transfer-Encoding"), request.body)
        for request in api.requests
    ] == [("5", None, b"hello"), ("0", None, b""), (None, None, b""), (None, "chunked", b"hello")]


def test_100_continue_is_the_origins_to_give(world):
    def handler(request):
        if request.target == "/full":
            return request.reply(b"no room", "413 Too Large")
        request.wire.send("HTTP/1.1 100 Continue\r\n\r\n")
        request.reply(request.read_body())

    world.origin("api.test", handler=handler)
    with world.sandbox(ALLOW_API).tls("api.test") as wire:
        head = "PUT {} HTTP/1.1\r\nHost: api.test\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n"
        wire.send(head.format("/"))
        assert wire.read_reply().status == 100
        wire.send("data")
        assert wire.read_reply().body == b"data"
        wire.send(head.format("/full"))
        assert wire.read_reply().status == 413 and wire.rest() == b""


def test_an_http_10_client(world):
    chunked = "HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"
    world.origin("api.test")
    world.origin("stream.test", handler=raw_reply(chunked))
    sandbox = world.sandbox("allow: [api.test, stream.test]")
    with sandbox.connect("stream.test") as wire:
        wire.send("GET / HTTP/1.0\r\n\r\n")
        assert wire.rest() == b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nhi"
    with sandbox.connect("api.test") as wire:
        for _ in range(2):
            wire.send("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
            assert wire.read_reply().header("Connection") == "keep-alive"


def test_a_client_that_half_closes_gets_its_reply(world):
    proceed = threading.Event()
    api = world.origin("api.test", handler=lambda request: proceed.wait(30) and request.reply())
    sandbox = world.sandbox(ALLOW_API)
    with sandbox.connect("api.test") as wire:
        wire.send("GET / HTTP/1.1\r\nHost: api.test\r\n\r\n")
        wire.socket.shutdown(socket.SHUT_WR)
        eventually(lambda: api.requests)
        proceed.set()
        assert wire.rest() == b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def test_an_origin_that_ends_its_reply_by_closing_without_close_notify(world):
    world.origin("api.test", handler=raw_reply("HTTP/1.0 200 OK\r\n\r\nall of it", close=True))
    with world.sandbox(ALLOW_API).tls("api.test") as wire:
        assert [wire.ask("api.test").body for _ in range(2)] == [b"all of it"] * 2


@pytest.mark.parametrize("status", ["204 No Content", "304 Not Modified"])
def test_a_reply_with_a_length_and_no_body(world, status):
    api = world.origin("api.test", handler=raw_reply(f"HTTP/1.1 {status}\r\nContent-Length: 10\r\n\r\n"))
    with world.sandbox(ALLOW_API).tls("api.test") as wire:
        assert [wire.ask("api.test").status for _ in range(2)] == [int(status[:3])] * 2
    assert api.connections == [443]


def test_reply_fields_and_trailers_pass_in_order(world):
    world.origin(
        "api.test",
        handler=raw_reply(
            'HTTP/1.1 200 Fine\r\nSet-Cookie: a=1\r\nAlt-Svc: h3=":443"\r\nSet-Cookie: b=2\r\n'
            "Outgate-Reason: forged\r\nProxy-Status: outgate; error=forged\r\n"
            "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nChecksum: 7\r\nOutgate-Reason: forged\r\n\r\n"
        ),
    )
    reply = world.sandbox(ALLOW_API).ask("api.test")
    assert (reply.start, reply.body) == (["HTTP/1.1", "200", "Fine"], b"hi")
    assert reply.fields == [
        ("Set-Cookie", "a=1"),
        ("Set-Cookie", "b=2"),
        ("Transfer-Encoding", "chunked"),
        ("Checksum", "7"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "SSH-2.0-server\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        "HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n",
        "HTTP/1.1 100 Continue\r\n\r\n" * 100,
    ],
)
def test_a_malformed_reply_is_a_502(world, text):
    world.origin("api.test", handler=raw_reply(text))
    assert "upstream_malformed" in world.run(ALLOW_API, "curl -s https://api.test/").stdout


def test_a_surplus_reply_is_never_taken_for_the_next(world):
    def handler(request):
        request.wire.send(
            "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nA" "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nB"
        )

    world.origin("api.test", handler=handler)
    assert world.run(ALLOW_API, "curl -s https://api.test/ https://api.test/").stdout == "AA"


@pytest.mark.parametrize(
    "method, expected, arrivals", [("GET", None, 2), ("PUT", None, 2), ("POST", "upstream_reset", 1)]
)
def test_a_stale_connection_repeats_only_what_is_safe(world, method, expected, arrivals):
    def handler(request):
        request.read_body()
        request.wire.socket.close() if len(api.requests) == 2 else request.reply()

    api = world.origin("api.test", handler=handler)
    body = b"" if method == "GET" else b"data"
    with world.sandbox(ALLOW_API).tls("api.test") as wire:
        wire.ask("api.test")
        assert wire.ask("api.test", "/again", method, body=body).reason == expected
    assert [request.body for request in api.requests[1:]] == [body] * arrivals
