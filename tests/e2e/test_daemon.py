"""`serve` and the control API."""

import json
import signal
import socket
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml

from world.authority import Authority
from world.daemon import Daemon
from world.run import AuditLog, eventually
from world.wire import CUT_OFF, Wire

API = yaml.safe_load((Path(__file__).parents[2] / "docs/openapi.yaml").read_text())
KEYED = "credentials: {api: {hosts: api.test, env: KEY}}\nallow: [api.test]"


@pytest.fixture
def daemon(world):
    return Daemon(world, "--threads", "2", "--metrics", "127.0.0.1:9464")


def key_of(sandbox):
    return f"Authorization: Bearer {sandbox.env['KEY']}"


def test_every_route_answers_as_its_description_says(world, daemon):
    inside = world.agent(["unshare", "-n"])
    order = json.loads((Path(__file__).parents[1] / "fixtures/api-v1-session.json").read_text())
    calls = [
        ("POST", "", order, 201),
        ("POST", "", order, 409),
        ("POST", "", {"policy": 1}, 400),
        ("POST", "/{name}/attach", {"pid": inside.process.pid}, 200),
        ("POST", "/{name}/attach", {"pid": inside.process.pid}, 409),
        ("GET", "", b"", 200),
        ("GET", "/{name}", b"", 200),
        ("PUT", "/{name}/secrets/{credential}", {"value": "made-up-second"}, 200),
        ("DELETE", "/{name}/secrets/{credential}", b"", 200),
        ("POST", "/{name}/keepers/{credential}", b"", 400),
        ("GET", "/{name}/activity", b"", 200),
        ("POST", "/{name}/rules", {"deny": ["a.test"]}, 200),
        ("POST", "/{name}/rules", {"allow": [1]}, 400),
        ("PUT", "/{name}/policy", {"allow": []}, 200),
        ("PUT", "/{name}/policy", "allow: [{", 400),
        ("DELETE", "/{name}/secrets/{credential}", b"", 404),
        ("POST", "/{name}/suspend", b"", 200),
        ("POST", "/{name}/resume", b"", 200),
        ("DELETE", "/{name}", b"", 200),
        ("GET", "/{name}/events", b"", 404),
    ]
    resolver = jsonschema.RefResolver.from_schema(API)
    for method, route, body, status in calls:
        reply = daemon.call(method, route.format(name="job-1", credential="api")[1:], body)
        assert reply.status == status, (method, route, reply.body)
        answers = API["paths"]["/v1/sessions" + route][method.lower()]["responses"]
        described = resolver.resolve(answers[str(status) if status < 400 else "4XX"]["$ref"])[1]
        jsonschema.validate(
            json.loads(reply.body), described["content"]["application/json"]["schema"], resolver=resolver
        )
    routes = {
        (method.upper(), path) for path, item in API["paths"].items() for method in item if method != "parameters"
    }
    approvals = {("GET", "/v1/approvals"), ("POST", "/v1/approvals/{id}")}  # test_approvals.py uses these.
    assert routes == {(method, "/v1/sessions" + route) for method, route, _, _ in calls} | approvals
    jsonschema.validate(order, API["components"]["schemas"]["Order"], resolver=resolver)
    log = AuditLog(world.home / ".local/state/outgate/job-1.jsonl")
    assert [
        record["event"] for record in log.records
    ] == "start attach rotate revoke policy policy suspend resume end".split()
    assert log.records[0]["labels"] == order["labels"] and log.path.read_bytes().isascii()


