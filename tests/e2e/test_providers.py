"""Well-known services as one word, secret sources, and credentials that Outgate adds."""

import base64
import json
import os

import pytest

from world.run import eventually

TAIL = "madeUp0123456789" * 3
# Its host, variable and token's prefix; and where it is asked whose a token is, with an answer that names `bot`.
PROVIDERS = {
    "anthropic": (
        "api.anthropic.com",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "sk-ant-oat01-",
        "GET api.anthropic.com/v1/models",
        {},
    ),
    "openai": ("eu.api.openai.com", "OPENAI_API_KEY", "sk-proj-", "GET api.openai.com/v1/me", {"id": "bot"}),
    "github": ("uploads.github.com", "GITHUB_TOKEN", "github_pat_", "GET api.github.com/user", {"login": "Bot"}),
    "gitlab": ("gitlab.com", "GITLAB_TOKEN", "glpat-", "GET gitlab.com/api/v4/user", {"username": "bot"}),
    "huggingface": ("huggingface.co", "HF_TOKEN", "hf_", "GET huggingface.co/api/whoami-v2", {"name": "bot"}),
    "google": (
        "us-east1-aiplatform.googleapis.com",
        "GEMINI_API_KEY",
        "AIza",
        "POST oauth2.googleapis.com/tokeninfo",
        {"sub": "bot"},
    ),
    "slack": ("slack.com", "SLACK_BOT_TOKEN", "xoxb-", "POST slack.com/api/auth.test", {"ok": True, "team_id": "bot"}),
    "pypi": ("upload.pypi.org", "TWINE_PASSWORD", "pypi-", None, None),
}
FORM = "Content-Type: application/x-www-form-urlencoded"


@pytest.mark.parametrize("name", PROVIDERS)
def test_one_word_sets_a_provider_up(world, name):
    host, variable, prefix, _, _ = PROVIDERS[name]
    origin = world.origin(host)
    world.env[variable] = prefix + TAIL
    sandbox = world.sandbox(None, "--credential", name, "--allow", host)
    placeholder = sandbox.env[variable]
    assert placeholder.startswith(prefix) and len(placeholder) == len(prefix + TAIL) and TAIL not in str(sandbox.env)
    assert sandbox.ask(host, fields=f"Authorization: Bearer {placeholder}").status == 200
    assert origin.requests[0].header("Authorization") == f"Bearer {prefix}{TAIL}"


@pytest.mark.parametrize("name", [name for name in PROVIDERS if PROVIDERS[name][3]])
def test_a_provider_brings_its_own_verifier(world, name):
    host, _, _, lookup, answer = PROVIDERS[name]

    def handler(request):
        if request.header("Authorization") == "Bearer ours":
            request.reply(json.dumps(answer).encode(), fields="anthropic-organization-id: bot")
        else:
            request.reply(b'{"ok": false}', "200 OK" if name == "slack" else "401 No")

    origin = world.origin(*{host, lookup.split()[1].split("/")[0]}, handler=handler)
    sandbox = world.sandbox(f"allow: [{{host: {host}, as: '{name}:bot'}}]")
    assert [
        sandbox.ask(host, "/work", fields=f"Authorization: token {token}").reason for token in ("theirs", "ours")
    ] == ["foreign_credential", None]
    assert [f"{request.method} {request.header('Host')}{request.target}" for request in origin.requests] == [
        lookup,
        lookup,
        f"GET {host}/work",
    ]


def test_a_self_hosted_edition_is_asked_itself(world):
    own = world.origin("git.corp.test", handler=lambda request: request.reply(b'{"login": "bot"}'))
    world.env |= {"GH_TOKEN": "ghp_" + TAIL, "GITHUB_TOKEN": "another-made-up-token"}
    sandbox = world.sandbox(
        """
        credentials: {work: {provider: github, hosts: [git.corp.test]}}
        allow: [{host: git.corp.test, as: "github:bot"}, api.github.com]"""
    )
    assert "GITHUB_TOKEN" not in sandbox.env
    fields = f"Authorization: Bearer {sandbox.env['GH_TOKEN']}"
    assert [sandbox.ask(host, fields=fields).reason for host in ("git.corp.test", "api.github.com")] == [
        None,
        "credential_misplaced",
    ]
    assert own.targets == ["/api/v3/user", "/"] and set(world.resolver.questions) == {"git.corp.test"}


def test_npms_host_is_the_registry_that_the_hosts_npm_reports(world):
    registry = world.origin("npm.corp.test", handler=lambda request: request.reply(b'{"username": "bot"}'))
    world.env["NPM_TOKEN"] = "npm_" + TAIL
    world.write("bin/npm", '#!/bin/sh\n[ "$4" = --global ] && echo https://npm.corp.test/repository/').chmod(0o755)
    world.env["PATH"] = f"{world.home}/bin:{world.env['PATH']}"
    run = world.run(
        "allow: [{host: npm.corp.test, as: 'npm:bot'}]",
        'curl -s -H "Authorization: Bearer $NPM_TOKEN" https://npm.corp.test/pkg',
        "--credential",
        "npm",
    )
    assert registry.targets == ["/-/whoami", "/pkg"] and run.refusal is None


