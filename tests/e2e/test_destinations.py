"""Promise 4: one destination, parsed once, and checked as it is dialled."""

import select
import itertools
import socket
import ssl

import pytest

from world import isolation
from world.authority import Authority
from world.run import eventually


@pytest.mark.parametrize("rules", ["[ok.test]", "[ok.test, no.test]"])
def test_every_name_of_a_request_must_agree(world, rules):
    server = world.origin("ok.test", "no.test")
    sandbox = world.sandbox(f"allow: {rules}")
    names = ["ok.test", "no.test"]
    for way, sni, url, host, second in itertools.product(
        [sandbox.tunnel, sandbox.connect], names, [None, *names], names, [False, True]
    ):
        with way("ok.test", 443).start_tls(sandbox.context(), sni) as wire:
            if second:
                wire.ask("ok.test", "/first")
            reply = wire.ask(host, f"https://{url}/mix" if url else "/mix")
        agreed = "no.test" not in (sni, url, host)
        assert (reply.status, reply.reason) == ((200, None) if agreed else (421, "host_mismatch"))
    assert {request.header("Host") for request in server.requests} == {"ok.test"}
    assert server.targets.count("/mix") == 8 and "no.test" not in world.resolver.questions


def test_the_url_and_host_of_a_proxied_request_must_agree(world):
    server = world.origin("ok.test", "no.test")
    with world.sandbox("allow: [ok.test]").proxy() as wire:
        assert wire.ask("no.test", "http://ok.test/").reason == "host_mismatch"
        assert wire.ask("ok.test:81", "http://ok.test/").reason == "host_mismatch"
        assert wire.ask("no.test:443", "ok.test:443", "CONNECT").reason == "host_mismatch"
    assert server.connections == []


def test_a_host_rule_opens_only_the_standard_ports(world):
    api = world.origin("api.test", http=[80, 22, 9000])
    sandbox = world.sandbox("allow: [api.test]")
    assert sandbox.shell("curl -s http://api.test/ https://api.test/") == "okok"
    for port in (22, 9000, 443):
        with sandbox.connect("api.test", port) as wire:
            assert wire.ask(f"api.test:{port}").reason == "host_not_allowed"
    with sandbox.connect("api.test", 22) as ssh:
        ssh.send("SSH-2.0-client\r\n")
        assert ssh.some() == b""
    with sandbox.connect("api.test", 9000) as silent:
        assert silent.some() == b""
    eventually(lambda: [record["port"] for record in sandbox.log.crossings("tunnel")] == [22, 9000])
    assert sorted(api.connections) == [80, 443]


def test_a_named_port_and_scheme_allow_just_that(world):
    api = world.origin("api.test", http=[80, 8080], https=[443, 8443])
    run = world.run(
        "allow: ['https://api.test:8443', 'api.test:8080']",
        """
        for url in https://api.test:8443 http://api.test:8080 http://api.test:8443 https://api.test http://api.test; do
            curl -s -o /dev/null -w '%{http_code} ' $url; done""",
    )
    assert run.stdout == "200 200 403 403 403 " and api.connections == [8443, 8080]


def test_a_private_address_and_a_private_ca_each_need_their_setting(world):
    mirror = world.origin("mirror.corp.test", "other.corp.test")
    world.reach = []
    fetch = "curl -s https://mirror.corp.test/"
    policy = "allow: [{host: mirror.corp.test, addresses: [192.0.2.0/24]}, other.corp.test]"

    run = world.run("allow: [mirror.corp.test]", fetch + " outgate.internal/why")
    assert run.refusal == "address_not_allowed" and "`addresses`" in run.stdout and mirror.connections == []
    assert mirror.address in run.stderr and mirror.address not in run.stdout
    run = world.run(policy, fetch)
    assert run.refusal == "upstream_certificate" and "--upstream-ca" in run.stdout and mirror.requests == []

    run = world.run(policy, fetch + " https://other.corp.test/", "--upstream-ca", world.authority.certificate)
    assert run.stdout.startswith("okOutgate") and run.refusal == "address_not_allowed" and len(mirror.requests) == 1