def test_a_bad_request_names_its_cause_and_changes_nothing(world, daemon):
    daemon.create("a", "allow: [a.test]")
    before = daemon.must("GET"), sorted(world.root.rglob("*"))
    dead = subprocess.Popen(["true"])
    dead.wait()
    for route, body, cause in [
        ("", b"{", "not valid JSON"),
        ("", {"polcy": ""}, "did you mean `policy`"),
        ("", {"name": "../x"}, "cannot name a session"),
        ("", {"name": "a"}, "a session `a` already"),
        ("", {"policy": "allow:\n- {hots: a}"}, "policy:2: "),
        ("", {"policy": KEYED}, "lacks the credential `api`"),
        ("", {"policy": KEYED, "secrets": {"api": "a\nb"}}, "line break"),
        ("", {"secrets": {"api": "made-up"}}, "does not name"),
        (
            "",
            {"policy": {"credentials": {"a": {"hosts": "a.test", "from": {"command": ["touch", "ran"]}}}}},
            "refuses `from`",
        ),
        ("", {"policy": "allow: [packages:npm]"}, "`registry`"),
        ("", {"policy": "allow: [{packages: pypi, lockfile: /etc/passwd}]"}, "reads no file"),
        ("", {"ttl": "soon"}, "not a duration"),
        ("", {"labels": {"a": 1}}, "`labels`"),
        ("", {"listen": "127.0.0.1:9464"}, "in use"),
        ("", {"listen": str(world.root / "made.sock"), "audit": "/nowhere/log"}, "cannot open the audit log"),
        ("", {"ca": {"cert": "x", "key": "y"}}, "no PEM certificate"),
        ("a/attach", {}, "one of `pid` and `netns`"),
        ("a/attach", {"pid": dead.pid}, "no running process"),
        ("a/attach", {"pid": daemon.process.pid}, "own network namespace"),
        ("a/attach", {"netns": "/etc/passwd"}, "not a network namespace"),
        ("b/attach", {"pid": 1}, "no session `b`"),
        ("a/stop", b"", "has no POST"),
    ]:
        reply = daemon.call("POST", route, body)
        assert 400 <= reply.status < 500 and cause in json.loads(reply.body)["error"], reply.body
    assert (daemon.must("GET"), sorted(world.root.rglob("*"))) == before


def test_a_reload_reaches_open_connections_and_disturbs_no_other(world, daemon):
    sent = []

    def serve(request):
        if request.header("Upgrade"):
            request.accept_websocket()
            return echo(request.wire)
        if request.target != "/stream":
            return request.reply()
        request.read_body()
        request.start_stream()
        sent.append(request.wire)

    def echo(wire):
        for data in iter(wire.some, b""):
            sent.append(data)
            wire.send(data)

    origin = world.origin("a.test", "llm.test", handler=serve)
    origin.listen(9000, echo)
    stays = "{service: openai, host: llm.test}, {host: llm.test, paths: /stream, graphql: query, upload: 1MB}"
    sandbox = daemon.sandbox(
        "s", f"allow: [{{host: a.test, websocket: true}}, {{host: 'a.test:9000', tunnel: tcp}}, {stays}]"
    )
    kept, socket_, tunnel, stream = (
        sandbox.tls("a.test"),
        sandbox.tls("a.test"),
        sandbox.connect("a.test", 9000),
        sandbox.tls("llm.test"),
    )
    assert kept.ask("a.test").status == 200
    assert socket_.ask("a.test", fields="Connection: upgrade\nUpgrade: websocket").status == 101
    tunnel.send(b"1")
    assert tunnel.some() == b"1"
    stream.send(
        "POST /stream HTTP/1.1\r\nHost: llm.test\r\nContent-Type: application/graphql\r\nContent-Length: 3\r\n\r\n{a}"
    )
    parts = stream.body_parts(stream.read_head())
    uploaded = daemon.must("GET", "s")["upload"]

    assert daemon.call("PUT", "s/policy", "allow: [{").status == 400 and kept.ask("a.test").status == 200
    daemon.must("PUT", "s/policy", f"# Moved down a line.\nallow: [{stays}]")
    assert kept.some() == b""
    for wire in (socket_, tunnel):
        with pytest.raises(CUT_OFF):
            wire.send(b"late")
            wire.exactly(1)
    sent[1].send_chunk(b"still here")
    assert next(parts) == b"still here" and b"late" not in sent and sandbox.lookup("a.test").addresses == []
    assert daemon.must("GET", "s")["upload"]["bytes"] >= uploaded["bytes"] > 0
    assert [outcome["reason"] for outcome in sandbox.log.select(result="refused")] == ["host_not_allowed"] * 2

    daemon.must("PUT", "s/policy", "allow: [{host: llm.test, paths: /stream, graphql: mutation}]")
    with pytest.raises(CUT_OFF):
        next(parts)


def test_a_request_that_waits_for_its_body_meets_the_new_policy_and_budgets_survive(world, daemon):
    api = world.origin("api.test")
    rule = "{host: api.test, paths: /g, upload: 200, graphql: %s}"
    sandbox = daemon.sandbox("s", f"allow: [{rule % 'mutation'}]")
    assert (
        sandbox.ask("api.test", "/g", "POST", "Content-Type: application/graphql", b"mutation{a}" + b" " * 100).status
        == 200
    )
    wire = sandbox.tls("api.test")
    wire.send(
        "POST /g HTTP/1.1\r\nHost: api.test\r\nContent-Type: application/graphql\r\n"
        "Content-Length: 11\r\nExpect: 100-continue\r\n\r\n"
    )
    assert wire.read_head().status == 100
    daemon.must("PUT", "s/policy", f"allow: [b.test, {rule % 'query'}]")
    wire.send("mutation{a}")
    assert wire.read_reply().reason == "operation_not_allowed"
    assert (
        sandbox.ask("api.test", "/g", "POST", "Content-Type: application/graphql", b"{a}" + b" " * 100).reason
        == "limit_exceeded"
    )
    assert len(api.requests) == 1


