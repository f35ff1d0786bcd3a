"""Promise 9: input past a limit is refused by name, while Outgate has a cap on its memory and processor time."""

import contextlib
import json
import resource
import socket
import zlib

import pytest

from world.daemon import Daemon
from world.dns import make_query
from world.run import eventually
from world.wire import CUT_OFF

ALLOW_API = "allow: [api.test]"


@pytest.fixture
def capped(world):
    """Past either cap the process fails, and with it the test. A sanitizer reserves terabytes, and has its own."""
    memory = [] if world.is_sanitized else [f"--data={512 << 20}"]
    world.env["ASAN_OPTIONS"] = "hard_rss_limit_mb=2048"
    world.launcher = ["prlimit", "--cpu=200" if world.is_sanitized else "--cpu=20", *memory]
    return world


def doubling(first, later):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} {later.replace('*', f'*a{n}')}\n" for n in range(14))


POLICIES = {
    "aliases in lists": (doubling("[x]", "[*, *, *, *, *, *, *, *]"), "each use of an alias"),
    "aliases in maps": (doubling("x" * 5000, "{a: *, b: *, c: *, d: *, e: *}"), "each use of an alias"),
    "an alias of itself": ("allow: &a [*a]", "nested more than 16 deep"),
    "nested lists": ("allow: " + "[" * 1_000_000, "nested more than 16 deep"),
    "nested maps": ("allow: " + "{a: " * 500_000, "nested more than 16 deep"),
    "nested blocks": ("- " * 1_000_000, "nested more than 16 deep"),
    "many values": ("allow:\n" + "- a\n" * 1_000_000, "too many values"),
    "many values in JSON": ("[" + "[]," * 1_300_000 + "]", "too many values"),
    "many documents": ("---\n" * 1_000_000 + "a: 1\n---\nb: 2", "too many values"),
    "many rules": ("allow: [" + "a.test," * 480_000 + "]", "200000 rules at most"),
    "many services": ("allow:\n" + "- service: anthropic\n" * 150_000, "`service` rules at most"),
    "many rules for a host": ("allow:\n" + "- git:a.test/b/c\n" * 20_000, "too many rules share hosts"),
    "size": ("#" * (5 << 20), "larger than the limit of 4096 KiB"),
}


@pytest.mark.parametrize("bomb", POLICIES)
def test_a_policy_bomb(capped, bomb):
    text, cause = POLICIES[bomb]
    run = capped.outgate("check", capped.write("p.yaml", text))
    assert run.status == 2 and cause in run.stderr and "p.yaml" in run.stderr, run.stderr


def test_a_long_policy_is_no_bomb(capped):
    rules = "- {{host: 'a{0}.test:22', tunnel: tcp}}\n- b{0}.test\n- '*.c{0}.test'\n- git:git.test{0}.test/a/b\n"
    run = capped.outgate("check", capped.write("p.yaml", "allow:\n" + "".join(map(rules.format, range(15000)))))
    assert run.status == 0 and "60000 allow rules" in run.stdout and "too many" not in run.stdout + run.stderr


def test_a_huge_head(capped):
    api = capped.origin("api.test")
    sandbox = capped.sandbox(ALLOW_API)
    for request, cause in [
        (dict(fields="X: " + "a" * (50 << 20)), b"64 KiB"),
        (dict(fields="X: a\n" * 300), b"256 headers"),
        (dict(target="/" + "a" * 17000), b"16 KiB"),
    ]:
        reply = sandbox.ask("api.test", **request)
        assert reply.reason == "limit_exceeded" and cause in reply.body
    assert api.connections == []


def test_many_slow_senders(capped, clock):
    """A byte now and then buys no more time."""
    api = capped.origin("api.test")
    sandbox = capped.sandbox(ALLOW_API)
    wires = [sandbox.connect("api.test") for _ in range(300)]
    for text, seconds in [("GET / HTTP/1.1\r\nX: " + "a" * 60000, 40), ("a", 21)]:
        for wire in wires:
            wire.send(text)
        assert sandbox.ask("api.test").status == 200
        clock.advance(sandbox, seconds)
    for wire in wires:
        with wire:
            assert b"never finished" in wire.read_reply().body
    assert len(api.requests) == 2