def multipart(name, value):
    return (
        f'--b\r\nContent-Disposition: form-data; name="file"; filename="token"\r\n\r\ndata\r\n'
        f"--b\r\ncontent-disposition: form-data; name={name}\r\n\r\n{value}\r\n--b--\r\n"
    )


@pytest.mark.parametrize(
    "name, host, target, fields, body",
    [
        ("google", "generativelanguage.googleapis.com", "/?key={}", "", ""),
        ("google", "generativelanguage.googleapis.com", "/?%24key={}", "", ""),
        ("openai", "api.openai.com", "/", "Sec-WebSocket-Protocol: realtime, openai-insecure-api-key.{}", ""),
        ("gitlab", "gitlab.com", "/", "Gitlab-Agent-Api-Request: {}", ""),
    ],
)
def test_a_providers_own_slots(world, name, host, target, fields, body):
    origin = world.origin(host, "other.test")
    variable, prefix = PROVIDERS[name][1:3]
    world.env[variable] = real = prefix + TAIL
    sandbox = world.sandbox(
        f"credentials: {{own: {{provider: {name}, placeholder: stand-in}}}}\nallow: [{host}, other.test]"
    )

    def send(token, to=host, more=""):
        return sandbox.ask(
            to, target.format(token), "POST", more + fields.format(token), body.format(token).encode()
        ).reason

    assert send("theirs") == send("theirs", more="Authorization: Bearer stand-in\n") == "foreign_credential"
    assert origin.connections == [] and send("stand-in") is None and send("theirs", "other.test") is None
    arrived = origin.requests[0]
    assert (arrived.target, arrived.body.decode()) == (target.format(real), body.format(real))
    assert real in str(arrived.fields) + arrived.target + arrived.body.decode()


@pytest.mark.parametrize(
    "fields, body",
    [
        (FORM, "text=hi&%74oken=theirs&channel=1"),
        ("", "token=theirs"),
        ("Content-Type: multipart/form-data; boundary=b", multipart('"token"', "theirs")),
        ("Content-Type: multipart/form-data; boundary=b", multipart("TOKEN", "theirs")),
    ],
)
def test_a_providers_slots_in_a_body(world, fields, body):
    origin = world.origin("slack.com", "other.test")
    world.env["SLACK_BOT_TOKEN"] = "xoxb-" + TAIL
    sandbox = world.sandbox("allow: [slack.com, other.test]", "--credential", "slack")
    for own in ("", f"Authorization: Bearer {sandbox.env['SLACK_BOT_TOKEN']}\n"):
        assert sandbox.ask("slack.com", "/", "POST", own + fields, body.encode()).reason == "foreign_credential"
    assert origin.connections == [] and sandbox.ask("other.test", "/", "POST", fields, body.encode()).status == 200


def test_a_body_that_could_hide_a_credential_must_be_readable(world):
    origin = world.origin("gitlab.com")
    world.env["GITLAB_TOKEN"] = "glpat-" + TAIL
    sandbox = world.sandbox(None, "--credential", "gitlab", "--allow", "gitlab.com")
    own, as_json = f"Private-Token: {sandbox.env['GITLAB_TOKEN']}\n", "Content-Type: application/json"
    for fields, body, reason in [
        (as_json, b'{"title": "x", "private_t\\u006fken": "theirs"}', "foreign_credential"),
        (as_json, b'{"private_token": "theirs", /* comment */}', "foreign_credential"),
        (FORM + "\nContent-Encoding: gzip", b"\x1f\x8b", "encoding_not_supported"),
        (f"Content-Type: text/plain\n{FORM}", b"private_token=theirs", "encoding_not_supported"),
        (as_json + "; x=x-www-form-urlencoded", b'{"private_token": "theirs"}', "foreign_credential"),
        (FORM + '; x="multipart/"', b"private_token=theirs", "foreign_credential"),
        ("Content-Type: multipart/form-data", b"private_token=theirs", "foreign_credential"),
        (
            "Content-Type: multipart/form-data; boundary=b",
            multipart("x; name*0=to; name*1=ken", "theirs").encode(),
            "foreign_credential",
        ),
        ("Content-Type: text/plain, application/json", b"{}", "encoding_not_supported"),
        (FORM + "\nContent-Encoding:\nContent-Encoding: gzip", b"\x1f\x8b", "encoding_not_supported"),
        (FORM, f"token={sandbox.env['GITLAB_TOKEN']}&".encode() * 50000, "limit_exceeded"),
        (FORM, b"x" * (65 << 20), "limit_exceeded"),
    ]:
        assert sandbox.ask("gitlab.com", "/", "POST", own + fields, body).reason == reason
    assert origin.connections == []
    sandbox.shell(
        """curl -s -H "Private-Token: $GITLAB_TOKEN" -H 'Expect: 100-continue' --expect100-timeout 60 \\
                     -H 'Transfer-Encoding: chunked' --json '{"title": "private_token"}' https://gitlab.com/"""
    )
    assert origin.requests[0].body == b'{"title": "private_token"}'


