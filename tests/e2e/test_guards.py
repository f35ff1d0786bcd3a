"""Promise 11: a broad rule cannot open what a narrow one refuses."""

import json
import re
import subprocess

import pytest

from world.git import GitServer
from world.run import eventually

JSON = "Content-Type: application/json"
FORM = "Content-Type: application/x-www-form-urlencoded"
MULTIPART = "Content-Type: multipart/form-data; boundary=b"
KEY = "credentials: {own: {hosts: [api.test, api.anthropic.com, git.test], env: KEY, placeholder: stand-in}}\n"
OWN = "Authorization: Bearer stand-in\n"
GIT = "allow:\n- {git: git.test/acme/app, push: [refs/heads/agent/*]}\n- git.test/acme/**"
FETCH = {"tools": [{"type": "web_fetch_20250910"}]}


@pytest.fixture
def api(world):
    world.env["KEY"] = "made-up-secret"
    return world.origin("api.test", "api.anthropic.com", "git.test")


def post(sandbox, url, body, fields=JSON):
    host, _, path = url.partition("/")
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return sandbox.ask(host, f"/{path}", "POST", OWN + fields, data).reason


def warnings(world):
    done = world.outgate("check", "policy.yaml")
    assert done.status == 0
    return re.findall(r"policy.yaml:(\d+): this rule cannot open what policy.yaml:(\d+) refuses", done.stderr)


def test_a_path_rule_does_not_let_a_push_to_main_through(world):
    forge = GitServer(world, "git.test", "acme/app")
    world.env["KEY"], before = "made-up-secret", forge.state()
    work = "git clone -q https://git.test/acme/app.git; cd app; git commit -qm New --allow-empty; git push origin HEAD:"
    run = world.run(KEY + GIT, work + "main")
    assert run.status != 0 and "refs/heads/main may not be pushed to" in run.stderr and forge.state() == before
    assert world.run(KEY + GIT, work + "agent/x").status == 0 and warnings(world) == [("4", "3")]


def test_no_spelling_of_a_push_escapes_its_rule(world, api):
    sandbox = world.sandbox(KEY + GIT)
    line = f"{'a' * 40} {'b' * 40} refs/heads/main".encode()
    push = b"%04x%s0000" % (len(line) + 4, line)
    for (
        repository
    ) in "app app.git APP.git app.git/ app/.git app.git.git /app.git ./app.git x/../app %61pp app;x".split():
        for ending in ("git-receive-pack", "git-receive-pack?x", "git-receive-pack/", "Git-Receive-Pack"):
            assert post(sandbox, f"git.test/acme/{repository}/{ending}", push), (repository, ending)
    assert post(
        sandbox,
        "git.test/acme/app.git/info/lfs/objects/batch",
        {"operation": "upload", "ref": {"name": "refs/heads/main"}},
    )
    assert api.connections == []
    for other in ("other.git/git-receive-pack", "app.git/info/lfs/locks", "app/issues"):
        assert post(sandbox, f"git.test/acme/{other}", push) is None


@pytest.mark.parametrize(
    "broad", ["POST api.anthropic.com/v1/**", "{host: api.anthropic.com, paths: /v1/**, mcp_tools: any}"]
)
def test_a_broad_rule_does_not_let_a_model_fetch(world, api, broad):
    sandbox = world.sandbox(KEY + f"allow:\n- service: anthropic\n- {broad}")
    for path in "messages messages/ Messages messages;a ./messages %6dessages messages.json messages?beta=true".split():
        assert post(sandbox, f"api.anthropic.com/v1/{path}", {"method": "ping", **FETCH}), path
    assert api.connections == [] and warnings(world) == [("4", "3")]
    assert post(sandbox, "api.anthropic.com/v1/messages", {}) is None
    assert post(sandbox, "api.anthropic.com/v1/files", {"method": "ping", **FETCH}) is None


def test_rules_of_one_kind_unite_and_a_plain_rules_budget_is_charged(world, api):
    sandbox = world.sandbox(
        KEY
        + "allow: [{service: anthropic}, {service: anthropic, server_fetch: true}, "
        + "{host: api.anthropic.com, paths: /v1/**, upload: 1kB}]"
    )
    assert post(sandbox, "api.anthropic.com/v1/messages", FETCH) is None
    assert post(sandbox, "api.anthropic.com/v1/messages", {"a": "x" * 1000}) == "limit_exceeded"