def test_a_rotated_or_deleted_secret_is_used_no_more(world, daemon):
    api = world.origin(
        "api.test",
        handler=lambda request: request.start_stream() if "open" in request.target else request.reply(b"made-up-first"),
    )
    sandbox = daemon.sandbox("s", KEYED, secrets={"api": "made-up-first"})
    wire, stream = sandbox.tls("api.test"), sandbox.tls("api.test")
    assert (
        wire.ask("api.test", fields=key_of(sandbox)).status
        == stream.ask("api.test", "/open", "HEAD", key_of(sandbox)).status
    )
    stream.send(f"GET /open HTTP/1.1\r\nHost: api.test\r\n{key_of(sandbox)}\r\n\r\n")
    stream.read_head()
    assert daemon.must("PUT", "s/secrets/api", "made-up-second\n")["env"]["KEY"] == sandbox.env["KEY"]
    assert b"made-up" not in wire.ask("api.test", fields=key_of(sandbox)).body and len(sandbox.log.outcomes(3)) == 3
    daemon.must("DELETE", "s/secrets/api")
    assert wire.ask("api.test", fields=key_of(sandbox)).reason == "credential_revoked"
    assert sandbox.log.outcomes(4)[2]["reason"] == "credential_revoked"
    assert [request.header("Authorization")[-5:] for request in api.requests] == ["first"] * 3 + ["econd"]

    daemon.must("PUT", "s/policy", "allow: [api.test]")
    assert wire.ask("api.test", fields=key_of(sandbox)).reason == "foreign_credential"
    daemon.must("PUT", "s/policy", {"policy": KEYED, "secrets": {"api": "made-up-third"}})
    assert wire.ask("api.test", fields=key_of(sandbox)).status == 200 and "third" in api.requests[-1].header(
        "Authorization"
    )


def test_suspension_closes_everything_until_it_is_lifted(world, daemon):
    api = world.origin("api.test")
    sandbox = daemon.sandbox("s", "allow: [api.test]")
    wire, later = sandbox.tls("api.test"), sandbox.lookup("api.test").addresses[0]
    assert daemon.must("POST", "s/suspend")["state"] == "suspended" and wire.some() == b""
    assert sandbox.dial(later, 80).ask("api.test").reason == "session_suspended" and api.connections == []
    daemon.must("POST", "s/resume")
    assert sandbox.ask("api.test").status == 200


def test_sessions_cannot_use_what_is_anothers(world):
    daemon, api, other = Daemon(world, "--threads", "1"), world.origin("api.test"), world.origin("other.test")
    first = daemon.sandbox("a", KEYED.replace("[api.test]", "[api.test, other.test]"), secrets={"api": "made-up-first"})
    second = daemon.sandbox("b", KEYED, secrets={"api": "made-up-second"})
    for sandbox in (first, second):
        assert sandbox.ask("api.test", fields=key_of(sandbox)).status == 200
    assert len(api.connections) == 2 and first.ca != second.ca
    assert second.ask("api.test", fields=key_of(first)).reason == "foreign_credential"
    assert second.dial(first.lookup("other.test").addresses[0], 80).ask("other.test").reason and other.connections == []
    assert {record["session"] for record in second.log.records} == {"b"}

    curl = f"curl -s --unix-socket {daemon.path} -X DELETE http://outgate/v1/sessions/a"
    assert "a sandbox may not" in second.shell(curl) and "another network namespace" in second.shell(
        f"unshare -n {curl}"
    )
    first.end()
    eventually(lambda: daemon.call("GET", "a").status == 404)
    third = daemon.sandbox("a2", KEYED, secrets={"api": "made-up-third"})
    assert third.ask("api.test", fields=key_of(first)).reason == "foreign_credential"


def test_a_session_ends_with_its_ttl_or_its_namespace_and_frees_everything(world, daemon):
    world.origin("api.test")
    before = daemon.usage()
    daemon.create("timed", "", ttl=0.1)
    daemon.create("named", "")
    daemon.create("twice", "")
    assert world.execute(["ip", "netns", "add", "box"]).status == 0
    daemon.must("POST", "named/attach", {"netns": "/run/netns/box"})
    assert b"attached already" in daemon.call("POST", "twice/attach", {"netns": "/run/netns/box"}).body
    world.execute(["ip", "netns", "delete", "box"])
    sandbox = daemon.sandbox("used", "allow: [api.test]")
    assert sandbox.ask("api.test").status == 200
    sandbox.end()
    daemon.must("DELETE", "twice")
    eventually(lambda: daemon.must("GET") == {"sessions": []} and daemon.usage() == before)
    assert {daemon.log(name).records[-1]["event"] for name in ("timed", "named", "used")} == {"end"}


