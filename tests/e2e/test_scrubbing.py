"""Promise 6: a secret that an origin echoes comes back as its placeholder."""

import base64
import gzip
import queue
import random
import zlib

import pytest

from world.wire import CUT_OFF

REAL = "sk-made/up+secret-0123456789abcdef"
SECRET = REAL.encode()


def start(world, placeholder=""):
    """With a placeholder of its own choosing, Outgate keeps the length."""
    world.env["KEY"] = REAL
    fixed = f", placeholder: {placeholder}" if placeholder else ""
    sandbox = world.sandbox(
        f"credentials: {{own: {{hosts: api.test, env: KEY{fixed}}}}}\nallow: [{{host: api.test, websocket: true}}]"
    )
    return sandbox, sandbox.env["KEY"].encode()


def test_each_spelling_that_outgate_sent_comes_back_as_the_client_wrote_it(world):
    def echo(request):
        said = f"{request.target} {request.header('Authorization')} {request.header('X-Api-Key')}"
        request.wire.send(
            f"HTTP/1.1 103 {said}\r\nLink: {said}\r\n\r\nHTTP/1.1 302 {said}\r\nLocation: {said}\r\n"
            f"Transfer-Encoding: chunked\r\n\r\n{len(said):x}\r\n{said}\r\n0\r\nX-Late: {said}\r\n\r\n"
        )

    world.origin("api.test", handler=echo)
    sandbox, _ = start(world, "stand-in")
    basic = "Basic " + base64.b64encode(b"me:stand-in").decode()
    with sandbox.tls("api.test") as wire:
        interim = wire.ask("api.test", "/?api_key=stand-in", fields=f"Authorization: {basic}\nX-Api-Key: stand-in")
        reply = wire.read_reply()
    assert {
        interim.start[2],
        interim.header("Link"),
        reply.start[2],
        reply.header("Location"),
        reply.body.decode(),
        reply.header("X-Late"),
    } == {f"/?api_key=stand-in {basic} stand-in"}


@pytest.mark.parametrize("placeholder", ["", "short", "long" * 30])
@pytest.mark.parametrize("client", ["--http1.0", "--http1.1", "--http2"])
@pytest.mark.parametrize("coding", ["identity", "gzip", "deflate"])
def test_the_framing_is_right_whatever_the_lengths(world, placeholder, client, coding):
    noise = random.Random(1)
    bodies = {
        "/small": b"a " + SECRET * 2 + b" sk-made",
        "/large": SECRET.join(noise.randbytes(n) for n in range(2000)),
    }
    encode = {
        "identity": bytes,
        "gzip": lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]),
        "deflate": zlib.compress,
    }
    api = world.origin(
        "api.test",
        handler=lambda request: request.reply(
            encode[coding](bodies[request.target]), fields=f"Content-Encoding: {coding}"
        ),
    )
    sandbox, shown = start(world, placeholder)
    for target, body in bodies.items():
        # A reply that carries no credential is scrubbed too: the origin may have stored the secret.
        assert sandbox.shell(f"curl -sS {client} --compressed -D head -o body https://api.test{target}") == ""
        assert (world.home / "body").read_bytes() == body.replace(SECRET, shown)
        if coding == "identity" and not placeholder:
            assert f"content-length: {len(body)}" in (world.home / "head").read_text().lower()
    assert api.requests[0].header("Accept-Encoding") == "deflate, gzip"


@pytest.mark.parametrize("compressed", [False, True])
def test_a_secret_that_is_split_at_any_byte_and_an_event_that_is_not_held_back(world, compressed):
    pieces = queue.Queue()

    def stream(request):
        request.start_stream("text/event-stream" + ("\r\nContent-Encoding: gzip" if compressed else ""))
        packer = zlib.compressobj(wbits=31)
        for piece in iter(lambda: pieces.get(timeout=30), None):
            request.wire.send_chunk(packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH) if compressed else piece)

    world.origin("api.test", handler=stream)
    sandbox, shown = start(world, "stand-in")
    with sandbox.tls("api.test") as wire:
        wire.send("GET / HTTP/1.1\r\nHost: api.test\r\n\r\n")
        parts = wire.body_parts(wire.read_head())
        # The header of gzip holds no text, and may come by itself.
        events = filter(None, map(zlib.decompressobj(31).decompress, parts)) if compressed else parts
        for cut in range(1, len(SECRET)):
            pieces.put(b"data: " + SECRET[:cut])
            assert next(events) == b"data: "
            pieces.put(SECRET[cut:] + b" sk-\n\n")
            assert next(events) == shown + b" sk-\n\n"
    pieces.put(None)


@pytest.mark.parametrize(
    "fields", ["Content-Encoding: br", "Content-Encoding: gzip\nContent-Encoding: gzip", "Grpc-Encoding: gzip"]
)
def test_a_reply_that_cannot_be_scrubbed_is_refused(world, fields):
    api = world.origin("api.test", handler=lambda request: request.reply(SECRET, fields=fields))
    sandbox, shown = start(world)
    reply = sandbox.ask("api.test", fields=f"X-Api-Key: {shown.decode()}\nAccept-Encoding: br, zstd;q=0.5, *")
    assert reply.reason == "encoding_not_supported" and SECRET not in reply.body and b"not contacted" not in reply.body
    assert api.requests[0].header("Accept-Encoding") == "identity" and sandbox.log.outcomes(1)[0]["result"] == "refused"


