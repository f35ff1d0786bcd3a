"""Rules on whose token it is, for tokens that the sandbox got by itself."""

import base64
import json
import threading
import time

import jwt
import pytest

from world.accounts import CLIENT_SECRET, VERIFIERS, Login
from world.run import eventually

SENDS_TOKENS = ["whoami", "introspection"]


def policy(verifier, more=""):
    return f"""
        verifiers: {{corp: {VERIFIERS.get(verifier, verifier)}}}
        allow:
          - {{host: api.test, paths: /reports/**, as: ["corp:build-*"]}}
          - GET api.test/open
        {more}"""


def ask(sandbox, token, path="/reports/1", body=b""):
    return sandbox.ask("api.test", path, "POST" if body else "GET", f"Authorization: Bearer {token}", body).reason


@pytest.fixture
def login(world):
    return Login(world)


@pytest.fixture
def api(world):
    return world.origin("api.test")


@pytest.mark.parametrize("kind", VERIFIERS)
def test_ours_passes_and_a_strangers_is_refused_before_a_byte_leaves(world, login, api, kind):
    sandbox = world.sandbox(policy(kind))
    ours, theirs = login.token("build-bot"), login.token("stranger")
    assert ask(sandbox, theirs, body=b"private") == "account_not_allowed"
    assert ask(sandbox, "made-up") == "foreign_credential"
    assert sandbox.ask("api.test", f"/reports/1?api_key={theirs}", fields=f"Authorization: Bearer {ours}").status == 403
    assert api.connections == [] and "api.test" not in world.resolver.questions
    assert [ask(sandbox, ours, body=b"private") for _ in range(3)] == [None] * 3

    run = sandbox.end()
    identities = [record["identity"] for record in run.log.crossings()]
    assert identities[0] == {"kind": "account", "name": "corp", "account": "stranger"}
    assert identities[1]["kind"] == "foreign" and identities[-1]["account"] == "build-bot"
    # Every lookup has its record, and each token was looked up once.
    assert [record["path"] for record in run.log.crossings("lookup")] == login.origin.targets
    assert len(login.origin.requests) == (2 if kind == "jwt" else 3)
    assert "`corp:stranger`" in run.stderr
    assert kind != "introspection" or CLIENT_SECRET not in str(sandbox.env)
    assert not any(secret in run.log.path.read_text() for secret in (ours, theirs, CLIENT_SECRET))


@pytest.mark.parametrize("kind", VERIFIERS)
def test_nothing_is_looked_up_unless_the_rest_of_a_rule_that_names_the_verifier_matches(world, login, api, kind):
    sandbox = world.sandbox(policy(kind, "deny: [api.test/reports/secret]"))
    assert [ask(sandbox, login.token("build-bot"), path) for path in ("/open", "/other", "/reports/secret")] == [
        "foreign_credential",
        "request_not_allowed",
        "denied_by_rule",
    ]
    assert world.resolver.questions == []


@pytest.mark.parametrize("keys", ["discovered", "at a URL", "in the policy"])
def test_each_algorithm_verifies(world, login, api, keys):
    for algorithm in ("RS256", "PS256", "ES256", "EdDSA"):
        login.add_key(algorithm, algorithm)
    given = {
        "discovered": "",
        "at a URL": ", jwks: 'https://login.test/keys'",
        "in the policy": f", jwks: {json.dumps({'keys': login.published})}",
    }[keys]
    sandbox = world.sandbox(policy(VERIFIERS["jwt"].replace("}}", given + "}}")))
    assert [ask(sandbox, login.token("build-bot", name, aud=["other", "reports"])) for name in login.keys] == [None] * 5
    assert len(login.origin.requests) == {"discovered": 2, "at a URL": 1, "in the policy": 0}[keys]


def test_a_bad_jwt_proves_nothing(world, login, api):
    login.add_key("rsa", "RS256")
    login.add_key("weak", "RS256", bits=1024)
    login.add_key("unpublished", "ES256", publish=False)
    good, now = login.token("build-bot"), int(time.time())
    head, claims, signature = good.split(".")
    unsigned = base64.urlsafe_b64encode(b'{"alg":"none","kid":"first"}').decode().rstrip("=")
    bad = {
        "unsigned": f"{unsigned}.{claims}.",
        "no signature": f"{head}.{claims}.",
        "zero signature": f"{head}.{claims}.{'A' * 86}",
        "other claims": f"{head}.{login.token('build-2').split('.')[1]}.{signature}",
        "another key": login.token("build-bot", "unpublished", {"kid": "first"}),
        "its own key set": login.token("build-bot", "unpublished", {"jku": "https://api.test/keys"}),
        "a public key as an HMAC key": jwt.encode(
            login.accounts[good], login.published[1]["n"], "HS256", {"kid": "rsa"}
        ),
        "another algorithm than the key's": jwt.encode(
            login.accounts[good], login.keys["rsa"][0], "PS256", {"kid": "rsa"}
        ),
        "weak key": login.token("build-bot", "weak"),
        "expired": login.token("build-bot", exp=now - 1),
        "no expiry": login.token("build-bot", exp=None),
        "expiry as text": login.token("build-bot", exp=str(now + 99)),
        "not yet valid": login.token("build-bot", nbf=now + 600),
        "other issuer": login.token("build-bot", iss="https://login.test/"),
        "other audience": login.token("build-bot", aud="other"),
        "no audience": login.token("build-bot", aud=None),
        "no account": login.token("build-bot", sub=None),
        "critical extension": login.token("build-bot", header={"crit": ["x"]}),
        "oversized": login.token("build-bot", padding="x" * 20000),
        "four parts": good + ".x",
    }
    sandbox = world.sandbox(policy("jwt"))
    assert {name: ask(sandbox, token) for name, token in bad.items()} == dict.fromkeys(bad, "foreign_credential")
    assert api.connections == [] and ask(sandbox, good) is None


