"""Bodies move as they come, in bounded memory. Promise 8: a cut-off never looks complete."""

import hashlib
import queue
import random
import time

import pytest

from world.run import eventually
from world.wire import CUT_OFF

ALLOW = "allow: [llm.test, git.test]"
MIB = 1 << 20


def blocks(count):
    block = random.Random(1).randbytes(MIB)
    return (b"%08d" % n + block[8:] for n in range(count))


def slow_digest(parts):
    """Stalls now and then, so that the sender runs far ahead unless it is held back."""
    digest, size = hashlib.sha256(), 0
    for part in parts:
        if size // (100 * MIB) != (size + len(part)) // (100 * MIB) or size == 0:
            time.sleep(0.5)
        digest.update(part)
        size += len(part)
    return digest.hexdigest()


class Script:
    """An origin that sends what the test tells it to, when it tells it."""

    def __init__(self, world):
        self.steps = queue.Queue()
        self.origin = world.origin("llm.test", handler=self.handle)

    def handle(self, request):
        while step := self.steps.get(timeout=60):
            step(request)

    def head(self, content_type="text/event-stream"):
        self.steps.put(lambda request: request.start_stream(content_type))

    def chunk(self, data):
        self.steps.put(lambda request: request.wire.send_chunk(data))

    def start(self, wire, version="1.1"):
        wire.send(f"GET / HTTP/{version}\r\nHost: llm.test\r\n\r\n")
        eventually(lambda: self.origin.requests)


@pytest.mark.parametrize("chunked", [False, True])
def test_300_mib_each_way_in_flat_memory(world, chunked):
    framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {300 * MIB}"

    def send_body(wire):
        for block in blocks(300):
            wire.send_chunk(block) if chunked else wire.send(block)
        if chunked:
            wire.send_chunk(b"")

    def handler(request):
        if request.target == "/big":
            request.wire.send(f"HTTP/1.1 200 OK\r\n{framing}\r\n\r\n")
            send_body(request.wire)
        else:
            request.reply(slow_digest(request.parts()).encode())

    world.origin("git.test", handler=handler)
    world.env["ASAN_OPTIONS"] = "quarantine_size_mb=1"
    expected = hashlib.sha256()
    for block in blocks(300):
        expected.update(block)
    sandbox = world.sandbox(ALLOW)
    with sandbox.tls("git.test") as wire:
        wire.ask("git.test")
        before = sandbox.memory()
        wire.send("GET /big HTTP/1.1\r\nHost: git.test\r\n\r\n")
        assert slow_digest(wire.body_parts(wire.read_head())) == expected.hexdigest()
        wire.send(f"PUT /up HTTP/1.1\r\nHost: git.test\r\n{framing}\r\n\r\n")
        send_body(wire)
        assert wire.read_reply().body.decode() == expected.hexdigest()
    assert sandbox.memory() - before < 8 * 1024
    _, download, upload = sandbox.log.outcomes(3)
    assert (download["received"], upload["body_sent"]) == (300 * MIB, 300 * MIB)
    assert upload["body_sha256"] == expected.hexdigest()


@pytest.mark.parametrize("content_type", ["text/event-stream", "application/x-ndjson", "application/json"])
def test_a_stream_arrives_event_by_event(world, content_type):
    script = Script(world)
    with world.sandbox(ALLOW).tls("llm.test") as wire:
        script.start(wire)
        script.head(content_type)
        events = wire.body_parts(wire.read_head())
        for n in range(5):
            script.chunk(b"data: %d\n\n" % n)
            assert next(events) == b"data: %d\n\n" % n


def test_a_reply_can_stream_while_the_request_does(world):
    def echo(request):
        request.start_stream()
        for part in request.parts():
            request.wire.send_chunk(part)
        request.wire.send_chunk(b"")

    world.origin("llm.test", handler=echo)
    with world.sandbox(ALLOW).tls("llm.test") as wire:
        wire.send("POST / HTTP/1.1\r\nHost: llm.test\r\nTransfer-Encoding: chunked\r\n\r\n")
        replies = wire.body_parts(wire.read_head())
        for word in (b"one", b"two"):
            wire.send_chunk(word)
            assert next(replies) == word
        wire.send_chunk(b"")
        assert list(replies) == []


