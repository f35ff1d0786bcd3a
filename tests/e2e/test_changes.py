"""A change to a session holds for whatever is half-way out when the call answers."""

import fcntl
import os
import socket
import threading

import pytest

from world.daemon import Daemon
from world.dns import make_query
from world.run import eventually
from world.wire import CUT_OFF

KEYED = "credentials: {api: {hosts: api.test, env: KEY}}\n"
FIRST = {"api": "made-up-first-secret"}


@pytest.fixture
def daemon(world):
    return Daemon(world, "--threads", "1")


class Pause:
    def __init__(self):
        self.reached, self.over = threading.Event(), threading.Event()

    def here(self):
        self.reached.set()
        self.over.wait(20)

    def during(self, change):
        assert self.reached.wait(20)
        change()
        self.over.set()


def key_of(sandbox):
    return f"Authorization: Bearer {sandbox.env['KEY']}"


def start_request(sandbox, fields="X: y"):
    wire = sandbox.tls("api.test")
    wire.send(f"GET /slow HTTP/1.1\r\nHost: api.test\r\n{fields}\r\n\r\n")
    return wire


def paused_handshake(world):
    """Gives the server, the pause, and what it then receives."""
    server, context, pause, received = world.server("api.test"), world.server_context("api.test"), Pause(), []

    def serve(wire):
        pause.here()
        try:
            received.append(context.wrap_socket(wire.socket, server_side=True).recv(4000))
        except CUT_OFF:
            received.append(b"")

    server.listen(443, serve)
    return server, pause, received


def test_a_host_that_once_had_the_secret_is_still_scrubbed(world, daemon):
    world.origin("api.test", handler=lambda request: request.reply(FIRST["api"].encode()))
    sandbox = daemon.sandbox("s", KEYED + "allow: [api.test]", secrets=FIRST)
    daemon.must("PUT", "s/policy", "allow: [api.test]")
    assert sandbox.ask("api.test").body == sandbox.env["KEY"].encode()


def test_a_retry_does_not_carry_a_replaced_secret(world, daemon):
    pause = Pause()

    def answer(request):
        if request.target != "/slow":
            return request.reply()
        pause.here()
        request.wire.socket.shutdown(socket.SHUT_RDWR)

    api = world.origin("api.test", handler=answer)
    sandbox = daemon.sandbox("s", KEYED + "allow: [api.test]", secrets=FIRST)
    assert sandbox.ask("api.test").status == 200
    wire = start_request(sandbox, key_of(sandbox))
    pause.during(lambda: daemon.must("PUT", "s/secrets/api", "made-up-second-secret"))
    assert wire.read_reply().reason == "credential_revoked" and len(api.requests) == 2


def test_an_address_that_is_denied_during_the_handshake_gets_nothing(world, daemon):
    server, pause, received = paused_handshake(world)
    wire = start_request(daemon.sandbox("s", "allow: [api.test]"))
    pause.during(lambda: daemon.must("PUT", "s/policy", f"allow: [api.test]\ndeny: [{server.address}/32]"))
    assert wire.read_reply().reason == "address_not_allowed" and eventually(lambda: received) == [b""]


def test_a_revoked_secret_does_not_leave_in_a_lookup(world, daemon):
    _, pause, received = paused_handshake(world)
    policy = KEYED + "verifiers: {hub: {whoami: {url: 'https://api.test/user', account: /login}}}\n"
    sandbox = daemon.sandbox("s", policy + "allow: [{host: api.test, as: ['hub:bot']}]", secrets=FIRST)
    wire = start_request(sandbox, key_of(sandbox))
    pause.during(lambda: daemon.must("DELETE", "s/secrets/api"))
    assert wire.read_reply().status >= 400 and set(eventually(lambda: received)) == {b""}


def test_a_tunnel_that_is_revoked_during_its_lookup_is_not_dialled(world, daemon, monkeypatch):
    pause, accepted, answer = Pause(), [], world.resolver._answer
    world.server("db.test").listen(9000, accepted.append)
    monkeypatch.setattr(world.resolver, "_answer", lambda query: pause.here() or answer(query))
    sandbox = daemon.sandbox("s", "allow: [{host: 'db.test:9000', tunnel: tcp}]")
    with sandbox.connect("db.test", 9000):
        pause.during(lambda: daemon.must("PUT", "s/policy", "allow: []"))
        outcome = eventually(lambda: sandbox.log.select(type="outcome"))[0]
    assert outcome["result"] == "refused" and "address" not in outcome and accepted == []


def test_a_stalled_log_stops_only_its_own_session(world, daemon):
    world.origin("api.test")
    os.mkfifo(world.root / "pipe")
    reader = os.open(world.root / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    world.at_end(lambda: os.close(reader))
    fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
    stalled = daemon.sandbox("a", "allow: [api.test]", audit=str(world.root / "pipe"))
    other = daemon.sandbox("b", "allow: [api.test]")
    with stalled.tls("api.test") as wire, stalled.open(kind=socket.SOCK_DGRAM) as udp:
        for n in range(60):
            udp.sendto(make_query(f"n{n}.test"), ("127.0.0.1", 53))
        assert eventually(lambda: wire.ask("api.test").reason == "audit_unavailable")
    assert other.ask("api.test").status == 200


@pytest.mark.parametrize("length", [False, True])
def test_a_reply_that_began_before_a_rotation_hides_the_new_secret(world, daemon, length):
    pause, new = Pause(), b"made-up-second-and-longer-secret"

    def stream(request):
        request.wire.send("HTTP/1.1 200 OK\r\n" + (f"Content-Length: {len(new) + 2}\r\n" if length else "") + "\r\n[")
        pause.here()
        request.wire.send(new + b"]")
        request.wire.socket.unwrap()

    world.origin("api.test", handler=stream)
    sandbox = daemon.sandbox("s", KEYED + "allow: [api.test]", secrets={"api": "made-up-first-secret-of-30-long"})
    wire = start_request(sandbox, key_of(sandbox))
    parts = wire.body_parts(wire.read_head())
    assert next(parts) == b"["
    pause.during(lambda: daemon.must("PUT", "s/secrets/api", new))
    assert b"".join(parts).rstrip(b"*]") == sandbox.env["KEY"].encode()


def test_a_reply_that_is_not_scrubbed_ends_when_its_host_gets_a_credential(world, daemon):
    pause = Pause()
    world.origin("api.test", handler=lambda request: pause.here() or request.reply(FIRST["api"].encode()))
    wire = start_request(daemon.sandbox("s", "allow: [api.test]"))
    pause.during(lambda: daemon.must("PUT", "s/policy", {"policy": KEYED + "allow: [api.test]", "secrets": FIRST}))
    assert wire.read_reply().reason == "request_not_allowed"


def test_what_a_reply_issued_outlives_any_number_of_policies(world, daemon):
    api = world.origin("api.test", handler=lambda request: request.reply(fields="Set-Cookie: id=1"))
    sandbox = daemon.sandbox("s", KEYED + "allow: [api.test]", secrets=FIRST)
    sandbox.ask("api.test", fields=key_of(sandbox))
    for policy in ("allow: [other.test]", "allow: [api.test]", KEYED + "allow: [api.test]"):
        daemon.must("PUT", "s/policy", policy if KEYED not in policy else {"policy": policy, "secrets": FIRST})
        if policy.endswith("[api.test]"):
            sandbox.ask("api.test", fields="Cookie: id=1")
    assert [request.header("Cookie") for request in api.requests] == [None, None, "id=1"]
