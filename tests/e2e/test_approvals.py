"""`ask` and `unlisted: ask`: nothing leaves without a yes, and a yes covers only what was shown."""

import json
import os
import select
import socket
from pathlib import Path

import pytest

from world.approvals import Tmux
from world.daemon import Daemon
from world.git import GitServer
from world.registries import Mirror
from world.run import eventually

REAL = "made-up-token-0123456789"
ASK = "unlisted: ask"
CREDENTIAL = "credentials: {api: {hosts: api.test, env: TOKEN, from: {env: TOKEN}}}\n"


@pytest.fixture
def api(world):
    world.env["TOKEN"] = REAL
    return world.origin("api.test")


def start(sandbox, target="/", method="GET", body="", fields="", host="api.test"):
    wire = sandbox.tls(host)
    length = f"Content-Length: {len(body)}\r\n" if body else ""
    wire.send(f"{method} {target} HTTP/1.1\r\nHost: {host}\r\n{fields}{length}\r\n{body}")
    return wire


def in_background(sandbox, command):
    """Gives a function that waits for its output."""
    sandbox.shell(f"rm -f done; (({command}) >output 2>&1; touch done) >/dev/null 2>&1 &")
    return lambda: eventually(lambda: sandbox.shell("test -e done && cat output && echo"))


def test_a_held_request_has_sent_nothing_and_its_answer_is_recorded(world, api, person, either_user):
    sandbox = world.sandbox(CREDENTIAL + ASK, "--session", "job")
    wire = start(sandbox, "/items?a=1", "POST", "text\x1b[2J", f"Authorization: Bearer {sandbox.env['TOKEN']}\r\n")
    held = person.next()
    assert (held["session"], held["method"], held["url"]) == ("job", "POST", "https://api.test/items?a=1")
    assert (held["account"], held["body_bytes"], held["rule"]) == ("api", 8, "POST api.test/items")
    assert "body (8 bytes): text\\x1b[2J" in person.outgate("approval", "list")
    assert api.connections == [] and world.resolver.questions == []
    person.answer("allow")
    assert wire.read_reply().status == 200 and api.requests[0].header("Authorization") == f"Bearer {REAL}"
    by = "uid:0" if either_user == "root" else "uid:1000"
    assert sandbox.log.crossings()[0]["approval"] == {"id": held["id"], "by": by, "for": "once"}
    assert sandbox.log.select(type="approval", id=held["id"], path="/items", body_bytes=8)
    assert sandbox.log.select(type="answer", id=held["id"], verdict="allow", by=by)
    log = sandbox.end().log.path
    for verb in ("verify", "report"):
        assert world.outgate("audit", verb, log).status == 0
    assert "held   http" in world.outgate("audit", "tail", "--no-follow", log).stdout
    assert "methods: [POST], paths: [/items]" in world.outgate("audit", "suggest", log).stdout


def test_once_lets_out_exactly_the_request_that_was_shown(world, api, person):
    sandbox = world.sandbox(ASK)
    first = start(sandbox, "/", "POST", "one")
    person.next()
    twin, other = start(sandbox, "/", "POST", "one"), start(sandbox, "/", "POST", "two")
    eventually(lambda: [held["waiting"] for held in person.held()] == [3])
    assert person.answer("allow")["body_start"] == "one"
    assert first.read_reply().status == 200
    assert {person.answer("deny")["body_start"] for _ in range(2)} == {"one", "two"}
    assert twin.read_reply().reason == other.read_reply().reason == "approval_denied"
    assert [request.body for request in api.requests] == [b"one"]


def test_an_answer_for_the_session_covers_that_method_and_path_alone(world, api, person):
    sandbox = world.sandbox(ASK)
    wires = [start(sandbox, f"/a?n={number}") for number in range(3)]
    eventually(lambda: [held["waiting"] for held in person.held()] == [3])
    person.answer("allow", "--for", "session")
    assert [wire.read_reply().status for wire in wires] == [200] * 3 and sandbox.ask("api.test", "/a").status == 200
    for target, method in (("/b", "GET"), ("/a", "DELETE")):
        wire = start(sandbox, target, method)
        person.answer("deny", "--for", "session")
        assert wire.read_reply().reason == sandbox.ask("api.test", target, method).reason == "approval_denied"
    assert len(api.requests) == 4


