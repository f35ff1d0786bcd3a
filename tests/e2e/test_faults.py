"""Things go wrong under load. Each time, every request that the origin saw has its record, nothing that was cut off
looks complete, and service returns when the fault ends."""

import collections
import contextlib
import itertools
import json
import os
import resource
import signal
import ssl
import subprocess
import threading
import time
from pathlib import Path

import pytest

from world import isolation
from world.daemon import Daemon
from world.run import eventually
from world.wire import CUT_OFF

POLICY = "allow: [api.test]\nlimits: {idle: 2s}"
MOST_REQUESTS = 50_000
CLIENTS = 6


def body_for(target):
    return target.encode() * 300


def answer(request):
    """In two parts, so that a fault can come between them. A third of the connections are not kept."""
    number, body = int(request.target[1:]), body_for(request.target)
    close = "Connection: close\r\n" * (number % 3 == 0)
    request.wire.send(f"HTTP/1.1 200 OK\r\n{close}Transfer-Encoding: chunked\r\n\r\n")
    request.wire.send_chunk(body[:100])
    time.sleep(0.005)
    request.wire.send_chunk(body[100:])
    request.wire.send_chunk(b"")


class Scene:
    """A daemon's session with clients that go on asking, half of them on a new connection each time."""

    def __init__(self, world, log=None, flags=()):
        self.world, self.log, self.flags = world, log or world.logs / "job.jsonl", flags
        world.resolver.ttl = 0
        self.origin = world.origin("api.test", handler=answer)
        self.sandbox = world.agent(["unshare", "-n"])
        self.sandbox.env["OUTGATE_PROXY"] = "http://192.0.0.8:3128"
        self.seen, self.wrong, self.well = collections.Counter(), [], set()
        self._numbers, self._lock, self._stop = itertools.count(), threading.Lock(), threading.Event()
        self._context = ssl.create_default_context(cafile=world.authority.certificate)
        self._clients = [threading.Thread(target=self._client, args=[n], daemon=True) for n in range(CLIENTS)]
        self.start_daemon()
        for client in self._clients:
            client.start()
        world.at_end(self._stop.set)
        self.until_served()

    def start_daemon(self):
        authority = self.world.authority
        self.daemon = Daemon(
            self.world, "--ca-cert", authority.certificate, "--ca-key", authority.key_file, *self.flags
        )
        self.daemon.create("job", POLICY, audit=str(self.log))
        self.daemon.must("POST", "job/attach", {"pid": self.sandbox.process.pid})

    def stop(self):
        return self.daemon.stop()

    def _connect(self, stack):
        with self._lock:
            wire = stack.enter_context(self.sandbox.proxy())
        wire.send("CONNECT api.test:443 HTTP/1.1\r\n\r\n")
        if wire.read_head().status != 200:
            raise ConnectionRefusedError
        return wire.start_tls(self._context, "api.test")

    def _client(self, client):
        while not self._stop.wait(0.005):
            try:
                with contextlib.ExitStack() as stack:
                    wire = self._connect(stack)
                    while self._ask(client, wire) and client % 2 and not self._stop.wait(0.002):
                        pass
            except (*CUT_OFF, ssl.SSLCertVerificationError):  # The last, when the clock is wrong.
                self.seen["transport error"] += 1

    def _ask(self, client, wire):
        """HTTP/1.0 has no framing, so there only a reset can show a cut-off."""
        if (number := next(self._numbers)) > MOST_REQUESTS:
            return self._stop.set()
        wire.send(f"GET /{number} HTTP/1.{int(client != 0)}\r\nHost: api.test\r\n\r\n")
        if client == 0:
            wire.socket.suppress_ragged_eofs = False
        reply = wire.read_reply()
        if not reply.reason and reply.body != body_for(f"/{number}"):
            self.wrong.append((number, reply))
        self.seen[reply.reason] += 1
        if not reply.reason:
            self.well.add(client)
        return True

    def until(self, *signs):
        before = sum(self.seen[sign] for sign in signs)
        eventually(lambda: sum(self.seen[sign] for sign in signs) >= before + 3, 60)

    def until_served(self):
        for _ in range(2):  # The first reply may have been under way.
            self.well.clear()
            eventually(lambda: len(self.well) == CLIENTS, 60)

    def finish(self, read_log=None):
        self.until_served()
        self._stop.set()
        for client in self._clients:
            client.join(60)
        assert self.stop() == 0
        records = []
        for line in (read_log or self.log.read_bytes)().splitlines():
            with contextlib.suppress(ValueError):  # A kill may tear one.
                records.append(json.loads(line))
        allowed = {record.get("path") for record in records if record.get("verdict") == "allow"}
        assert self.wrong == [] and set(self.origin.targets) <= allowed
        return records


class AttachedScene(Scene):
    """Served by `attach`, for the false clock: a daemon's worker cannot open the file that holds it."""

    def start_daemon(self):
        world = self.world
        words = [
            "attach",
            "--pid",
            str(self.sandbox.process.pid),
            "--policy",
            world.write("p.yaml", POLICY),
            "--audit",
            self.log,
        ]
        words += ["--ca-cert", world.authority.certificate, "--ca-key", world.authority.key_file, *world.reach]
        self.process = world.spawn([*world.launcher, world.outgate_path, *words], stdout=subprocess.PIPE)
        assert self.process.stdout.readline() == b"ready\n"

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)


def test_outgate_is_killed(world):
    scene = Scene(world)
    for _ in range(3):
        scene.daemon.stop(signal.SIGKILL)
        scene.until("transport error")
        scene.start_daemon()
        scene.until_served()
    assert sum(record.get("event") == "start" for record in scene.finish()) == 4


