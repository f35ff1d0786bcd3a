"""The handshake is judged like any request, and the bytes after it are counted."""

import socket

import pytest

POLICY = """
    credentials: {ws: {hosts: ws.test, env: KEY, placeholder: placeholder}}
    allow: [{host: ws.test, paths: /live, websocket: true}, GET ws.test/page]"""
SWITCH = (
    "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: a\r\n\r\n"
)


def handshake(path, fields=""):
    return (
        f"GET {path} HTTP/1.1\r\nHost: ws.test\r\nConnection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\n{fields}\r\n"
    )


def greet_and_echo(request):
    request.wire.send(SWITCH + "first")
    for data in iter(request.wire.some, b""):
        request.wire.send(data)
    request.wire.send("last")
    request.wire.socket.close()


@pytest.fixture(autouse=True)
def key(world):
    world.env["KEY"] = "made-up-secret"


def test_no_frame_is_lost_and_the_placeholder_is_swapped(world):
    ws = world.origin("ws.test", handler=greet_and_echo)
    sandbox = world.sandbox(POLICY)
    with sandbox.tls("ws.test") as wire:
        wire.send(handshake("/live", "Authorization: Bearer placeholder\r\n") + "early")
        reply = wire.read_reply()
        assert (reply.status, reply.header("Upgrade"), reply.header("Sec-WebSocket-Accept")) == (101, "websocket", "a")
        assert wire.exactly(10) == b"firstearly"
        wire.send("placeholder")
        assert wire.exactly(11) == b"placeholder"
    assert ws.requests[0].header("Authorization") == "Bearer made-up-secret"
    outcome = sandbox.log.outcomes(1)[0]
    assert (outcome["status"], outcome["body_sent"]) == (101, 16) and outcome["received"] >= 21


def test_one_side_can_go_on_after_the_other_has_finished(world):
    world.origin("ws.test", handler=greet_and_echo)
    sandbox = world.sandbox(POLICY)
    with sandbox.connect("ws.test") as wire:
        wire.send(handshake("/live"))
        wire.read_reply()
        wire.socket.shutdown(socket.SHUT_WR)
        assert wire.rest() == b"firstlast"
    assert sandbox.log.outcomes(1)[0]["result"] == "complete"


@pytest.mark.parametrize(
    "path, fields, reason",
    [("/page", "", "request_not_allowed"), ("/live", "X-Api-Key: other\r\n", "foreign_credential")],
)
def test_a_handshake_that_no_rule_allows(world, path, fields, reason):
    ws = world.origin("ws.test", handler=greet_and_echo)
    sandbox = world.sandbox(POLICY)
    with sandbox.tls("ws.test") as wire:
        wire.send(handshake(path, fields))
        assert wire.read_reply().reason == reason
    assert ws.connections == [] and ("websocket: true" in sandbox.end().stderr) == (path == "/page")


def test_after_a_declined_upgrade_requests_are_still_judged(world):
    ws = world.origin("ws.test")
    with world.sandbox(POLICY).tls("ws.test") as wire:
        wire.send(handshake("/live") + "GET /private HTTP/1.1\r\nHost: ws.test\r\n\r\n")
        assert [wire.read_reply().status for _ in range(2)] == [200, 403]
    assert ws.targets == ["/live"]


def test_a_switch_that_was_not_asked_for_is_an_error(world):
    def switch_to_another(request):
        request.wire.send(SWITCH.replace("websocket", "h2c") if request.header("Upgrade") else SWITCH)

    world.origin("ws.test", handler=switch_to_another)
    with world.sandbox(POLICY).tls("ws.test") as wire:
        assert wire.ask("ws.test", "/live").reason == "upstream_malformed"
        wire.send(handshake("/live"))
        assert wire.read_reply().reason == "upstream_malformed"