def test_a_retry_takes_the_answer_that_came_after_its_client_left(world, api, person):
    sandbox = world.sandbox(ASK)
    with start(sandbox, "/", "POST", "one"):
        person.next()
    eventually(lambda: person.next()["waiting"] == 0)
    person.answer("allow")
    assert api.connections == [] and sandbox.ask("api.test", "/", "POST", body=b"one").status == 200
    with start(sandbox, "/", "POST", "one"):
        assert person.next() and len(api.requests) == 1


def test_no_answer_is_a_no(world, api, person, clock):
    sandbox = world.sandbox(ASK)
    late = start(sandbox)
    held = person.next()
    clock.advance(sandbox, 301)
    assert late.read_reply().reason == "approval_timeout" and sandbox.log.select(type="answer", by="timeout")
    assert "no request" in world.outgate("approval", "allow", held["id"]).stderr
    with start(sandbox, "/other"):
        person.next()
        sandbox.end()
    assert person.held() == [] and api.connections == []


@pytest.mark.parametrize(
    "rule, target",
    [("DELETE api.test/items/*", path) for path in ("/items/1", "/ITEMS/1/", "/x/../items/1", "/%69tems/1")]
    + [("DELETE *.api.test", "/")],
)
def test_ask_wins_over_allow_however_the_request_is_spelt(world, person, rule, target):
    origin = world.origin("api.test", "www.api.test")
    host = "www.api.test" if "*." in rule else "api.test"
    sandbox = world.sandbox(f"allow: [{host}]\nask: ['{rule}']")
    assert sandbox.ask(host, target).status == 200
    wire = start(sandbox, target, "DELETE", host=host)
    person.answer("deny")
    assert wire.read_reply().reason == "approval_denied"
    form = "Content-Type: application/x-www-form-urlencoded\r\n"
    assert sandbox.ask(host, target, "POST", form, b"_method=DELETE").status == 403
    assert len(origin.requests) == 1


def test_some_things_are_never_put_to_anyone(world, api, person):
    world.origin("other.test")
    sandbox = world.sandbox(CREDENTIAL + f"{ASK}\ndeny: [api.test/no]\nask: [api.test/no]\nlimits: {{upload: 1kB}}")
    own = f"Authorization: Bearer {sandbox.env['TOKEN']}\r\n"
    assert sandbox.ask("api.test", "/no").reason == "denied_by_rule"
    assert sandbox.ask("api.test", fields="Authorization: Bearer a-strangers-token\r\n").status == 403
    assert sandbox.ask("other.test", fields=own).reason == "credential_misplaced"
    assert sandbox.ask("other.test", fields="X-HTTP-Method-Override: DELETE\r\n").status in (400, 403)
    assert sandbox.ask("other.test", method="POST", body=b"x" * 2000).reason == "limit_exceeded"
    assert not sandbox.log.select(type="approval") and api.connections == []


def test_an_address_that_is_not_public_is_not_put_to_anyone(world, api):
    world.reach = []
    sandbox = world.sandbox(ASK)
    assert sandbox.dial(api.address, 80).ask(api.address).reason == "address_not_allowed"
    assert not sandbox.log.select(type="approval") and api.connections == []


def test_a_flood_of_questions_is_refused_by_name(world, api, person):
    sandbox = world.sandbox(ASK)
    peer = sandbox.http2("api.test")
    streams = [peer.start(f"https://api.test/{number}") for number in range(65)]
    assert peer.finish(streams[-1])["outgate-reason"] == "limit_exceeded" and len(person.held()) == 64
    assert person.answer("allow")["url"] == "https://api.test/0"
    assert peer.finish(streams[0])[":status"] == "200" and api.targets == ["/0"]


def test_a_websocket_is_held_at_its_handshake(world, person):
    origin = world.origin("api.test", handler=lambda request: request.accept_websocket())
    fields = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: a2V5\r\n"
    wire = start(world.sandbox(ASK), "/live", fields=fields)
    assert "websocket: true" in person.next()["rule"] and origin.connections == []
    person.answer("allow")
    assert wire.read_head().status == 101