def test_the_disk_fills(world):
    disk = Path("/run/disk")
    disk.mkdir()
    isolation.system("mount", "-n", "-t", "tmpfs", "-o", "size=48m", "disk", str(disk))
    scene = Scene(world, disk / "log")
    with pytest.raises(OSError, match="No space left"):
        (disk / "ballast").write_bytes(bytes(49 << 20))
    scene.until("audit_unavailable")
    (disk / "ballast").unlink()
    assert any(record.get("lost") for record in scene.finish())
    assert "could not be written" in world.outgate("audit", "verify", scene.log).stdout


def test_the_log_blocks(world):
    os.mkfifo(pipe := world.logs / "pipe")
    flowing, parts = threading.Event(), []

    def read():
        with pipe.open("rb", buffering=0) as file:
            while flowing.wait(120) and (part := file.read(1 << 16)):
                parts.append(part)

    flowing.set()
    holder = os.open(pipe, os.O_RDWR)
    (reader := threading.Thread(target=read, daemon=True)).start()
    scene = Scene(world, pipe)
    flowing.clear()
    scene.until("audit_unavailable")
    flowing.set()
    scene.finish(lambda: os.close(holder) or reader.join(60) or b"".join(parts))


def test_a_record_that_a_stalled_pipe_takes_late_gets_its_outcome(world):
    api, daemon = world.origin("api.test"), Daemon(world)
    os.mkfifo(pipe := world.logs / "job.jsonl")
    reader, writer = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
    sandbox = daemon.sandbox("job", "allow: [api.test]")
    wire = sandbox.tls("api.test")
    with contextlib.suppress(BlockingIOError):
        while os.write(writer, b"\n"):
            pass
    assert [wire.ask("api.test", path).reason for path in ("/late", "/lost")] == ["audit_unavailable"] * 2
    os.read(reader, 1 << 20)
    assert wire.ask("api.test", "/next").status == 200 and api.targets == ["/next"]
    records = [json.loads(line) for line in os.read(reader, 1 << 20).splitlines()]
    assert [record["path"] for record in records if "path" in record] == ["/late", "/next"]
    late = [record for record in records if record.get("id") == records[0]["id"]]
    assert [(record["type"], record.get("reason")) for record in late] == [
        ("crossing", None),
        ("outcome", "audit_unavailable"),
    ]


def test_no_descriptor_is_left(world):
    scene = Scene(world, flags=["--user", "root"])  # So that the test may change its limits.
    pid = scene.daemon.worker("job")
    limit = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limit[1]))
    scene.until("dns_failed", "upstream_unreachable")
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limit)
    scene.finish()


def sending(text, then):
    def handler(request):
        request.wire.send(text.replace("BODY", body_for(request.target).decode()))
        then(request)

    return handler


def trickle(request):
    body = body_for(request.target)
    for byte in f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body[:50]:
        request.wire.send(bytes([byte]))
        time.sleep(0.002)
    request.wire.send(body[50:])


def say_too_much(request):
    body = body_for(request.target)
    head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n"
    request.wire.send(head % len(body) + body + head % 5 + b"wrong")


CHUNKED = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
ORIGINS = {
    "resets at once": (lambda request: request.wire.reset(), "upstream_reset"),
    "resets in a body": (sending(CHUNKED + "1\r\na\r\n", lambda request: request.wire.reset()), "transport error"),
    "stalls": (lambda request: request.wire.rest(), "idle_timeout"),
    "stalls in a body": (sending(CHUNKED + "1\r\na\r\n", lambda request: request.wire.rest()), "transport error"),
    "trickles": (trickle, None),
    "sends less than its length": (
        sending("HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\nBODY", lambda request: request.wire.socket.close()),
        "transport error",
    ),
    "sends more than its length": (say_too_much, None),
    "sends more than its chunk": (sending(CHUNKED + "1\r\nBODY\r\n0\r\n\r\n", lambda request: None), "transport error"),
}


@pytest.mark.parametrize("fault", ORIGINS)
def test_the_origin_misbehaves(world, fault):
    scene = Scene(world)
    scene.origin.handler, sign = ORIGINS[fault]
    count = len(scene.origin.requests)
    eventually(lambda: len(scene.origin.requests) > count + CLIENTS)
    scene.until(sign)
    scene.origin.handler = answer
    scene.finish()
    assert world.outgate("audit", "verify", scene.log).status == 0


def test_the_resolver_dies(world):
    scene = Scene(world)
    world.resolver.silent.add("api.test")
    scene.until("dns_timeout")
    world.resolver.silent.clear()
    scene.finish()


@pytest.mark.parametrize("days", [400, -400])
def test_the_clock_jumps(world, clock, days):
    """No certificate holds at the false time. The steady clock, which times every wait, does not move."""
    clock.moves_wall_alone = True
    scene = AttachedScene(world)
    clock.set(days * 86400)
    scene.until("upstream_certificate", "transport error")
    clock.set(0)
    records = scene.finish()
    assert len({record["time"][:4] for record in records}) > 1
    assert all(record["ms"] < 600_000 for record in records if "ms" in record)


def test_the_policy_changes_in_mid_stream(world):
    scene = Scene(world)
    for _ in range(5):
        scene.daemon.must("PUT", "job/policy", "allow: [api.test/other]")
        scene.until("request_not_allowed")
        scene.daemon.must("PUT", "job/policy", POLICY)
        scene.until_served()
    assert any(record.get("result") == "refused" for record in scene.finish())