def test_keys_are_fetched_again_on_rotation_but_not_without_limit(world, login, api, clock):
    sandbox = world.sandbox(policy("jwt"))
    assert ask(sandbox, login.token("build-bot")) is None
    login.add_key("second", "ES256")
    assert ask(sandbox, login.token("build-bot", "second")) is None
    for n in range(30):
        assert ask(sandbox, login.token("build-bot", header={"kid": f"made-up-{n}"})) == "foreign_credential"
    assert login.origin.targets.count("/keys") == 4
    login.add_key("third", "ES256")
    clock.advance(sandbox, 60)
    assert ask(sandbox, login.token("build-bot", "third")) is None


@pytest.mark.parametrize("kind", ["jwt", "introspection"])
def test_a_result_is_not_kept_past_the_tokens_expiry(world, login, api, clock, kind):
    sandbox = world.sandbox(policy(kind))
    token = login.token("build-bot", exp=int(time.time()) + 100)
    assert ask(sandbox, token) is None
    clock.advance(sandbox, 101)
    assert ask(sandbox, token) == "foreign_credential"


@pytest.mark.parametrize("kind", SENDS_TOKENS)
def test_lookups_are_bounded_and_failures_are_kept(world, login, api, kind):
    sandbox = world.sandbox(policy(kind, "limits: {token_lookups: 3}"))
    ours = login.token("build-bot")
    assert [ask(sandbox, token) for token in (ours, "a", "b", "a", "c", "b", ours)] == [
        None,
        *["foreign_credential"] * 3,
        "limit_exceeded",
        "foreign_credential",
        None,
    ]
    assert len(login.origin.requests) == 3


@pytest.mark.parametrize("kind", VERIFIERS)
def test_a_slow_lookup_is_shared_and_stalls_nothing_else(world, login, api, kind):
    proceed = threading.Event()
    login.origin.handler = lambda request: proceed.wait(30) and login.handle(request)
    sandbox = world.sandbox(policy(kind))
    peer = sandbox.http2("api.test")
    fields = [("authorization", f"Bearer {login.token('build-bot')}")]
    waiting = [peer.start("https://api.test/reports/1", fields=fields) for _ in range(20)]
    eventually(lambda: login.origin.requests)
    assert peer.ask("https://api.test/open").body == b"ok"
    proceed.set()
    assert [peer.finish(number).body for number in waiting] == [b"ok"] * 20
    assert len(login.origin.requests) == (2 if kind == "jwt" else 1)


@pytest.mark.parametrize("kind", VERIFIERS)
@pytest.mark.parametrize("fault", ["down", "slow", "429 Slow Down", "500 Oops", "nonsense", "endless", "not public"])
def test_a_verifier_that_fails_never_allows(world, login, api, clock, kind, fault):
    convincing = json.dumps({"active": True, "sub": "build-bot", "user": {"login": "build-bot"}}).encode()
    login.origin.handler = {
        "slow": lambda request: request.wire.rest(),
        "nonsense": lambda request: request.reply(b"<html>Welcome</html>"),
        "endless": lambda request: request.reply(convincing + b" " * 2_000_000),
    }.get(fault, lambda request: request.reply(convincing, fault))
    if fault == "down":
        login.origin.close()
    if fault == "not public":
        world.reach = world.reach[-2:]
    sandbox = world.sandbox(policy(kind))
    with sandbox.tls("api.test") as wire:
        wire.send(f"GET /reports/1 HTTP/1.1\r\nHost: api.test\r\nX-Api-Key: {login.token('build-bot')}\r\n\r\n")
        if fault == "slow":
            eventually(lambda: login.origin.requests)
            clock.advance(sandbox, 11)
        assert wire.read_reply().reason == "identity_unavailable"
    assert api.connections == [] and (fault != "not public" or login.origin.connections == [])


@pytest.mark.parametrize("count, reason", [(9, "foreign_credential"), (32, "limit_exceeded")])
def test_no_number_of_good_credentials_excuses_one_more(world, login, api, count, reason):
    good = "".join(f"X-Api-Key: {login.token(f'build-{n}')}\n" for n in range(count))
    assert world.sandbox(policy("jwt")).ask("api.test", "/reports/1", fields=good + "Api-Key: theirs").reason == reason
    assert api.connections == []


def test_a_configured_secret_is_not_sent_to_a_verifier_on_another_host(world, login, api):
    world.env["KEY"] = login.token("build-bot")
    for hosts, reason in [("api.test", "account_not_allowed"), ("[api.test, login.test]", None)]:
        assert login.origin.connections == []
        sandbox = world.sandbox(policy("whoami", f"credentials: {{own: {{hosts: {hosts}, env: KEY}}}}"))
        assert ask(sandbox, sandbox.env["KEY"]) == reason


def test_check_knows_accounts_and_looks_nothing_up(world):
    world.write("p.yaml", policy("whoami"))
    check = ["check", "p.yaml", "--request", "GET api.test/reports/1", "--as"]
    assert [world.outgate(*check, who).status for who in ("corp:build-1", "corp:other", "nope:x", "anyone")] == [
        0,
        1,
        2,
        3,
    ]
    assert world.resolver.questions == []