@pytest.mark.parametrize("policy", [ASK, "ask: [{host: 'db.test:5432', tunnel: tcp}]"])
def test_a_tunnel_is_held_for_each_connection(world, person, policy):
    server = world.server("db.test")
    server.listen(5432, lambda wire: wire.send("hello\r\n"))
    sandbox = world.sandbox(policy)
    with sandbox.connect("db.test", 5432):
        assert person.next()["url"] == "tcp://db.test:5432" and world.resolver.questions == []
    eventually(lambda: person.next()["waiting"] == 0)
    person.answer("allow")
    wire = sandbox.connect("db.test", 5432)
    assert wire.line() == "hello"
    wire = sandbox.connect("db.test", 5432)
    person.answer("deny")
    assert wire.rest() == b"" and server.connections == [5432]


@pytest.mark.parametrize("allowed", ["refs/heads/agent/*", "refs/heads/*"])
def test_a_push_to_main_waits_and_git_shows_why_it_was_refused(world, person, allowed):
    forge = GitServer(world, "git.test", "acme/app")
    rule = "[{git: git.test/acme/app, push: ['%s']}]"
    sandbox = world.sandbox(f"allow: {rule % allowed}\nask: {rule % 'refs/heads/main'}")
    work = "head -c 2M /dev/urandom > big && git add big && git commit -qm Work && git push origin HEAD:agent/a"
    assert "new branch" in sandbox.shell(f"git clone -q https://git.test/acme/app.git && cd app && {work}")
    assert not sandbox.log.select(type="approval")
    before = forge.state()
    output = in_background(sandbox, "git -C app push origin main")
    held = person.answer("deny")
    assert held["operation"] == "git push refs/heads/main" and "refs/heads/main]" in held["rule"]
    assert "main -> main (Outgate: approval_denied: it needs approval, and a person refused that)" in output()
    output = in_background(sandbox, "git -C app push origin main main:agent/b")
    if allowed == "refs/heads/*":
        person.answer("deny")
    assert "remote rejected" in output() and forge.state() == before
    output = in_background(sandbox, "git -C app push origin main")
    person.answer("allow")
    assert "rejected" not in output() and forge.state() != before


def test_a_plain_ask_rule_does_not_open_what_a_guard_refuses(world):
    forge = GitServer(world, "git.test", "acme/app")
    before = forge.state()
    script = "git clone -q https://git.test/acme/app.git; cd app; git commit -qm W --allow-empty; git push"
    run = world.run(
        f"allow: ['git:git.test/acme/app']\nask: ['PUT git.test', 'POST git.test/**/git-receive-pack']\n{ASK}", script
    )
    assert run.refusal == "operation_not_allowed" and not run.log.select(type="approval") and forge.state() == before


def call(name):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}}


@pytest.mark.parametrize(
    "allowed, asked, harmless, risky",
    [
        ("mcp_tools: '*'", "mcp_tools: erase", call("read"), [call("read"), call("erase")]),
        ("mcp_tools: read", "mcp_tools: erase", {"method": "initialize"}, call("erase")),
        ("graphql: mutation", "graphql: 'mutation:b'", {"query": "mutation {a}"}, {"query": "mutation {a x: b}"}),
    ],
)
def test_an_operation_is_held_also_among_others(world, api, person, allowed, asked, harmless, risky):
    sandbox = world.sandbox(f"allow: [{{host: api.test, {allowed}}}]\nask: [{{host: api.test, {asked}}}]")
    kind = "Content-Type: application/json\r\n"
    assert start(sandbox, "/", "POST", json.dumps(harmless), kind).read_reply().status == 200
    wire = start(sandbox, "/", "POST", json.dumps(risky), kind)
    person.answer("deny")
    assert wire.read_reply().reason == "approval_denied" and len(api.requests) == 1


def test_a_plain_allow_rule_hides_no_operation_from_an_ask_rule(world, api, person):
    rules = "[{host: api.test, paths: /mcp, mcp_tools: erase}, {host: api.test, paths: /g, graphql: ['mutation:b*']}]"
    sandbox = world.sandbox(f"allow: [api.test]\nask: {rules}")
    kind = "Content-Type: application/json\r\n"
    wire = start(
        sandbox, "/mcp", "POST", json.dumps(call("erase")), kind + "Mcp-Method: tools/call\r\nMcp-Name: read\r\n"
    )
    assert person.answer("deny")["operation"] == "tools/call erase" and wire.read_reply().status == 403
    for text in ("mutation {a b}", "mutation {a b2}", "mutation {", "mutation {{"):
        wire = start(sandbox, "/g", "POST", json.dumps({"query": text}), kind)
        assert person.answer("allow", "--for", "session")["rule"] == "" and wire.read_reply().status == 200