def test_an_explicit_proxy_demands_its_password_and_keeps_the_socket_open(world, daemon):
    api = world.origin("git.test")
    session = daemon.create("s", "allow: [git.test]\nlimits: {denials: 1}", listen="127.0.0.1:0")
    world.write("ca.pem", session["ca_pem"])
    proxy, curl = session["proxy"], ["curl", "-sS", "--cacert", "ca.pem", "https://git.test/", "-x"]
    with Wire(socket.create_connection(("127.0.0.1", int(proxy.rpartition(":")[2])))) as wire:
        for request in (
            ("git.test:443", "CONNECT"),
            ("http://git.test/", "GET"),
            ("http://outgate.internal/why", "GET"),
        ):
            reply = wire.ask("git.test", *request, "Proxy-Authorization: Basic czp3cm9uZw==")
            assert (reply.status, reply.header("Proxy-Authenticate")) == (407, 'Basic realm="Outgate"')
    assert world.execute([*curl, proxy.replace("http://s:", "socks5h://s:x")]).status != 0 and api.connections == []
    for words in ([proxy, "--proxy-anyauth"], [proxy.replace("http", "socks5h")]):
        assert world.execute([*curl, *words]).stdout == "ok"

    path = world.root / "proxy.sock"
    daemon.create("u", "allow: [git.test]", listen=str(path))
    assert world.execute(["curl", "-s", "http://git.test/", "-x", f"socks5h://localhost{path}"]).stdout == "ok"
    assert path.stat().st_mode & 0o777 == 0o600 and daemon.must("DELETE", "u") and not path.exists()


def test_events_are_the_logs_own_lines_and_a_slow_reader_is_dropped(world, daemon):
    sandbox = daemon.sandbox("s", "")
    quick, slow = daemon.connect(), daemon.connect()
    heads = []
    for wire in (quick, slow):
        wire.send("GET /v1/sessions/s/events HTTP/1.1\r\n\r\n")
        heads.append(wire.read_head())
    sandbox.lookup("no.test")
    assert json.loads(next(quick.body_parts(heads[0]))) == sandbox.log.records[-1]
    with sandbox.connect("outgate.internal") as wire:
        for _ in range(400):
            wire.ask("no.test", "/" + "x" * 15000)
    assert json.loads(b"".join(slow.body_parts(heads[1])).splitlines()[-1])["type"] == "dropped"
    assert len(sandbox.log.crossings()) == 400


def test_metrics_count_and_hold_no_text_of_a_sandbox(world, daemon):
    world.origin("api.test")
    sandbox = daemon.sandbox("chosen-name", "allow: [GET api.test]")
    assert [sandbox.ask("api.test", "/chosen", method).status for method in ("GET", "PUT")] == [200, 403]
    sandbox.log.outcomes(1)
    text = world.execute(["curl", "-s", "127.0.0.1:9464/healthz", "127.0.0.1:9464/metrics"]).stdout
    assert text.startswith("ok\n") and "chosen" not in text and "api.test" not in text
    assert {
        'outgate_crossings_total{kind="http",reason="request_not_allowed",verdict="deny"} 1',
        "outgate_received_bytes_total 2",
        "outgate_crossing_duration_seconds_count 1",
        "outgate_sessions 1",
        "outgate_lookups_total 0",
        "outgate_audit_failures_total 0",
    } <= set(text.splitlines())


def test_sigterm_drains_and_rotation_keeps_the_chain(world):
    waiting = []
    world.origin("api.test", handler=waiting.append)
    shared = world.logs / "all.jsonl"
    daemon = Daemon(world, "--audit", shared)
    sandbox = daemon.sandbox("a", "allow: [api.test]", audit=None)
    daemon.create("b", "", audit=str(shared))
    wire = sandbox.tls("api.test")
    shared.rename(old := world.logs / "old.jsonl")
    daemon.process.send_signal(signal.SIGHUP)
    eventually(shared.exists)
    wire.send("GET / HTTP/1.1\r\nHost: api.test\r\n\r\n")
    eventually(lambda: waiting)
    daemon.process.terminate()
    eventually(lambda: not daemon.path.exists())
    waiting[0].reply()
    assert wire.read_reply().status == 200 and daemon.process.wait(30) == 0
    joined = AuditLog(world.write("joined", old.read_text() + shared.read_text()))
    assert joined.outcomes()[0]["result"] == "complete" and len(joined.select(event="end")) == 2


