"""Connections that are relayed without inspection, SOCKS5, and published ports."""

import hashlib
import os
import socket
import ssl
from functools import partial

import pytest

from world.run import eventually
from world.wire import Wire

TCP = "allow: [{host: 'db.test:5432', tunnel: tcp}]"
TLS = "allow: [{host: 'pinned.test:443', tunnel: tls}, other.test]"


def greet_then_digest(wire):
    wire.send("hello\r\n")
    wire.send(hashlib.sha256(wire.rest()).hexdigest())


@pytest.fixture
def db(world):
    server = world.server("db.test")
    for port in (5432, 5433):
        server.listen(port, greet_then_digest)
    return server


@pytest.mark.parametrize("way", ["connect", "tunnel", "socks"])
def test_the_server_speaks_first_and_answers_after_a_half_close(world, db, way):
    sandbox = world.sandbox(TCP)
    data = b"\x16 not TLS " * 1000000
    with getattr(sandbox, way)("db.test", 5432) as wire:
        assert wire.line() == "hello"
        wire.send(data)
        wire.socket.shutdown(socket.SHUT_WR)
        assert wire.rest().decode() == hashlib.sha256(data).hexdigest()
    run = sandbox.end()
    assert run.log.crossings("tunnel")[0].items() >= {"verdict": "allow", "host": "db.test", "port": 5432}.items()
    assert (
        run.log.outcomes()[0].items()
        >= {"result": "complete", "sent": len(data), "received": 71, "address": db.address}.items()
    )


@pytest.mark.parametrize("way", ["connect", "tunnel"])
def test_what_comes_in_stays_whole_and_apart_with_slow_readers_and_urgent_data(world, way):
    halves = {port: [os.urandom(4 << 20), os.urandom(4 << 20)] for port in (5432, 5433)}

    def serve(port, wire):
        wire.send(halves[port][0])
        wire.socket.send(b"!", socket.MSG_OOB)
        wire.send(halves[port][1])

    server = world.server("db.test")
    for port in halves:
        server.listen(port, partial(serve, port))
    sandbox = world.sandbox("allow: [{host: ['db.test:5432', 'db.test:5433'], tunnel: tcp}]")
    with getattr(sandbox, way)("db.test", 5432) as slow, getattr(sandbox, way)("db.test", 5433) as fast:
        start = slow.exactly(1000)
        got = {5433: fast.rest(), 5432: start + slow.rest()}
    assert [got[port] == b"".join(halves[port]) for port in halves] == [True, True]
    assert [one["received"] for one in sandbox.log.outcomes(2)] == [8 << 20] * 2


def test_check_and_run_say_what_a_tunnel_gives_up(world):
    for policy in (TCP, TLS):
        run = world.run(policy, "true")
        for said in (run.stderr, world.outgate("check", "policy.yaml").stderr):
            assert "policy.yaml:1: a tunnel is not inspected" in said and ("TLS server name" in said) == (policy == TLS)


def test_a_tunnel_opens_one_port_and_keeps_the_address_guard(world, db):
    world.reach = []
    sandbox = world.sandbox(TCP)
    with sandbox.connect("db.test", 5433) as wire:
        assert wire.rest() == b""
    assert world.resolver.questions == []
    with pytest.raises(ConnectionResetError), sandbox.connect("db.test", 5432) as wire:
        wire.rest()
    run = sandbox.end()
    assert run.log.reasons == ["host_not_allowed", "address_not_allowed"] and db.connections == []
    assert '{host: "db.test:5433", tunnel: tcp}' in run.stderr and "--allow '" not in run.stderr


def test_a_tunnel_by_address(world, db):
    world.reach = []
    sandbox = world.sandbox("allow: [{host: '192.0.2.0/28:5432', tunnel: tcp}]")
    with sandbox.dial(db.address, 5432) as wire:
        assert wire.line() == "hello"
    assert "a rule by address checks no name" in sandbox.stderr


def test_a_silent_client_under_an_http_rule_is_told_about_tunnels(world, db, clock):
    sandbox = world.sandbox("allow: ['db.test:5432']")
    with sandbox.connect("db.test", 5432) as wire:
        sandbox.lookup("localhost")
        clock.advance(sandbox, 11)
        assert wire.rest() == b""
    run = sandbox.end()
    assert run.refusal == "protocol_not_allowed" and "tunnel: tcp" in run.stderr and db.connections == []


@pytest.mark.parametrize("cause", ["reset", "idle"])
def test_a_tunnel_that_is_cut_off_is_reset(world, clock, cause):
    world.server("db.test").listen(5432, lambda wire: (wire.send("x"), wire.some(), wire.reset()))
    sandbox = world.sandbox(TCP)
    with sandbox.connect("db.test", 5432) as wire:
        assert wire.some() == b"x"
        wire.send("y") if cause == "reset" else clock.advance(sandbox, 901)
        with pytest.raises(ConnectionResetError):
            wire.rest()
    assert sandbox.log.outcomes(1)[0]["result"] == "failed"