@pytest.mark.parametrize("target", ["/repo/right?x=1", "/repo/RIGHT", "/repo/right/x/y", "/repo/x/../right"])
def test_nor_a_package(world, person, target):
    mirror = Mirror(world)
    sandbox = world.sandbox(f"allow: [mirror.test]\nask: [{{packages: npm, registry: '{mirror.url}', only: right}}]")
    assert sandbox.ask("mirror.test", "/repo/left").status == 404
    with start(sandbox, target, host="mirror.test"):
        assert person.next() and "right" not in mirror.seen.lower()


PUSH = f"0066{'a' * 40} {'b' * 40} refs/heads/main\n0000"


@pytest.mark.parametrize(
    "target, first, second",
    [
        ("/", ("{}", "X-Amz-Target: Get\r\n"), ("{}", "X-Amz-Target: Delete\r\n")),
        ("/a/git-receive-pack", (PUSH,), (PUSH + "more",)),
    ],
)
def test_a_retry_cannot_change_what_was_approved(world, api, person, target, first, second):
    sandbox = world.sandbox(ASK)
    with start(sandbox, target, "POST", *first):
        person.next()
    eventually(lambda: person.next()["waiting"] == 0)
    approved = person.answer("allow")
    with start(sandbox, target, "POST", *second):
        assert person.next()["id"] != approved["id"] and api.connections == []


def test_an_approved_post_cannot_act_as_another_method(world, api, person):
    sandbox = world.sandbox(f"{ASK}\nask: [DELETE api.test]")
    form = "Content-Type: application/x-www-form-urlencoded\r\n"
    wire = start(sandbox, "/", "POST", "a=1", form)
    person.answer("allow", "--for", "session")
    assert wire.read_reply().status == 200
    assert sandbox.ask("api.test", "/", "POST", form, b"_method=DELETE").status == 403 and len(api.requests) == 1


def test_a_push_to_a_repository_that_no_allow_rule_has_is_held_from_its_first_request(world, api, person):
    sandbox = world.sandbox("ask: [{git: api.test/acme/*, push: [refs/heads/main]}]")
    with start(sandbox, "/acme/any/info/refs?service=git-receive-pack"):
        assert person.next()["rule"] == "" and api.connections == []


def test_a_package_is_asked_about_before_its_name_leaves(world, person):
    mirror = Mirror(world)
    for name in ("left", "right"):
        mirror.npm(name, "1.0.0")
    rule = f"packages: npm, registry: '{mirror.url}'"
    sandbox = world.sandbox(f"allow: [{{{rule}, only: left}}]\nask: [{{{rule}}}]")
    wire = start(sandbox, "/repo/right", host="mirror.test")
    assert "only: [right]" in person.next()["rule"] and "right" not in mirror.seen
    person.answer("allow", "--for", "session")
    assert wire.read_reply().status == sandbox.ask("mirror.test", "/repo/right/-/right-1.0.0.tgz").status == 200


def test_a_rule_that_is_added_settles_what_waits_and_needs_no_secret(world, api, person):
    sandbox = world.sandbox(CREDENTIAL + ASK, "--session", "job")
    del world.env["TOKEN"]
    own = f"Authorization: Bearer {sandbox.env['TOKEN']}\r\n"
    yes, no = start(sandbox, "/yes", fields=own), start(sandbox, "/no")
    eventually(lambda: len(person.held()) == 2)
    person.outgate("session", "deny", "job", "api.test/no")
    person.outgate("session", "allow", "job", "GET api.test")
    assert (yes.read_reply().status, no.read_reply().reason, person.held()) == (200, "denied_by_rule", [])
    assert api.requests[0].header("Authorization") == f"Bearer {REAL}"
    assert "not a method" in world.outgate("session", "allow", "job", "GTE api.test").stderr
    assert "did you mean `job`" in world.outgate("session", "show", "jobs").stderr