def test_after_a_crash_there_is_no_network_until_a_new_daemon_takes_over(world):
    api, daemon = world.origin("api.test"), Daemon(world)
    assert "in use by a running program" in world.outgate("serve", "--control", daemon.path).stderr
    (folder := world.root / "lasting").mkdir()
    lasting = Authority(folder)
    policy = KEYED.replace("env: KEY", "env: KEY, placeholder: lasting-placeholder")
    order = {
        "secrets": {"api": "made-up-first"},
        "ca": {"cert": lasting.certificate.read_text(), "key": lasting.key_file.read_text()},
    }
    sandbox = daemon.sandbox("s", policy, **order)
    fetch = f'curl -s -m 20 --cacert {lasting.certificate} -H "X-Api-Key: $KEY" https://api.test/'
    assert sandbox.shell(fetch) == "ok"
    daemon.stop(signal.SIGKILL)
    assert sandbox.shell(f"{fetch}; {fetch} --connect-to ::{api.address}:") == "" and len(api.requests) == 1

    daemon = Daemon(world)
    daemon.create("s", policy, **order)
    daemon.must("POST", "s/attach", {"pid": sandbox.process.pid})
    assert (
        sandbox.shell(f"{fetch}; {fetch} -x $OUTGATE_PROXY") == "okok" and len(sandbox.log.select(event="start")) == 2
    )


def test_the_command_line_drives_it(world, daemon):
    api = world.origin("api.test")
    world.env |= {"OUTGATE_CONTROL": str(daemon.path)}
    world.write("p.yaml", "# Café\n" + KEYED.replace("env: KEY", "env: KEY, from: {file: key}"))
    world.write("key", "made-up-first")

    def session(*words):
        run = world.outgate("session", *words)
        assert run.status == 0, run.stderr
        return run.stdout

    made = json.loads(
        session("create", "job", "--policy", "p.yaml", "--label", "team=a", "--env-file", "env", "--ca-out", "ca.pem")
    )
    inside = world.agent(["unshare", "-n", "env", *(world.home / "env").read_text().split()])
    assert (
        world.outgate("attach", "--control", daemon.path, "--session", "job", "--pid", str(inside.process.pid)).stdout
        == "ready\n"
    )
    world.write("key", "made-up-second")
    session("update", "job", "--policy", "p.yaml", "--deny", "api.test/no")
    assert inside.shell('curl -s -H "X-Api-Key: $KEY" https://api.test/') == "ok" and "second" in str(api.requests)
    assert AuditLog(Path(made["audit"])).crossings()[0]["rules"] == ["p.yaml:3"]
    session("suspend", "job")
    assert session("list").splitlines()[1].split()[:4] == ["job", "suspended", "yes", "1"]
    session("resume", "job")
    session("update", "job", "--revoke", "api")
    assert json.loads(session("show", "job"))["labels"] == {"team": "a"}
    session("end", "job")
    assert "no session `job`" in world.outgate("session", "show", "job").stderr


def test_run_can_use_the_daemon(world, either_user):
    api = world.origin("api.test")
    world.env["KEY"] = "made-up-first"
    reach, world.reach = " ".join(world.reach), []
    outgate = f"{world.outgate_path} %s --control {world.root}/c.sock"
    script = (
        f'curl -s -H "X-Api-Key: $KEY" https://api.test/ no.test; test -S {world.root}/c.sock; echo " $? $KEY"; exit 7'
    )
    world.write("p.yaml", KEYED)
    run = world.execute(
        [
            *world.launcher,
            "bash",
            "-c",
            f"""{outgate % 'serve'} {reach} --quiet & until [ -S {world.root}/c.sock ]; do sleep 0.01; done
            {outgate % 'run'} --policy p.yaml --audit log -- bash -c "$0"; echo $?
            {outgate % 'session list'}; kill $!; wait""",
            script,
        ]
    )
    assert run.stdout.startswith("ok 1 outgate_") and run.stdout.splitlines()[1:][0] == "7", run.stderr
    assert len(run.stdout.splitlines()) == 3 and api.requests[0].header("X-Api-Key") == "made-up-first"
    assert "--allow 'no.test'" in run.stderr and "1 allowed, 2 refused" in run.stderr
    assert AuditLog(world.home / "log").records[-1]["event"] == "end"
