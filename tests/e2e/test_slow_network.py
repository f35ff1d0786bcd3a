"""A network that is slow or busy."""

import socket
import ssl
import threading

import pytest

from world import isolation
from world.dns import NOERROR, NXDOMAIN
from world.run import eventually


@pytest.mark.parametrize("late, status", [("192.0.2.50", 200), ("127.0.0.9", 502)])
def test_a_late_address_joins_the_dial_if_it_passes_the_guard(world, late, status):
    world.host("api.test", address="2001:db8::99")  # Nothing listens there.
    api = world.origin("api.test", address=late)
    world.resolver.delays["A"] = 0.8
    assert world.sandbox("allow: [api.test]").ask("api.test").status == status
    assert len(api.connections) == (status == 200)


def test_waiting_for_anothers_dial_counts_towards_the_limit(world, clock):
    silent, done = world.server("api.test"), threading.Event()
    silent.listen(443, lambda wire: done.wait(60))
    world.at_end(done.set)
    sandbox = world.sandbox("allow: [api.test]")
    wires = [sandbox.tls("api.test") for _ in range(3)]
    for wire in wires:
        wire.send("GET / HTTP/1.1\r\nHost: api.test\r\n\r\n")
    eventually(lambda: len(sandbox.log.crossings()) == 3 and silent.connections)
    clock.advance(sandbox, 31)
    assert [wire.read_reply().reason for wire in wires] == ["upstream_timeout"] * 3
    assert silent.connections == [443]


def test_made_up_names_cannot_crowd_out_one_that_a_rule_gives(world):
    world.origin("api.test")
    sandbox = world.sandbox("allow: [api.test, '*.many.test']\nunlisted: explain", "--synthetic-range", "198.18.0.0/26")
    for domain in ("many.test", "unlisted.test"):
        codes = [sandbox.lookup(f"n{number}.{domain}").code for number in range(64)]
        assert (codes[0], codes[-1]) == (NOERROR, NXDOMAIN)
    assert sandbox.ask("api.test").status == 200


@pytest.mark.parametrize("resets", [False, True])
def test_a_client_that_leaves_in_mid_handshake_is_routine(world, resets):
    sandbox = world.sandbox("allow: [api.test]")
    hello = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        sandbox.context().wrap_bio(ssl.MemoryBIO(), hello, server_hostname="api.test").do_handshake()
    with sandbox.connect("api.test", 443) as wire:
        wire.send(hello.read())
        assert wire.some()
        wire.reset() if resets else wire.socket.shutdown(socket.SHUT_WR)
        (record,) = eventually(lambda: sandbox.log.crossings("tunnel"))
    assert record["routine"] and "refused a" not in sandbox.end().stderr


def test_the_search_list_completes_only_a_name_that_a_rule_gives_in_full(world):
    isolation.cover("/etc/resolv.conf", "nameserver 127.0.0.1\nsearch jobs.svc.cluster.test cluster.test\n")
    world.origin("mirror.tools.svc.cluster.test", "x.any.test.cluster.test")
    sandbox = world.sandbox("allow: [mirror.tools.svc, '*.any.test']")
    assert sandbox.shell("curl -s mirror.tools.svc") == "ok"
    assert "dns_failed" in sandbox.shell("curl -s x.any.test")
    assert [name for name in world.resolver.questions if "any" in name] == ["x.any.test"] * 2
    # A pod's own resolver tries the suffixes first.
    assert sandbox.lookup("mirror.tools.svc.jobs.svc.cluster.test").code == NXDOMAIN
    assert sandbox.log.crossings("dns")[-1]["routine"]
