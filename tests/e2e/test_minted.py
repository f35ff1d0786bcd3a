"""Short-lived tokens that Outgate gets by itself."""

import base64
import json
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from world.daemon import Daemon
from world.run import eventually
from world.tokens import TokenServer

SECRET = "made-up client/secret-0123456789-0123456789"
OAUTH2 = "oauth2: {token_url: 'https://id.test/token', client_id: ci, client_secret: {env: CI_SECRET}, scopes: [a, b]}"
KEY = rsa.generate_private_key(65537, 2048)
PEM = KEY.private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
).decode()


def policy(source=OAUTH2, more=""):
    return f"credentials: {{ci: {{hosts: api.test, env: TOKEN, from: {{{source}}}{more}}}}}\nallow: [api.test]\n"


def use(sandbox, target="/"):
    return sandbox.ask("api.test", target, fields=f"Authorization: Bearer {sandbox.env['TOKEN']}")


def under_daemon(world, text, *flags):
    daemon = Daemon(world, *flags)
    world.env["OUTGATE_CONTROL"] = str(daemon.path)
    made = world.outgate("session", "create", "job", "--policy", world.write("policy.yaml", text))
    assert made.status == 0, made.stderr
    sandbox = world.agent(["unshare", "-n", "env", "-i", f"TOKEN={json.loads(made.stdout)['env']['TOKEN']}"])
    daemon.must("POST", "job/attach", {"pid": sandbox.process.pid})
    return daemon, sandbox


def keepers(world):
    return world.execute(["pgrep", "-f", f"session create job --policy {world.home}"]).stdout.split()


@pytest.fixture
def server(world):
    world.env["CI_SECRET"] = SECRET
    return TokenServer(world)


def test_a_token_is_minted_once_when_it_is_first_needed(world, server):
    sandbox = world.sandbox(policy())
    assert sandbox.ask("api.test").status == 401 and server.origin.connections == []
    wires = [sandbox.tls("api.test") for _ in range(8)]
    fields = f"Authorization: Bearer {sandbox.env['TOKEN']}"
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda wire: wire.ask("api.test", "/", "GET", fields).status, wires)) == {200}
    assert server.asked == [{"grant_type": "client_credentials", "scope": "a b"}]
    pair = base64.b64decode(server.origin.requests[0].header("Authorization").split()[1]).decode()
    assert pair == "ci:made-up%20client%2Fsecret-0123456789-0123456789"
    assert "CI_SECRET" not in sandbox.env and server.access[1] not in use(sandbox, "/echo").body.decode()
    (lookup,) = sandbox.log.crossings("lookup")
    assert sandbox.log.select(type="outcome", id=lookup["id"])[0]["status"] == 200


def test_it_is_renewed_before_it_expires(world, server, clock):
    sandbox = world.sandbox(policy())
    for seconds, count in ((0, 1), (3000, 1), (400, 2)):
        clock.advance(sandbox, seconds)
        assert use(sandbox).status == 200 and len(server.asked) == count
    assert not set(server.access[1:]) & set(use(sandbox, "/echo").body.decode().split())


def test_an_endpoint_that_is_down_gives_a_named_refusal_and_is_tried_again_later(world, server, clock):
    server.failure = ("503 Unavailable", SECRET.encode())
    sandbox = world.sandbox(policy())
    replies = [use(sandbox) for _ in range(20)]
    assert {(reply.status, reply.reason) for reply in replies} == {(503, "credential_unavailable")}
    assert len(server.asked) <= 5 and server.api.connections == []
    eventually(lambda: "the token endpoint answered 503" in sandbox.stderr)
    server.failure = None
    clock.advance(sandbox, 61)
    assert use(sandbox).status == 200
    # While the old token is good, a failure costs nothing.
    server.failure = ("500 Broken", b"")
    clock.advance(sandbox, 3400)
    assert use(sandbox).status == 200 and SECRET not in sandbox.stderr


@pytest.mark.parametrize("fault", ["deny", "certificate", "address"])
def test_the_secret_goes_only_where_it_may(world, fault):
    world.env["CI_SECRET"] = SECRET
    endpoint = world.origin("id.test", tls=world.server_context("other.test" if fault == "certificate" else "id.test"))
    if fault == "address":
        world.reach = world.reach[-2:]
    sandbox = world.sandbox(policy() + ("deny: [id.test]" if fault == "deny" else ""))
    assert use(sandbox).reason == "credential_unavailable" and endpoint.requests == []
    expected = {"deny": "denied_by_rule", "certificate": "upstream_certificate", "address": "address_not_allowed"}
    assert sandbox.end().log.reasons[0] == expected[fault]