@pytest.mark.parametrize(
    "host, broad",
    [
        ("api.test", "{host: api.test, as: anyone, websocket: true}"),
        ("api.test", "{host: api.test, methods: [GET, PUT], websocket: true}"),
        ("api.test", "{host: api.test, mcp_tools: any}"),
        ("'a*.test', unsafe_wildcard: true", "{host: api.test, mcp_tools: any}"),
        ("api.test", "{host: api.test, paths: /graphql, mcp_tools: any}"),
        ("'a*.test', unsafe_wildcard: true", "{host: api.test, websocket: true}"),
    ],
)
def test_no_other_rule_lets_a_mutation_through(world, api, host, broad):
    sandbox = world.sandbox(KEY + f"allow:\n- {{host: {host}, paths: /graphql, graphql: query}}\n- {broad}")
    call = {"method": "ping", "query": "mutation { erase }"}
    assert post(sandbox, "api.test/graphql", call) and post(sandbox, "api.test/GraphQL/", call)
    assert sandbox.ask("api.test", "/graphql", "PUT", OWN + JSON, json.dumps(call).encode()).reason
    assert sandbox.ask("api.test", "/graphql?query=mutation%7Berase%7D", fields=OWN).reason
    assert sandbox.ask("api.test", "/graphql", fields=OWN + "Connection: upgrade\nUpgrade: websocket").reason
    assert api.connections == [] and ("4", "3") in warnings(world)
    assert sandbox.ask("api.test", "/graphql?query=%7Bme%7D", fields=OWN).reason is None


def test_a_redirect_does_not_let_a_mutation_through(world, api):
    world.origin(
        "web.test", handler=lambda request: request.reply(b"", "302 Found", f"Location: https://api.test{target}")
    )
    target = "/graphql?query=mutation%7Berase%7D"
    sandbox = world.sandbox(
        "allow: [{host: api.test, methods: POST, paths: /graphql, graphql: query}, "
        "{host: web.test, redirects_to: api.test}]"
    )
    assert sandbox.ask("web.test").status == 302 and sandbox.ask("api.test", target).reason and api.connections == []


def test_a_plain_rule_does_not_let_a_tool_through(world, api):
    sandbox = world.sandbox(
        KEY + "allow: [{host: api.test, paths: /mcp, mcp_tools: search}, {host: api.test, as: own}]"
    )
    assert (
        post(sandbox, "api.test/mcp", {"method": "tools/call", "params": {"name": "erase"}}) == "operation_not_allowed"
    )
    assert api.connections == [] and post(sandbox, "api.test/other", {}) is None


def test_a_plain_rule_does_not_let_a_package_through(world, api):
    sandbox = world.sandbox(
        "allow:\n- {packages: npm, registry: 'https://api.test/npm/', only: left}\n- api.test/npm/**"
    )
    for target in "evil evil/-/evil-1.0.0.tgz evil?a x/../evil evil/latest evil;a %65vil".split():
        assert sandbox.ask("api.test", f"/npm/{target}").status == 403, target
    assert api.connections == [] and warnings(world) == [("3", "2")]
    assert sandbox.ask("api.test", "/npm/-/v1/search?text=a").status == 200
    assert sandbox.ask("api.test", "/npm/own", "PUT", body=b"{}").status == 200


def test_check_does_not_warn_of_other_endpoints(world):
    world.write(
        "policy.yaml",
        "allow: [service:anthropic, api.anthropic.com/v1/files, 'git:git.test/acme/app', git.test/acme/app/raw/*.txt]",
    )
    assert warnings(world) == []


def part(head, text="DELETE"):
    return f"--b\r\n{head}\r\n\r\n{text}\r\n--b--\r\n"


OVERRIDES = [
    (FORM, "_method=DELETE"),
    (FORM, "a=1&%5Fmethod=d%65lete&b=2"),
    (FORM, "[" * 500 + "_method" + "]" * 500 + "=DELETE"),
    (FORM, "a=1&+_method=DELETE"),
    ("", "_method=DELETE"),
    ("Content-Type: multipart/form-data", "_method=DELETE"),
    (MULTIPART, part('Content-Disposition: form-data; name="_method"')),
    (MULTIPART, part('Content-Disposition: form-data;\r\n name="\\_method"\r\nContent-Type: text/plain')),
    (MULTIPART, part("Content-Disposition: form-data; name=_method")),
    (MULTIPART, part("Content-ID: _method")),
    (MULTIPART, part("Content-Disposition: form-data; name=_method/x")),
    (MULTIPART, part('Content-Disposition: form-data; name="' + "\\[" * 100 + '_method"')),
    (JSON, '{"a": 1, "\\u005fmethod": "DELETE"}'),  # Laravel's.
]
RACK = """
require "rack"; require "json"
JSON.parse($stdin.read).each do |type, body|
  env = Rack::MockRequest.env_for("/", method: "POST", input: body)
  type.empty? ? env.delete("CONTENT_TYPE") : env["CONTENT_TYPE"] = type.split(": ")[1]
  puts Rack::MethodOverride.new(->(seen) { seen["REQUEST_METHOD"] }).call(env)
end"""