def test_a_run_is_controlled_by_name_unless_it_says_no(world, api, person):
    sandbox = world.sandbox("allow: [other.test]", "--session", "job")
    world.sandbox(None, "--session", "closed", "--no-control")
    assert [session["name"] for session in person.sessions()] == ["job"]
    person.outgate("session", "allow", "job", "api.test")
    assert sandbox.ask("api.test").status == 200
    assert "could answer for itself" in world.outgate("session", "update", "job", "--unlisted", "ask").stderr
    person.outgate("session", "suspend", "job")
    assert sandbox.lookup("api.test").addresses == []
    person.outgate("session", "end", "job")
    eventually(lambda: person.sessions() == [])
    assert "nobody could answer" in world.run(ASK, "true", "--no-control").stderr


def test_notify_runs_for_a_daemons_session_and_follows_an_update(world, api, person):
    daemon = Daemon(world)
    world.reach, world.env["OUTGATE_CONTROL"] = [], str(daemon.path)
    policy = ASK + "\napprovals: {notify: [sh, -c, 'touch %s']}"
    sandbox = world.sandbox(policy % "first", "--control", daemon.path, "--session", "job")
    with start(sandbox, "/a"):
        eventually((world.home / "first").exists)
    person.outgate("session", "update", "job", "--policy", world.write("next.yaml", policy % "second"))
    with start(sandbox, "/b"):
        eventually((world.home / "second").exists)


def test_a_daemons_session_asks_too(world, api, person):
    daemon = Daemon(world)
    world.env["OUTGATE_CONTROL"] = str(daemon.path)
    sandbox = daemon.sandbox("job", {"ask": ["api.test"]})
    wire = start(sandbox)
    assert person.answer("allow")["session"] == "job" and wire.read_reply().status == 200
    daemon.must("POST", "job/rules", {"deny": "api.test"})
    assert sandbox.lookup("api.test").addresses == []


@pytest.mark.parametrize(
    "before, after",
    [
        ("# Mine\nallow:\n- a.test  # Why\n\n# Next\nunlisted: ask", "- a.test  # Why\n- GET api.test/a\n\n# Next\n"),
        ("\ufeffallow:\r\n    - a.test\r\nunlisted: ask\r\n", "    - a.test\r\n    - GET api.test/a\r\n"),
        ("allow: [a.test]  # [Why]\nunlisted: ask\n", "allow: [a.test, GET api.test/a]  # [Why]\n"),
        ("unlisted: ask  # Why", "unlisted: ask  # Why\nallow:\n  - GET api.test/a\n"),
    ],
)
def test_a_saved_rule_keeps_the_file_as_it_was_written_and_read_only(world, api, person, before, after):
    file = world.home / "own.yaml"
    file.write_bytes(before.encode())
    sandbox = world.sandbox(None, "--policy", file)
    wire = start(sandbox, "/a")
    person.answer("allow", "--save", file)
    assert wire.read_reply().status == 200 and after in file.read_bytes().decode().replace('"', "")
    assert "Read-only" in sandbox.shell("echo >> own.yaml")
    assert world.outgate("check", file, "--request", "api.test/a").status == 0
    assert world.outgate("check", file, "--request", "api.test/b").status == 3


def test_hostile_text_stays_text_in_a_saved_rule_and_for_notify(world, api, person):
    tell = world.write("tell", '#!/bin/sh\nprintf "%s\\n" "$#" "$1" "$2" > told.tmp; mv told.tmp told')
    tell.chmod(0o755)
    sandbox = world.sandbox(f"{ASK}\napprovals: {{notify: [{tell}, Title]}}", "--session", "job")
    wire = start(sandbox, "/*,'}]$(id)<b>&")
    held = person.answer("allow", "--save", "policy.yaml")
    assert wire.read_reply().status == 200
    assert world.outgate("check", "policy.yaml", "--request", "api.test/x,'}]$(id)<b>&").status == 3
    eventually((world.home / "told").exists)
    line = f"Session job asks: GET https://api.test/%2A,%27%7D%5D%24%28id%29%3Cb%3E%26 as anonymous, id {held['id']}"
    assert (world.home / "told").read_text().splitlines() == ["2", "Title", line]
    assert sandbox.log.select(kind="lookup", operation="notify") and "Read-only" in sandbox.shell("echo >> tell")