def test_the_address_that_is_checked_is_the_one_that_is_dialled(world):
    good = world.origin("api.test", handler=lambda request: request.reply(fields="Connection: close"))
    forbidden = world.origin("unused.test", address="127.0.0.5")
    world.resolver.ttl = 0
    sandbox = world.sandbox("allow: [api.test]")
    for addresses, reason in [
        ([], "dns_failed"),
        (["127.0.0.5"], "address_not_allowed"),
        ([good.address], None),
        (["127.0.0.5", good.address], None),
        (["::ffff:127.0.0.5"], "address_not_allowed"),
    ]:
        world.resolver.zone["api.test"] = addresses
        assert sandbox.ask("api.test").reason == reason
    assert forbidden.connections == [] and len(good.requests) == 2 and len(world.resolver.questions) == 10


def test_a_pooled_connection_passes_the_guard_of_each_rule(world):
    api = world.origin("api.test")
    world.reach = world.reach[-2:]
    sandbox = world.sandbox("allow: [{host: api.test, paths: /a, addresses: 192.0.2.0/24}, api.test/b]")
    assert [sandbox.ask("api.test", path).reason for path in ("/a", "/b")] == [None, "address_not_allowed"]
    assert api.targets == ["/a"]


def test_a_denied_range_applies_to_resolved_addresses(world):
    api = world.origin("api.test")
    sandbox = world.sandbox(f"allow: [api.test]\ndeny: ['DELETE {api.address}/31']")
    assert sandbox.ask("api.test", method="DELETE").reason == "address_not_allowed" and api.connections == []
    assert sandbox.ask("api.test").status == 200
    assert sandbox.ask("api.test", method="DELETE").reason == "address_not_allowed" and len(api.requests) == 1


def test_a_rule_by_address_allows_connections_by_number(world):
    api, other = world.origin("api.test", address="192.0.2.70"), world.origin("other.test", address="192.0.2.80")
    world.reach = world.reach[-2:]
    run = world.run(
        "allow: ['GET 192.0.2.64/29/pub/**']",
        "curl -sS https://192.0.2.70/pub/a; curl -s https://192.0.2.70/b 192.0.2.80/pub/a >/dev/null",
    )
    assert run.stdout == "ok" and api.targets == ["/pub/a"] and other.connections == []
    assert "a rule by address checks no name" in run.stderr


@pytest.mark.parametrize("dead, working", [("2001:db8::71", "192.0.2.71"), ("192.0.2.71", "2001:db8::71")])
def test_upstream_addresses_are_raced(world, dead, working):
    world.origin("dual.test", address=working)
    world.host("dual.test", address=dead)
    family = "ip6" if ":" in dead else "ip"
    isolation.system(
        "nft",
        "-f",
        "-",
        stdin=f"table inet t {{ chain c {{ type filter hook input priority 0; " f"{family} daddr {dead} drop; }}; }}",
    )
    sandbox = world.sandbox("allow: [dual.test]")
    assert sandbox.ask("dual.test").status == 200
    assert sandbox.log.outcomes(1)[0]["address"] == working


@pytest.mark.parametrize("fault", ["wrong name", "expired", "unknown CA"])
def test_an_origin_that_cannot_prove_its_name_gets_nothing(world, fault):
    context = world.server_context(
        "other.test" if fault == "wrong name" else "api.test",
        days=-1 if fault == "expired" else 7,
        authority=Authority(world.root, "stranger") if fault == "unknown CA" else None,
    )
    api = world.origin("api.test", tls=context)
    reply = world.sandbox("allow: [api.test]").ask("api.test")
    assert (reply.status, reply.reason) == (502, "upstream_certificate") and api.requests == []


def test_a_connection_with_no_server_name(world):
    api = world.origin("api.test")
    sandbox = world.sandbox("allow: [api.test]")
    context = sandbox.context()
    context.check_hostname = False
    with sandbox.connect("api.test", 443).start_tls(context, None) as wire:
        assert wire.socket.getpeercert()["subjectAltName"] == (("DNS", "api.test"),)
        assert wire.ask("api.test").status == 200 and wire.ask("no.test").reason == "host_mismatch"
    assert len(api.requests) == 1