def test_an_origin_that_accepts_early_gets_the_whole_upload(world):
    sizes = queue.Queue()

    def accept_first(request):
        request.reply(b"accepted", "202 Accepted")
        sizes.put(sum(map(len, request.parts())))

    world.origin("git.test", handler=accept_first)
    sandbox = world.sandbox(ALLOW)
    assert sandbox.ask("git.test", method="PUT", body=b"x" * (20 * MIB)).status == 202
    assert sizes.get(timeout=30) == sandbox.log.outcomes(1)[0]["body_sent"] == 20 * MIB


def test_no_time_limit_cuts_a_healthy_model_call(world, clock):
    script = Script(world)
    sandbox = world.sandbox(ALLOW)
    with sandbox.tls("llm.test") as wire:
        script.start(wire)
        clock.advance(sandbox, 300)
        script.head()
        events = wire.body_parts(wire.read_head())
        for _ in range(13):
            clock.advance(sandbox, 300)
            script.chunk(b"event")
            assert next(events) == b"event"
        script.chunk(b"")
        assert list(events) == []
    outcome = sandbox.log.outcomes(1)[0]
    assert outcome["result"] == "complete" and outcome["ms"] > 3600 * 1000


def test_every_wait_has_a_limit(world, clock):
    """Promise 9."""
    script = Script(world)
    sandbox = world.sandbox(ALLOW + "\nlimits: {idle: 10m}")
    silent, slow_head, slow_hello = (sandbox.connect("llm.test", port) for port in (80, 80, 443))
    waiting = sandbox.tls("llm.test")
    slow_head.send("GET / HT")
    slow_hello.send(b"\x16\x03")
    script.start(waiting)

    clock.advance(sandbox, 61)
    assert slow_head.read_reply().reason == "malformed_request" and slow_hello.rest() == b""
    clock.advance(sandbox, 540)
    reply = waiting.read_reply()
    assert (reply.status, reply.reason, silent.rest()) == (504, "idle_timeout", b"")
    clock.advance(sandbox, 601)
    assert waiting.rest() == b""


@pytest.mark.parametrize("version", ["1.0", "1.1"])
@pytest.mark.parametrize("death", ["origin closes", "origin resets", "bad chunk", "idle", "Outgate is killed"])
def test_a_stream_that_is_cut_off_ends_in_a_transport_error(world, clock, version, death):
    script = Script(world)
    sandbox = world.sandbox(ALLOW)
    with sandbox.connect("llm.test") as wire:
        script.start(wire, version)
        script.head()
        script.steps.put(lambda request: request.wire.send("10\r\nhalf"))
        parts = wire.body_parts(wire.read_head())
        assert next(parts) == b"half"
        {
            "origin closes": lambda: script.steps.put(lambda request: request.wire.socket.close()),
            "origin resets": lambda: script.steps.put(lambda request: request.wire.reset()),
            "bad chunk": lambda: script.steps.put(lambda request: request.wire.send("x" * 20)),
            "idle": lambda: clock.advance(sandbox, 901),
            "Outgate is killed": lambda: (sandbox.process.kill(), sandbox.process.wait()),
        }[death]()
        with pytest.raises((ConnectionResetError, EOFError)):
            list(parts)
    if death != "Outgate is killed":
        assert sandbox.log.outcomes(1)[0]["result"] == "failed"


@pytest.mark.parametrize("ending, result", [("", "cancelled"), ("not a chunk\r\n", "refused")])
def test_an_upload_that_is_cut_off_never_looks_complete(world, ending, result):
    seen = queue.Queue()

    def handler(request):
        try:
            for part in request.parts():
                seen.put(part)
            seen.put("complete")
        except CUT_OFF:
            seen.put("cut off")

    world.origin("git.test", handler=handler)
    sandbox = world.sandbox(ALLOW)
    with sandbox.tls("git.test") as wire:
        wire.send("POST / HTTP/1.1\r\nHost: git.test\r\nTransfer-Encoding: chunked\r\n\r\n4\r\ndata\r\n")
        assert seen.get(timeout=30) == b"data"
        if ending:
            wire.send(ending)
            assert wire.read_reply().reason == "malformed_request"
    assert seen.get(timeout=30) == "cut off"
    outcome = sandbox.log.outcomes(1)[0]
    assert (outcome["result"], outcome["body_sent"]) == (result, 4)