@pytest.mark.parametrize(
    "answer, reason",
    [('{"result": true}', None), ('{"result": false}', "approval_denied"), ('{"result": "ask"}', None)]
    + [(text, "decider_unavailable") for text in ("{}", '{"result": "true"}', '{"result":false,"result":true}', None)],
)
def test_a_decider_is_asked_first(world, api, person, answer, reason):
    ports = [8181] if answer else []
    decider = world.origin(
        address="127.0.0.1", http=ports, https=[], handler=lambda one: (one.read_body(), one.reply(answer.encode()))
    )
    sandbox = world.sandbox(
        f"{ASK}\napprovals: {{decider: {{url: 'http://127.0.0.1:8181/v1/data/d'}}}}", "--session", "job"
    )
    wire = start(sandbox, "/a?secret", "PUT", "text")
    if answer and "ask" in answer:
        person.answer("allow")
    assert wire.read_reply().reason == reason and len(api.requests) == (reason is None)
    assert sandbox.log.crossings("lookup")[0]["port"] == 8181
    for request in decider.requests:
        assert json.loads(request.body)["input"] == {
            **{"session": "job", "labels": {}, "method": "PUT", "host": "api.test", "port": 443, "path": "/a"},
            **{"account": "anonymous", "operation": "", "receiver": "api.test", "body_bytes": 4},
        }


def test_nothing_leads_the_sandbox_to_the_decider(world):
    decider = world.origin("alias.test", address="127.0.0.1", http=[8181], https=[])
    policy = f"{ASK}\napprovals: {{decider: {{url: 'http://localhost:8181/'}}}}\n"
    for more in ("forward: ['1:8181']", "allow: [{host: a.test, to: '127.0.0.2:8181'}]"):
        assert "leads to the decider" in world.run(policy + more, "true").stderr
    sandbox = world.sandbox(policy + "allow: [{host: 'alias.test:8181', addresses: 127.0.0.0/8}]")
    assert sandbox.connect("alias.test", 8181).ask("alias.test:8181").reason == "address_not_allowed"
    assert decider.connections == []


def test_the_sandbox_cannot_answer_for_itself(world, api, person, either_user):
    tmux = Tmux(world)
    sandbox = world.sandbox(ASK, "--session", "job")
    world.sandbox(None, "--session", "later")
    tmux.start("watch", world.outgate_path, "watch")
    start(sandbox).reset()
    held = person.next()
    tmux.wait_for("watch", "y allow once")
    terminal = tmux("display", "-p", "-t", "watch", "#{pane_tty}").strip()
    attempts = [f"{world.outgate_path} approval allow {held['id']}", f"{world.outgate_path} session allow job api.test"]
    attempts += ["tmux send-keys -t watch y", f"test -c {terminal}"]
    for session in person.sessions():
        attempts += [f"curl -f --unix-socket {session['control']} http://outgate/v1/approvals"]
        attempts += [f"test -e /proc/{sandbox.process.pid}/root{session['control']}"]
    assert len(attempts) == 8
    for attempt in attempts:
        assert sandbox.shell(f"{attempt} >/dev/null 2>&1 || echo failed") == "failed\n", attempt
    # Even one that could see the socket, as an attached sandbox may.
    with sandbox.open(socket.AF_UNIX) as inside:
        inside.connect(person.sessions()[0]["control"])
        inside.sendall(b"GET /v1/approvals HTTP/1.1\r\nHost: outgate\r\n\r\n")
        assert inside.recv(4096).startswith(b"HTTP/1.1 403")
    assert person.held()[0]["id"] == held["id"] and api.connections == []


def test_a_socket_that_a_sandbox_plants_is_sent_nothing(world, person):
    sandbox = world.sandbox(None, "--session", "job")
    real = Path(person.sessions()[0]["control"])
    beside = real.with_name(f"{os.getpid()}-{real.name.partition('-')[2]}")
    with sandbox.open(socket.AF_UNIX) as first, sandbox.open(socket.AF_UNIX) as second:
        first.bind(str(beside))
        first.listen()
        assert [session["name"] for session in person.sessions()] == ["job"]
        assert select.select([first], [], [], 0)[0] == []
        real.unlink()
        second.bind(str(real))
        second.listen()
        assert "replaced by another program's" in world.outgate("session", "list", "--all").stderr
        assert second.accept()[0].recv(1) == b""
