"""Requests that two parsers could read differently. None reaches an origin, and each is recorded."""

import socket

import pytest

from world.run import eventually

ALLOW_API = "allow: [api.test]"
CHUNKS = "0\r\n\r\n"


def post(fields, body=CHUNKS, version="1.1"):
    return f"POST / HTTP/{version}\r\nHost: api.test\r\n{fields}\r\n\r\n{body}"


def chunked(body):
    return post("Transfer-Encoding: chunked", body)


HTTP1 = {
    "lengths": [
        post(f"Content-Length:{value}")
        for value in [
            " 5\r\nContent-Length: 0",
            " 5\r\nContent-Length: 5",
            " 5, 5",
            " +5",
            " -5",
            " 0x5",
            " 5 5",
            " 5.0",
        ]
        + ["", " \x0b5", " 18446744073709551621", " 5\r\nTransfer-Encoding: chunked"]
    ],
    "codings": [
        *(
            post(f"Transfer-Encoding:{value}")
            for value in [" chunked\r\nContent-Length: 5", " chunked\r\nTransfer-Encoding: chunked", " gzip, chunked"]
            + [
                " chunked, identity",
                " identity",
                " xchunked",
                ' "chunked"',
                " chunked;a=b",
                ",chunked",
                " \x0bchunked",
                "",
            ]
        ),
        post("Transfer-Encoding: chunked", version="1.0"),
    ],
    "chunks": [
        chunked(body + CHUNKS)
        for body in [
            "2\r\nabXX",
            "1\na\r\n",
            "1\r\na\n",
            "1\rXa\r\n",
            "0x1\r\na\r\n",
            "-1\r\n",
            "+1\r\na\r\n",
            " 1\r\na\r\n",
        ]
        + ["10000000000000001\r\na\r\n", "1;a\nb\r\na\r\n", "\r\n", "0\r\n: x\r\n"]
    ],
    "folded lines and names": [
        post(fields)
        for fields in ["X: a\r\n b", "X: a\r\n\tb", "Transfer-Encoding:\r\n chunked", " Transfer-Encoding: chunked"]
        + ["Transfer-Encoding : chunked", "Transfer-Encoding\t: chunked", "X Y: a", ": a", "X", "X\0: a", "X\xff: a"]
    ],
    "bare line ends": [
        "GET / HTTP/1.1\nHost: api.test\n\n",
        "GET / HTTP/1.1\r\nHost: api.test\r\n\n",
        "GET / HTTP/1.1\r\nHost: api.test\r\n\rX",
        "GET / HTTP/1.1\rHost: api.test\r\n\r\n",
        *(post(f"X:{end}Content-Length: 5") for end in [" a\n", " a\r", "\r", " a\0", " a\r\r\n"]),
    ],
    "first lines and hosts": [
        *(
            f"{line}\r\nHost: api.test\r\n\r\n"
            for line in [
                "GET /",
                "GET / HTTP/2.0",
                "GET / HTTP/0.9",
                "GET / RTSP/1.0",
                "GET  / HTTP/1.1",
                "GET\t/ HTTP/1.1",
            ]
            + ["GET /a b HTTP/1.1", "GET /#x HTTP/1.1", "GET /\xff HTTP/1.1", "GET x HTTP/1.1", "get / HTTP/1.1"]
            + ["GET http://user:made-up@api.test/ HTTP/1.1", "GET / HTTP/1.1\r\nHost: no.test"]
        ),
        "GET / HTTP/1.1\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: api.test, no.test\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: api.test\r\nX: never finished",
        "\x00\x01\x02\x1b[2J",
    ],
}

HTTP2 = [
    *(
        ("GET", "/", [field])
        for field in [("x", "a\r\nx-api-key: smuggled"), ("x", "a\nb"), ("x", "a\rb"), ("x", "a\0b"), ("x: y", "a")]
        + [("x y", "a"), ("x\r\ny", "a"), ("Upper", "a"), (":path", "/again"), (":other", "a"), ("connection", "x")]
        + [("upgrade", "websocket"), ("te", "chunked"), ("keep-alive", "1")]
    ),
    ("GET", "/a HTTP/1.1", []),
    ("GET", "/a\r\nx: y", []),
    ("GET", "/a#b", []),
    ("GET /x", "/", []),
    ("POST", "/", [("transfer-encoding", "chunked")]),
    ("POST", "/", [("content-length", "5")]),
    ("POST", "/", [("content-length", "0"), ("content-length", "5")]),
    ("POST", "/", [("content-length", "+0")]),
]


@pytest.mark.parametrize("kind", HTTP1)
def test_http1(world, kind):
    api = world.origin("api.test")
    sandbox = world.sandbox(ALLOW_API)
    with sandbox.connect("api.test") as bystander:
        for count, text in enumerate(HTTP1[kind], 1):
            with sandbox.connect("api.test") as wire:
                wire.send(text)
                wire.socket.shutdown(socket.SHUT_WR)
                reply = wire.read_reply()
                assert (reply.status, reply.reason, wire.rest()) == (400, "malformed_request", b""), text
            assert sandbox.log.reasons == ["malformed_request"] * count and api.connections == [], text
        assert bystander.ask("api.test").status == 200
    assert "made-up" not in sandbox.log.path.read_text()


def test_http2_fields_that_would_change_meaning_in_http1(world):
    api = world.origin("api.test")
    sandbox = world.sandbox(ALLOW_API)
    peer = sandbox.http2("api.test")
    for count, (method, path, fields) in enumerate(HTTP2, 1):
        stream = peer.ask(f"https://api.test{path}", method, fields)
        assert stream.reset or stream[":status"] == "400", (method, path, fields)
        eventually(lambda: len(sandbox.log.reasons) >= count)
        assert sandbox.log.reasons == ["malformed_request"] * count and api.connections == [], (method, path, fields)
    assert peer.ask("https://api.test/").body == b"ok"
