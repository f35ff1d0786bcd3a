"""The stub answers by itself. Upstream hears a name only when an allowed crossing is dialled."""

import ipaddress
import socket

import pytest

from world import isolation
from world.dns import FORMERR, NOERROR, NOTIMP, NXDOMAIN, Answer, Resolver, make_query

WILDCARD = "allow: ['*.ok.test', api.test]"


@pytest.mark.parametrize("transport", ["+notcp", "+tcp"])
@pytest.mark.parametrize("server", ["", "@192.0.2.53", "@127.0.0.53", "@2001:db8::53"])
def test_no_query_is_forwarded(world, transport, server):
    world.host("marker.no.test", "marker.ok.test")
    elsewhere = Resolver("192.0.2.53")
    run = world.run(
        WILDCARD,
        f"""
        for name in marker.no.test marker.ok.test; do
            dig {server} {transport} $name A $name TXT $name HTTPS | grep -oE 'status: \\w+|ANSWER: \\w+' | xargs
        done""",
    )
    elsewhere.close()
    assert run.stdout.splitlines() == [
        " ".join(["status: NXDOMAIN ANSWER: 0"] * 3),
        "status: NOERROR ANSWER: 1 status: NOERROR ANSWER: 0 status: NOERROR ANSWER: 0",
    ]
    assert world.resolver.questions == elsewhere.questions == []
    assert [(record["verdict"], record["qtype"]) for record in run.log.crossings("dns")] == [
        (verdict, kind) for verdict in ("deny", "allow") for kind in ("A", "TXT", "HTTPS")
    ]


def test_a_missing_ipv6_record_does_not_fail_the_lookup(world):
    source = world.write(
        "lookup.c",
        """
        #include <netdb.h>
        #include <stdio.h>
        int main(int count, char **words) {
          struct addrinfo *found;
          puts(getaddrinfo(words[count - 1], "443", 0, &found) ? "failed" : "found");
        }""",
    )
    assert world.execute(["musl-gcc", "-static", source, "-o", "musl"]).status == 0
    assert world.execute(["gcc", source, "-o", "glibc"]).status == 0
    sandbox = world.sandbox("allow: [v4only.test]")
    assert sandbox.shell("./musl v4only.test; ./glibc v4only.test; ./musl no.test") == "found\nfound\nfailed\n"
    assert sandbox.lookup("v4only.test", "AAAA") == Answer(NOERROR, [])


def test_what_a_name_and_a_wildcard_cover(world):
    names = ["ok.test", "a.ok.test", "a.b.ok.test", "notok.test", "ok.test.no.test", "A.OK.test"]
    for rule, expected in [("ok.test", ["ok.test"]), ("*.ok.test", ["a.ok.test", "a.b.ok.test", "A.OK.test"])]:
        sandbox = world.sandbox(None, "--allow", rule)
        assert [name for name in names if sandbox.lookup(name).code == NOERROR] == expected


def test_only_the_dialled_name_goes_upstream_and_once(world):
    world.origin("a.ok.test", "intranet", handler=lambda request: request.reply(fields="Connection: close"))
    world.env |= {"LOCALDOMAIN": "corp.test"}
    sandbox = world.sandbox("allow: ['*.ok.test', intranet]")
    assert sandbox.shell("unset LOCALDOMAIN; curl -s https://A.Ok.Test./ https://a.ok.test/ intranet") == "okokok"
    assert sandbox.ask("gone.ok.test").reason == "dns_failed"
    assert world.resolver.questions == ["a.ok.test"] * 2 + ["intranet"] * 2 + ["gone.ok.test"] * 2


def test_the_resolver_and_the_synthetic_range_can_be_chosen(world):
    api = world.origin("api.test")
    other = Resolver("192.0.2.53", 5353)
    other.zone["api.test"] = [api.address]
    sandbox = world.sandbox(WILDCARD, "--resolver", "192.0.2.53:5353", "--synthetic-range", "192.0.2.248/29")
    assert ipaddress.ip_address(sandbox.lookup("api.test").addresses[0]) in ipaddress.ip_network("192.0.2.248/29")
    assert sandbox.ask("api.test").status == 200
    other.close()
    assert (other.questions, world.resolver.questions) == (["api.test"] * 2, [])

    # The table is bounded, and a full one takes no name's address away.
    assert [sandbox.lookup(f"{n}.ok.test").code for n in range(5)] == [NOERROR] * 4 + [NXDOMAIN]
    assert sandbox.log.reasons == ["limit_exceeded"] and sandbox.ask("api.test").status == 200


def test_malformed_messages_are_recorded_and_harm_nothing(world):
    sandbox = world.sandbox(WILDCARD)
    good = make_query("api.test")
    assert sandbox.dns(good[:-3])[3] & 15 == FORMERR
    assert sandbox.dns(good[:12] + b"\xc0\x0c\0\1\0\1")[3] & 15 == FORMERR
    assert sandbox.dns(good[:2] + b"\x28" + good[3:])[3] & 15 == NOTIMP
    with sandbox.open(kind=socket.SOCK_DGRAM) as client:
        client.sendto(b"\1", ("192.0.2.53", 53))
    with sandbox.dial("192.0.2.53", 53) as wire:
        wire.send(b"\xff\xffjunk")
        assert wire.some() == b""
    assert sandbox.lookup("api.test").code == NOERROR
    assert sandbox.log.reasons == ["malformed_request"] * 5


def test_a_name_with_hostile_bytes_stays_text(world):
    sandbox = world.sandbox(WILDCARD)
    assert sandbox.lookup('\x1b[2J"\n\xff.ok.test').code == NXDOMAIN
    run = sandbox.end()
    assert run.log.crossings("dns")[0]["host"] == r"\027\0912j\034\010\255.ok.test"
    assert "\x1b" not in run.stderr and "--allow" not in run.stderr


def test_lookups_that_clients_make_by_themselves_are_routine(world):
    isolation.cover("/etc/resolv.conf", "nameserver 127.0.0.1\nsearch corp.test\n")
    run = world.run(None, "dig +short no.test.data.evil.test data.in-addr.arpa; dig no.test no.test.more.evil.test")
    assert "4 refused" in run.stderr
    run = world.run(None, "dig +short no.test no.test.corp.test -x 192.0.2.1 -x 2001:db8::1")
    assert [record.get("routine") for record in run.log.crossings("dns")] == [None, True, True, True]
    assert "corp.test" not in run.stderr and "arpa" not in run.stderr and "0 allowed, 1 refused" in run.stderr