def test_a_github_app(world):
    def handle(request):
        if request.target == "/repos/acme/app/installation":
            return request.reply(b'{"id": 77}')
        if request.target != "/app/installations/77/access_tokens":
            return request.reply()
        request.read_body()
        until = time.strftime("%FT%TZ", time.gmtime(time.time() + 3600))
        request.reply(json.dumps({"token": "ghs_made-up-0123456789", "expires_at": until}).encode(), "201 Created")

    github = world.origin("api.github.com", handler=handle)
    world.write("app.pem", PEM)
    source = "app_id: 1234, key: {file: app.pem}, repositories: [acme/app], permissions: {contents: write}"
    text = f"credentials: {{bot: {{provider: github, from: {{github_app: {{{source}}}}}}}}}\nallow: [api.github.com]"
    run = world.run(text, 'cat app.pem; curl -s -H "Authorization: token $GH_TOKEN" https://api.github.com/x')
    assert run.stdout == "ok"
    finding, minting, using = github.requests
    for request in (finding, minting):
        assert jwt.decode(request.header("Authorization")[7:], KEY.public_key(), ["RS256"])["iss"] == "1234"
    assert json.loads(minting.body) == {"repositories": ["app"], "permissions": {"contents": "write"}}
    assert using.header("Authorization") == "token ghs_made-up-0123456789"


def test_a_google_service_account(world, server):
    account = {"client_email": "ci@example.test", "private_key": PEM, "token_uri": "https://id.test/token"}
    world.write("keys/account.json", json.dumps(account))
    sandbox = world.sandbox(policy("google_service_account: {key: {file: keys/account.json}}"))
    assert use(sandbox).status == 200 and sandbox.shell("cat keys/account.json") == ""
    (form,) = server.asked
    claims = jwt.decode(form["assertion"], KEY.public_key(), ["RS256"], audience="https://id.test/token")
    assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
    assert (claims["iss"], claims["scope"]) == ("ci@example.test", "https://www.googleapis.com/auth/cloud-platform")


@pytest.mark.parametrize(
    "source, cause",
    [
        (OAUTH2, "the variable CI_SECRET is not set"),
        (OAUTH2.replace("https", "http"), "is not an https:// URL"),
        ("github_app: {app_id: 1, key: {file: policy.yaml}, installation_id: 2}", "is not an RSA private key"),
        ("google_service_account: {key: {file: policy.yaml}}", "is not a service account's JSON"),
        ("login: cloude", "did you mean `claude`?"),
    ],
)
def test_what_is_wrong_is_named_before_the_start(world, source, cause):
    run = world.run(policy(source), "echo started")
    assert (run.status, run.stdout) == (125, "") and cause in run.stderr


def test_under_a_daemon_minting_outlives_a_restart_and_ends_with_the_session(world, server, clock):
    daemon, sandbox = under_daemon(world, policy(), "--state", world.root / "state")
    assert use(sandbox).status == 200 and len(keepers(world)) == 1
    daemon.stop(9)
    daemon = Daemon(world, "--state", world.root / "state")
    clock.set(3500)
    assert use(sandbox).status == 200 and len(server.asked) == 2
    daemon.must("DELETE", "job")
    eventually(lambda: not keepers(world))


def test_a_revoked_credential_is_not_minted_again(world, server):
    daemon, sandbox = under_daemon(world, policy())
    assert use(sandbox).status == 200
    daemon.must("DELETE", "job/secrets/ci")
    assert use(sandbox).reason == "credential_revoked"
    eventually(lambda: not keepers(world))
    assert world.outgate("session", "update", "job", "--policy", "policy.yaml").status == 0
    assert use(sandbox).status == 200 and len(server.asked) == 2


def test_refresh_works_with_session_create(world, server):
    world.write("keys/token", server.access[-1])
    _, sandbox = under_daemon(world, policy("file: keys/token", ", refresh: 50ms"))
    assert use(sandbox).status == 200
    server.issue()
    world.write("keys/token", server.access[-1])
    eventually(lambda: use(sandbox).status == 200)