@pytest.mark.parametrize(
    "how, name, value",
    [
        ("scheme: bearer", "Authorization", "Bearer made-up-secret"),
        ("header: X-Own", "X-Own", "made-up-secret"),
        ("scheme: basic, username: ci", "Authorization", "Basic " + base64.b64encode(b"ci:made-up-secret").decode()),
    ],
)
def test_a_rule_adds_its_credential_and_drops_the_clients_own(world, how, name, value):
    api = world.origin("api.test", handler=lambda request: request.reply(request.header(name).encode()))
    world.write("token", "made-up-secret")
    sandbox = world.sandbox(
        f"""
        credentials: {{ci: {{hosts: api.test, from: {{file: token}}, {how}}}}}
        allow: [{{host: api.test, credential: ci}}]"""
    )
    reply = sandbox.ask(
        "api.test",
        "/?api_key=a&b=1&access_token=c&apikey=d",
        "POST",
        "Authorization: Bearer theirs\nX-Api-Key: theirs\nCookie: id=theirs\nX-Kept: 1",
    )
    assert api.targets == ["/?b=1"] and api.requests[0].fields == [("Host", "api.test"), ("X-Kept", "1"), (name, value)]
    assert reply.status == 200 and value.encode() not in reply.body
    assert sandbox.log.crossings()[0]["identity"] == {"kind": "credential", "name": "ci"}
    with sandbox.connect("api.test") as wire:
        assert wire.ask("api.test").reason == "credential_misplaced"


@pytest.mark.parametrize("source", ["file: keys/token.json", "command: [cat, keys/token.json]"])
def test_a_secret_is_refreshed_from_json(world, source):
    def rotate(text):
        os.replace(world.write("new", text), world.home / "keys/token.json")

    def in_use():
        return sandbox.ask("api.test", fields=f"X-Api-Key: {sandbox.env['KEY']}") and api.requests[-1].header(
            "X-Api-Key"
        )

    api = world.origin("api.test", handler=lambda request: request.reply(b"made-up-first made-up-second"))
    world.write("keys/token.json", '{"data": {"token": "made-up-first"}}')
    sandbox = world.sandbox(
        f"""
        credentials: {{api: {{hosts: api.test, env: KEY, from: {{{source}, json: /data/token}}, refresh: 50ms}}}}
        allow: [api.test]"""
    )
    assert in_use() == "made-up-first"
    rotate('{"data": {"token": "made-up-second"}}')
    eventually(lambda: in_use() == "made-up-second")
    assert b"made-up" not in sandbox.ask("api.test").body
    assert source.startswith("command") or "made-up" not in sandbox.shell("cat keys/token.json")
    rotate("broken")
    eventually(lambda: "does not give JSON; the last value stays in use" in sandbox.stderr)
    assert in_use() == "made-up-second"


def test_a_refresh_that_hangs_blocks_no_traffic(world):
    world.origin("api.test")
    world.write(
        "get-token", "#!/bin/sh\n[ -e asked ] && touch hanging && sleep 50\ntouch asked; echo made-up-secret"
    ).chmod(0o755)
    sandbox = world.sandbox(
        "credentials: {api: {hosts: api.test, env: KEY, from: {command: ./get-token}, refresh: 10ms}}\n"
        "allow: [api.test]"
    )
    eventually((world.home / "hanging").exists)
    assert sandbox.ask("api.test", fields=f"X-Api-Key: {sandbox.env['KEY']}").status == 200
    assert "Read-only" in sandbox.shell("echo 'do harm' > get-token")


def test_a_placeholder_can_have_the_shape_that_a_client_demands(world):
    api = world.origin("api.test")
    world.env["KEY"] = "made-up-secret"
    world.run(
        f"credentials: {{api: {{hosts: api.test, env: KEY, placeholder: acme_{'0' * 27}}}}}\nallow: [api.test]",
        '[[ $KEY == acme_* && ${#KEY} == 32 ]] && curl -s -H "X-Api-Key: $KEY" https://api.test/',
    )
    assert api.requests[0].header("X-Api-Key") == "made-up-secret"


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--credential", "githb"], "did you mean `github`"),
        (["--credential", "github"], "GH_TOKEN or GITHUB_TOKEN is not set"),
    ],
)
def test_a_provider_that_cannot_be_set_up_stops_the_launch(world, flags, words):
    run = world.run(None, "echo ran", *flags)
    assert (run.status, run.stdout) == (125, "") and words in run.stderr
