"""What a sandbox can make Outgate hold is counted, and refused by name past `limits.memory`."""

import gzip

import h2.settings
import pytest

from world.registries import Mirror
from world.run import eventually

LARGE_HEAD = [("x-large", "a" * 3000)] * 20
KEYED = "credentials: {own: {hosts: api.test, env: KEY}}\nallow: [api.test]\n"


def unread(sandbox, count, fields=()):
    """Requests on a connection whose client never lets a reply's body through."""
    client = sandbox.http2("api.test")
    client.h2.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: 0})
    numbers = [client.start("https://api.test/", fields=fields) for _ in range(count)]
    client.wait(lambda: all(client.streams[n].heads or client.streams[n].reset for n in numbers))
    return client, [client.streams[n]["outgate-reason"] for n in numbers]


@pytest.mark.release_only
def test_a_refusal_that_is_not_read_does_not_keep_its_head(world):
    sandbox = world.sandbox("allow: [PUT api.test]")
    before = sandbox.memory()
    kept = [unread(sandbox, 100, LARGE_HEAD) for _ in range(10)]
    assert {reason for _, reasons in kept for reason in reasons} == {"request_not_allowed"}
    assert sandbox.memory() - before < 25 * 1024  # The heads come to 57 MiB.


def test_heads_under_way_are_counted(world):
    api = world.origin("api.test")
    sandbox = world.sandbox("allow: [api.test]\nlimits: {memory: 2 MiB}")
    client, reasons = unread(sandbox, 60, LARGE_HEAD)
    assert set(reasons) == {None, "limit_exceeded"} and len(api.requests) == reasons.count(None) < 35
    client.wire.reset()
    eventually(lambda: sandbox.ask("api.test").status == 200)
    assert "raise `limits.memory`" in sandbox.stderr


def test_replies_that_are_decoded_and_not_read_are_counted(world):
    world.env["KEY"] = "made-up-secret"
    body = gzip.compress(bytes(1 << 20))
    world.origin("api.test", handler=lambda request: request.reply(body, "200 OK", "Content-Encoding: gzip"))
    sandbox = world.sandbox(KEYED + "limits: {memory: 2 MiB}")
    client, reasons = unread(sandbox, 20)
    assert set(reasons) == {None, "limit_exceeded"} and reasons.count(None) <= 10
    client.wire.reset()
    eventually(lambda: sandbox.ask("api.test").status == 200)
    assert gzip.decompress(sandbox.ask("api.test").body) == bytes(1 << 20)


def test_metadata_is_refused_before_it_is_parsed_if_its_tree_would_not_fit(world):
    mirror = Mirror(world)
    mirror.npm("left", "1.0.0")
    mirror.put("zeros", b'{"a":[' + b"0," * 1_000_000 + b"0]}", "application/json")
    rule = f"{{packages: npm, registry: '{mirror.url}', min_age: 1d}}"
    sandbox = world.sandbox(f"allow: [{rule}]\nlimits: {{memory: 32 MiB}}")
    assert sandbox.ask("mirror.test", "/repo/zeros").reason == "limit_exceeded"
    assert sandbox.ask("mirror.test", "/repo/left").status == 200


def test_bodies_that_are_held_may_take_half(world):
    api = world.origin("api.test")
    sandbox = world.sandbox("allow: [{host: api.test, paths: /mcp, mcp_tools: [a]}]\nlimits: {memory: 4 MiB}")
    call = b'{"method": "ping", "a": "%s"}'
    fields = "Content-Type: application/json\nContent-Encoding: gzip"
    reply = sandbox.ask("api.test", "/mcp", "POST", fields, gzip.compress(call % (b"a" * (3 << 20))))
    assert reply.reason == "limit_exceeded" and b"2 MiB waiting" in reply.body and api.connections == []
    assert sandbox.ask("api.test", "/mcp", "POST", fields, gzip.compress(call % (b"a" * (1 << 20)))).status == 200


def test_too_little_memory_is_a_load_error(world):
    run = world.outgate("check", world.write("p.yaml", "allow: [a.test]\nlimits: {memory: 512}"))
    assert run.status == 2 and "p.yaml:2" in run.stderr and "2 MiB or more" in run.stderr


@pytest.mark.parametrize("group, is_taken", [("ffdhe8192", False), ("X25519", True), ("P-256", True), ("P-384", True)])
def test_a_sandbox_cannot_choose_a_costly_key_exchange(world, group, is_taken):
    sandbox = world.sandbox("allow: [api.test]")
    said = sandbox.shell(f"openssl s_client -brief -tls1_3 -groups {group} -connect api.test:443 </dev/null 2>&1")
    assert ("CONNECTION ESTABLISHED" in said, "handshake failure" in said) == (is_taken, not is_taken)