def gzip_of_zeros(mib):
    """One member after another, which is as good as a single long one."""
    return zlib.compress(bytes(8 << 20), 9, wbits=31) * (mib // 8)


def test_a_compression_bomb_in_a_request(capped):
    api = capped.origin("api.test")
    sandbox = capped.sandbox("allow: [{host: api.test, graphql: query}]")
    reply = sandbox.ask(
        "api.test", "/", "POST", "Content-Type: application/json\nContent-Encoding: gzip", gzip_of_zeros(8192)
    )
    assert reply.reason == "limit_exceeded" and b"64 MiB" in reply.body and api.connections == []


def test_a_compression_bomb_in_a_registrys_metadata(capped):
    capped.origin(
        "npm.test", handler=lambda request: request.reply(gzip_of_zeros(8192), fields="Content-Encoding: gzip")
    )
    reply = capped.sandbox("allow: [{packages: npm, registry: 'https://npm.test/'}]").ask("npm.test", "/left")
    assert reply.reason == "limit_exceeded" and b"256 MiB" in reply.body


def test_a_compression_bomb_in_a_scrubbed_reply_passes_in_flat_memory(capped):
    bomb = zlib.compress(b"made-up-secret", wbits=31) + gzip_of_zeros(640)
    capped.origin("api.test", handler=lambda request: request.reply(bomb, fields="Content-Encoding: gzip"))
    capped.env["KEY"] = "made-up-secret"
    reply = capped.sandbox("credentials: {api: {hosts: api.test, env: KEY}}\n" + ALLOW_API).ask("api.test")
    decoder, size, rest = zlib.decompressobj(31), 0, reply.body
    while not decoder.eof:
        size, rest = size + len(decoder.decompress(rest, 1 << 24)), decoder.unconsumed_tail
    assert size - (640 << 20) in range(14, 100)  # The placeholder.


def flood(sandbox, names):
    """Gives each answer's code. It sends no more at once than the socket's queue holds."""
    codes = []
    with sandbox.open(kind=socket.SOCK_DGRAM) as client:
        for start in range(0, len(names), 100):
            for name in (batch := names[start : start + 100]):
                client.sendto(make_query(name), ("127.0.0.1", 53))
            codes += [client.recv(512)[3] & 15 for _ in batch]
    return codes


def test_a_dns_flood(capped):
    capped.origin("api.test")
    sandbox = capped.sandbox("allow: [api.test, '*.wide.test']")
    sandbox.ask("api.test")
    codes = flood(sandbox, [f"n{number}.wide.test" for number in range(20000)])
    assert 16000 < codes.count(0) <= 16384 and "too many different names" in sandbox.stderr
    assert sandbox.ask("api.test").status == 200 and set(capped.resolver.questions) == {"api.test"}
    assert len(sandbox.log.crossings("dns")) == 20002


def counted(log):
    return [record for record in log.records if "only counted" in record.get("detail", "")]


def test_a_flood_cannot_fill_the_disk_and_every_attempt_is_counted(world, clock):
    world.launcher = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]  # The worker keeps this user.
    api = world.origin("api.test")
    sandbox = world.sandbox(ALLOW_API + "\nlimits: {audit: 50kB}")
    with sandbox.tls("api.test") as wire:
        flood(sandbox, ["no.test"] * 3000)
        with pytest.raises(CUT_OFF):
            wire.ask("api.test")
    # A tally that cannot be written is carried over.
    limit = resource.prlimit(sandbox.worker, resource.RLIMIT_FSIZE)
    resource.prlimit(sandbox.worker, resource.RLIMIT_FSIZE, (sandbox.log.path.stat().st_size, limit[1]))
    clock.advance(sandbox, 61)
    resource.prlimit(sandbox.worker, resource.RLIMIT_FSIZE, limit)
    assert counted(sandbox.log) == []
    clock.advance(sandbox, 61)
    eventually(lambda: counted(sandbox.log))
    assert set(flood(sandbox, ["api.test"] * 2000)) == {3}
    run = sandbox.end()

    assert len(counted(run.log)) == 2 and run.log.path.stat().st_size < 52_000 and api.connections == []
    assert sum(record.get("count", 1) for record in run.log.select(verdict="deny")) == 5000
    assert "limits.audit" in run.stderr and "further traffic" in world.outgate("audit", "report", run.log.path).stdout
    report = json.loads(world.outgate("audit", "report", "--format", "json", run.log.path).stdout)["sessions"][0]
    assert report["refused"] == 5000 and report["findings"][-1]["subject"] == "audit"
    replayed = world.outgate("audit", "replay", "--allow", "no.test", run.log.path).stdout
    assert f"{sum(record['count'] for record in counted(run.log)):,} cannot be told" in replayed


def test_allowed_requests_count_against_the_log_and_resuming_starts_afresh(world):
    api, daemon = world.origin("api.test"), Daemon(world)
    sandbox = daemon.sandbox("job", ALLOW_API + "\nlimits: {audit: 10kB}")
    for rounds in (1, 2):
        with sandbox.tls("api.test") as wire, contextlib.suppress(*CUT_OFF):
            for _ in range(100):
                wire.ask("api.test")
        assert daemon.must("GET", "job")["state"] == "suspended" and 10 * rounds < len(api.requests) < 20 * rounds
        assert len(sandbox.log.select(kind="http", verdict="allow")) == len(api.requests)
        daemon.must("POST", "job/resume")