@pytest.mark.parametrize("body", [SECRET, gzip.compress(b"x" * 300000)[:-5]], ids=["not gzip", "cut short"])
def test_a_damaged_compressed_reply_never_looks_complete(world, body):
    world.origin("api.test", handler=lambda request: request.reply(body, fields="Content-Encoding: gzip"))
    sandbox, _ = start(world)
    with pytest.raises(CUT_OFF):
        sandbox.ask("api.test")


def test_a_small_compressed_reply_with_no_secret_keeps_its_bytes(world):
    packed = gzip.compress(b"plain " * 100, 9)
    world.origin("api.test", handler=lambda request: request.reply(packed, fields="Content-Encoding: gzip"))
    reply = start(world)[0].ask("api.test")
    assert (reply.body, reply.header("Content-Length")) == (packed, str(len(packed)))


def test_a_whole_grpc_message_is_not_held_back(world):
    def call(peer, number):
        peer.send_head(number, [(":status", "200"), ("content-type", "application/grpc")])
        peer.send_body(number, b"\0\0\0\0\3yes")

    world.http2_origin("api.test", call)
    peer = start(world)[0].http2("api.test")
    stream = peer.streams[peer.start("https://api.test/")]
    peer.wait(lambda: stream.body)
    assert stream.body == b"\0\0\0\0\3yes"


def test_a_spelling_from_an_earlier_request_is_still_hidden(world):
    api = world.origin(
        "api.test",
        handler=lambda request: request.reply(
            "\n".join(f"{seen.target} {seen.header('Authorization')}" for seen in api.requests).encode()
        ),
    )
    sandbox, shown = start(world)
    for user in (b"a", b"ab", b"abc"):
        pair = base64.b64encode(user + b":" + shown).decode()
        sandbox.ask("api.test", f"/?api_key={shown.decode()}", fields=f"Authorization: Basic {pair}")
    for line in sandbox.ask("api.test", "/log").body.splitlines()[:3]:
        assert b"secret" not in line and line.count(b"*") > 2 * len(SECRET)


def test_a_websocket_frame_keeps_its_length(world):
    def switch(request):
        request.wire.send(
            b"HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n\x81\x22" + SECRET + b"\x81\3yes"
        )

    api = world.origin("api.test", handler=switch)
    with start(world, "stand-in")[0].tls("api.test") as wire:
        wire.ask(
            "api.test", fields="Connection: upgrade\nUpgrade: websocket\nSec-WebSocket-Extensions: permessage-deflate"
        )
        assert wire.exactly(36) == b"\x81\x22" + b"stand-in".ljust(34, b"*")
        assert wire.exactly(5) == b"\x81\3yes"  # Its last letter could start the secret, but the frame is whole.
    assert api.requests[0].header("Sec-WebSocket-Extensions") is None


@pytest.mark.parametrize("ping", [False, True])
def test_a_secret_that_is_split_over_the_fragments_of_a_message(world, ping):
    def switch(request):
        request.accept_websocket()
        for cut in range(1, len(SECRET) - 1):
            request.wire.send_frame(b"a " + SECRET[:cut], 0x01)
            if ping:
                request.wire.send_frame(SECRET, 0x89)
                request.wire.read_frame()
            request.wire.send_frame(SECRET[cut : cut + 1], 0x00)
            request.wire.send_frame(SECRET[cut + 1 :] + b" sk-", 0x80)

    world.origin("api.test", handler=switch)
    sandbox, shown = start(world)
    with sandbox.tls("api.test") as wire:
        assert wire.ask("api.test", fields="Connection: upgrade\nUpgrade: websocket").status == 101
        messages, frames = [], []
        while len(messages) < len(SECRET) - 2:
            first, data = wire.read_frame()
            if first == 0x89:
                assert data == shown
                wire.send_frame(b"", 0x8A, b"mask")
                continue
            assert first & 0x0F == (0 if frames else 1)
            frames.append(data)
            if first & 0x80:
                messages, frames = [*messages, b"".join(frames)], []
    assert messages == [b"a " + shown + b" sk-"] * (len(SECRET) - 2)


def test_a_secret_in_the_header_of_a_gzip_file(world):
    packed = gzip.compress(b"plain")
    named = packed[:3] + b"\x08" + packed[4:10] + SECRET + b"\0" + packed[10:]
    world.origin("api.test", handler=lambda request: request.reply(named, fields="Content-Encoding: gzip"))
    body = start(world)[0].ask("api.test").body
    assert gzip.decompress(body) == b"plain" and SECRET not in body


def test_every_host_that_is_sent_a_secret_is_scrubbed_on_every_port(world):
    pair = base64.b64encode(b"outgate:made-up%20client")
    echo = b" ".join([SECRET, b"made-up client", pair])
    world.origin("api.test", "login.test", handler=lambda request: request.reply(echo))
    world.env |= {"KEY": REAL, "CLIENT": "made-up client"}
    sandbox = world.sandbox(
        """
        credentials: {own: {hosts: "api.test:8443", env: KEY}}
        verifiers:
          corp: {introspection: {url: "https://login.test/", client_id: outgate, client_secret: {env: CLIENT}}}
        allow: [api.test, login.test]"""
    )
    for body in (sandbox.ask(host).body for host in ("api.test", "login.test")):
        assert b"made" not in body and pair[12:-4] not in body and len(body) == len(echo)