def test_a_client_hello_in_many_pieces(world):
    world.origin("api.test")
    sandbox = world.sandbox("allow: [api.test]")
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = sandbox.context(*[f"padding-{n:0200}" for n in range(20)], "http/1.1").wrap_bio(
        incoming, outgoing, server_hostname="api.test"
    )
    with sandbox.connect("api.test", 443) as wire:
        with pytest.raises(ssl.SSLWantReadError):
            client.do_handshake()
        for size in (1, 3, 50, 1400, 1400, 10000):
            wire.send(outgoing.read(size))
            sandbox.lookup("localhost")  # Outgate has read that piece by the time it answers.
        incoming.write(wire.some())
        client.do_handshake()
    assert client.getpeercert()["subjectAltName"] == (("DNS", "api.test"),)


def test_a_malformed_client_hello_is_recorded_and_harms_nothing(world):
    api = world.origin("api.test")
    sandbox = world.sandbox("allow: [api.test]")
    with sandbox.tls("api.test") as bystander:
        for hello in (b"\x16\x03\x01\x00\x05junk!", b"\x16\x03\x01\xff\xff", b"\x16\x03\x01\x00\x40\x01"):
            with sandbox.connect("api.test", 443) as wire:
                wire.send(hello)
                wire.socket.shutdown(socket.SHUT_WR)
                wire.rest()
        eventually(lambda: sandbox.log.reasons == ["malformed_request"] * 3)
        assert api.connections == [] and bystander.ask("api.test").status == 200


def test_a_request_aimed_at_the_proxy_itself(world):
    sandbox = world.sandbox("allow: [api.test]")
    own = sandbox.env["OUTGATE_PROXY"].removeprefix("http://")
    with sandbox.proxy() as wire:
        assert wire.ask(own, f"http://{own}/").reason == "host_not_allowed"
        assert wire.ask(own, own, "CONNECT").reason == "host_not_allowed"
        assert wire.ask("api.test").reason == "malformed_request"
    listening = sandbox.shell("ss -Hltn4 | awk '{ print $4 }'").split()
    assert len(listening) == 3
    assert "host_not_allowed" in sandbox.shell("; ".join(f"curl -sm 5 {address}" for address in listening))
    assert world.resolver.questions == []


def test_sessions_share_nothing(world):
    """Promise 7."""
    api = world.origin("api.test", "other.test")
    world.env["KEY"] = "made-up-secret"
    policy = "credentials: {api: {hosts: [api.test], env: KEY}}\nallow: [api.test, other.test]"
    first, second = world.sandbox(policy), world.sandbox(policy)
    address = first.lookup("api.test").addresses[0]
    with second.dial(address, 80) as wire:
        assert wire.ask("api.test").reason == "host_not_allowed"
    assert second.ask("api.test", fields=f"X-Api-Key: {first.env['KEY']}").reason == "foreign_credential"
    assert [sandbox.ask("api.test").status for sandbox in (first, second, first, second)] == [200] * 4
    assert api.connections == [443, 443] and first.ca != second.ca


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_session_is_resumed_only_under_its_own_name(world, version):
    api = world.origin("api.test")
    sandbox = world.sandbox("allow: [api.test, other.test]")
    context, session, results = sandbox.context(), None, []
    context.maximum_version = version
    for name in ("api.test", "api.test", "other.test"):
        with sandbox.connect("api.test", 443) as wire:
            wire.socket = context.wrap_socket(wire.socket, server_hostname=name, session=session)
            results.append((wire.ask("api.test").reason, wire.socket.session_reused))
            session = wire.socket.session
    assert results == [(None, False), (None, True), ("host_mismatch", False)] and len(api.requests) == 2


def test_a_finished_handshake_is_answered_before_any_request(world):
    """Otherwise a client under Nagle's algorithm would wait for a delayed acknowledgement."""
    with world.sandbox("allow: [api.test]").tls("api.test") as wire:
        assert select.select([wire.socket], [], [], 30)[0]