def test_a_client_that_pins_is_told_the_rule_that_then_works(world):
    pinned = world.origin("pinned.test")
    fetch = f"curl -s --cacert {world.authority.certificate} --capath /none https://pinned.test/"
    run = world.run("allow: [pinned.test]", fetch)
    assert run.refusal == "certificate_rejected" and '{host: "pinned.test:443", tunnel: tls}' in run.stderr
    assert pinned.connections == []
    assert world.run(TLS, fetch).stdout == "ok"


def test_a_tls_tunnel_checks_the_server_name_before_anything_leaves(world):
    pinned = world.origin("pinned.test", "other.test")
    sandbox = world.sandbox(TLS)
    context = ssl._create_unverified_context()
    for name in ("other.test", None):
        with sandbox.connect("pinned.test", 443) as wire, pytest.raises(ssl.SSLError, match="ACCESS_DENIED"):
            wire.start_tls(context, name)
    with sandbox.connect("pinned.test", 443) as wire:
        wire.send("GET / HTTP/1.1\r\nHost: pinned.test\r\n\r\n")
        wire.rest()
    with sandbox.proxy() as wire:
        wire.ask("pinned.test:443", "http://pinned.test:443/")
    assert sandbox.log.reasons == ["host_mismatch", "host_mismatch", "malformed_request", "host_not_allowed"]
    assert pinned.connections == [] and world.resolver.questions == []


def test_socks_leads_into_the_same_inspection(world):
    api = world.origin("api.test", "no.test")
    sandbox = world.sandbox("allow: [GET api.test]")
    for scheme in ("socks5", "socks5h", "socks5h://any:thing@"):
        proxy = f"-x {scheme}{'' if '@' in scheme else '://'}${{OUTGATE_PROXY#http://}}"
        assert sandbox.shell(f"curl -sS {proxy} https://api.test/") == "ok"
    assert "SOCKS5 connection to no.test. (2)" in sandbox.shell(f"curl -sS {proxy} https://no.test/")
    with sandbox.proxy() as wire:
        wire.send(b"\5\1\2" b"\1\1u\1p" b"\5\3\0\1\0\0\0\0\0\0")
        assert wire.rest()[:6] == b"\5\2" b"\1\0" b"\5\7"
    for junk in (b"\5\1\1", b"\5\1\0\5\1\0\x09", b"\5\1\0\5\1\0\3\3a b\0\x50", b"\5"):
        with sandbox.proxy() as wire:
            wire.send(junk)
            wire.socket.shutdown(socket.SHUT_WR)
            assert b"\5\0\0\1" not in wire.rest()
    assert sandbox.log.reasons == ["host_not_allowed", "protocol_not_allowed"] + ["malformed_request"] * 4
    assert len(api.requests) == 3 and "no.test" not in world.resolver.questions


def test_quic_is_rejected_at_once_and_quietly(world):
    sandbox = world.sandbox("allow: [api.test]")
    with sandbox.open(kind=socket.SOCK_DGRAM) as client, pytest.raises(PermissionError):
        client.sendto(b"\xc0 initial", (sandbox.lookup("api.test").addresses[0], 443))
    run = sandbox.end()
    assert run.log.crossings("packet")[0]["routine"] and "0 refused" in run.stderr


@pytest.mark.parametrize(
    "flag, outside, inside",
    [
        ("3000", ("127.0.0.1", 3000), "127.0.0.1"),
        ("8080:3000", ("127.0.0.1", 8080), "::1"),
        ("192.0.2.5:8080:3000", ("192.0.2.5", 8080), "0.0.0.0"),
        ("[::1]:3000", ("::1", 3000), "127.0.0.1"),
    ],
)
def test_a_published_port_reaches_a_server_inside(world, either_user, flag, outside, inside):
    sandbox = world.sandbox(None, "--publish", flag)
    with pytest.raises(ConnectionResetError), Wire(socket.create_connection(outside, 30)) as early:
        early.rest()
    with sandbox.open(socket.AF_INET6 if ":" in inside else socket.AF_INET) as listener:
        listener.bind((inside, 3000))
        listener.listen()
        with Wire(socket.create_connection(outside, 30)) as client, Wire(listener.accept()[0]) as server:
            client.send("question")
            client.socket.shutdown(socket.SHUT_WR)
            assert server.rest() == b"question"
            server.send("the answer")
            server.socket.close()
            assert client.rest() == b"the answer"
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("192.0.2.6", outside[1]), 30)

    eventually(lambda: "nothing in the sandbox accepts" in sandbox.stderr)
    assert sandbox.log.crossings("inbound")[1].items() >= {"port": 3000, "rules": [f"--publish {flag}"]}.items()
    assert sandbox.log.outcomes(2)[1].items() >= {"result": "complete", "sent": 10, "received": 8}.items()


@pytest.mark.parametrize(
    "flag, cause",
    [
        ("http", "[ADDRESS:]PORT[:INNER]"),
        ("8080:0", "[ADDRESS:]PORT[:INNER]"),
        ("8080:53", "resolver"),
        ("8000", "already in use"),
    ],
)
def test_a_port_that_cannot_be_published_stops_the_launch(world, flag, cause):
    with socket.create_server(("127.0.0.1", 8000)):
        run = world.run(None, "echo ran", "--publish", flag)
    assert (run.status, run.stdout) == (125, "") and "--publish" in run.stderr and cause in run.stderr