@pytest.mark.parametrize("policy", ["allow: [api.test]\ndeny: [DELETE api.test]", "allow: ['POST,PATCH api.test']"])
def test_a_body_cannot_override_the_method(world, api, policy):
    sandbox = world.sandbox(policy)
    for fields, body in OVERRIDES:
        assert sandbox.ask("api.test", "/", "POST", fields, body.encode()).reason == "request_not_allowed", body
    assert api.connections == []
    for fields, body in [
        (FORM, "_method=patch&text=_method%3DDELETE&user[_method]=DELETE"),
        (MULTIPART, part('Content-Disposition: form-data; name="_method"', "PATCH")),
        (MULTIPART, part('Content-Disposition: form-data; name="page"', '<input name="_method" value="DELETE">')),
        (MULTIPART, part('Content-Disposition: form-data; name="f"', "f({method: _method, a}) /x?a&_method=PUT to")),
        (JSON, json.dumps({"text": ', "_method": "DELETE"', "list": ["a", "_method"], "in": {"_method": "PUT"}})),
    ]:
        assert sandbox.ask("api.test", "/", "POST", fields, body.encode()).status == 200, body


def test_rack_itself_obeys_those_bodies():
    done = subprocess.run(
        ["/usr/bin/ruby", "-e", RACK], input=json.dumps(OVERRIDES).encode(), env={}, capture_output=True
    )
    assert done.stdout.split() == [b"DELETE"] * 3 + [b"POST"] + [b"DELETE"] * 8 + [
        b"POST"
    ], done.stderr  # The others: PHP.


def test_an_override_late_in_a_stream_never_arrives(world, api):
    with world.sandbox("allow: [api.test]\ndeny: [DELETE api.test]").tls("api.test") as wire:
        wire.send(f"POST / HTTP/1.1\r\nHost: api.test\r\n{FORM}\r\nTransfer-Encoding: chunked\r\n\r\n")
        wire.send_chunk(b"a=" + b"x" * (2 << 20))
        eventually(lambda: api.requests)
        for byte in b"&_method=DELETE":
            wire.send_chunk(bytes([byte]))
        assert wire.read_reply().reason == "request_not_allowed"
    assert b"DELETE" not in eventually(lambda: api.requests[0].body)


@pytest.mark.parametrize(
    "command, hint",
    [
        ("curl https://api.test/repos/a/b", "GET api.test/"),
        ("curl -x $OUTGATE_PROXY https://api.test/repos/a/b", "GET api.test/"),
        ("curl --path-as-is https://git.test/a/b//../c", None),
        ("curl -d a https://git.test/graphql", None),
        ("curl -d a https://git.test/admin/GraphQL.json/", None),
        ("curl -d a https://git.test/acme/app.git/git-receive-pack", None),
        ("curl -d a https://api.anthropic.com/v1/messages", "service:anthropic"),
        ("curl -d a https://git.test/issues", "POST git.test/issues"),
    ],
)
def test_a_hint_hands_a_credential_no_more_than_was_needed(world, api, command, hint):
    run = world.run(KEY + "allow: [GET git.test/, GET api.anthropic.com/]", command)
    assert run.log.reasons and set(re.findall("--allow '(.*)'", run.stderr)) == ({hint} if hint else set())


@pytest.mark.parametrize(
    "options",
    [
        "/v1/files",
        "/api/event_logging/batch",
        "/v1/messages -H 'Host: other.test'",
        "/v1/messages -H 'X-HTTP-Method: PUT'",
    ],
)
def test_a_strangers_key_is_a_finding_whatever_else_was_wrong(world, api, options):
    run = world.run(
        KEY + "allow: [service:anthropic]", f"curl -s -d a -H 'X-Api-Key: theirs' https://api.anthropic.com{options}"
    )
    report = json.loads(world.outgate("audit", "report", "--format", "json", run.log.path).stdout)
    assert [finding["kind"] for finding in report["sessions"][0]["findings"]] == ["foreign_credential"]
    assert "--allow" not in run.stderr and api.connections == []


WRITE = {"method": "tools/call", "params": {"name": "write"}}


def test_a_websocket_does_not_get_round_a_wildcards_guard(world, api):
    guard = "{host: 'a*.test', unsafe_wildcard: true, paths: /mcp, mcp_tools: [read]}"
    sandbox = world.sandbox(KEY + f"allow: [{guard}, {{host: api.test, websocket: true}}]")
    reply = sandbox.ask("api.test", "/mcp", "GET", OWN + "Connection: Upgrade\nUpgrade: websocket")
    assert reply.reason == "request_not_allowed" and api.connections == []


@pytest.mark.parametrize("unrelated", ["", ", GET api.test/health"])
def test_rules_of_one_kind_add_up_whatever_stands_beside_them(world, api, unrelated):
    rules = "{host: api.test, paths: /mcp, mcp_tools: [read]}, {host: api.test, mcp_tools: [write]}"
    sandbox = world.sandbox(KEY + f"allow: [{rules}{unrelated}]")
    assert post(sandbox, "api.test/mcp", {**WRITE, "params": {"name": "drop"}}) == "operation_not_allowed"
    assert api.connections == []
    assert post(sandbox, "api.test/mcp", WRITE) is None and len(api.requests) == 1
