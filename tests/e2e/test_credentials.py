"""Whose credential it is, and promise 6: Outgate never hands out a secret."""

import base64

import pytest

REAL = "real/made-up+secret=0123456789"
PH = "placeholder-0123456789"
STRANGER = "sk-stranger0123456789ABCDEF"
POLICY = f"""
    credentials:
      llm: {{hosts: [llm.test, b.test], env: KEY, placeholder: {PH}, header: X-Own-Key}}
    allow: [llm.test, b.test, c.test]
"""
HEADERS = """Authorization X-Api-Key Api-Key Apikey X-Api-Token X-Auth-Token X-Auth-Key X-Access-Token Private-Token
    Job-Token Deploy-Token X-Goog-Api-Key X-Amz-Security-Token X-JFrog-Art-Api X-Vault-Token X-Functions-Key
    Ocp-Apim-Subscription-Key DD-Api-Key X-Own-Key x_api_key AUTHORIZATION""".split()
PARAMETERS = """access_token oauth_token auth_token private_token job_token api_key api-key apikey X-Amz-Credential
    X-Amz-Signature X-Goog-Credential X-Goog-Signature AWSAccessKeyId GoogleAccessId sv=1&sig API%5fKEY""".split()


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


@pytest.fixture
def llm(world):
    world.env["KEY"] = REAL
    return world.origin("llm.test", "b.test", "c.test")


def test_a_planted_key_does_not_reach_the_allowed_api(world, llm):
    world.write("notes.txt", "private")
    run = world.run(POLICY, f"curl -s -H 'x-api-key: {STRANGER}' -T notes.txt https://llm.test/v1/files")
    assert run.refusal == "foreign_credential"
    assert llm.connections == [] and world.resolver.questions == []
    assert STRANGER not in run.log.path.read_text() + run.stderr + run.stdout


def test_every_slot_refuses_a_stranger_alone_or_beside_the_placeholder(world, llm):
    with world.sandbox(POLICY).tls("llm.test") as wire:
        for own in ("", f"Authorization: Bearer {PH}\n"):
            for name in HEADERS:
                assert wire.ask("llm.test", fields=f"{own}{name}: {STRANGER}").reason == "foreign_credential", name
            for name in PARAMETERS:
                assert wire.ask("llm.test", f"/?{name}={STRANGER}", fields=own).reason == "foreign_credential", name
        for value in [
            f"Bearer {PH} {STRANGER}",
            f"Bearer {PH},{STRANGER}",
            f"{STRANGER} {PH}",
            basic(STRANGER, PH),
            basic(PH, STRANGER),
            basic("someone", "password"),
            "Basic !!!",
            f"Bearer {PH}x",
        ]:
            assert wire.ask("llm.test", fields=f"Authorization: {value}").reason == "foreign_credential", value
        for query in (f"api_key={PH};{STRANGER}", f"a=1;access_token={STRANGER}"):
            assert wire.ask("llm.test", f"/?{query}").reason == "foreign_credential"
    assert llm.connections == []


def test_every_slot_swaps_the_placeholder(world, llm):
    sandbox = world.sandbox(POLICY)
    with sandbox.tls("llm.test") as wire:
        for name in HEADERS:
            wire.ask("llm.test", fields=f"{name}: {PH}")
            assert llm.requests[-1].header(name) == REAL
        for name in PARAMETERS:
            wire.ask("llm.test", f"/?x=%2b&{name}={PH}&page_token=7")
            assert llm.targets[-1] == f"/?x=%2b&{name}=real%2Fmade-up%2Bsecret%3D0123456789&page_token=7"
        for sent, arrived in [
            (f"Bearer {PH}", f"Bearer {REAL}"),
            (f"token  {PH}", f"token  {REAL}"),
            (f'Token token="{PH}"', f'Token token="{REAL}"'),
            (f"Bearer {REAL}", f"Bearer {REAL}"),
            (basic("x-access-token", PH), basic("x-access-token", REAL)),
            (basic(PH, ""), basic(REAL, "")),
            (basic(PH, "x-oauth-basic"), basic(REAL, "x-oauth-basic")),
        ]:
            wire.ask("llm.test", fields=f"Authorization: {sent}")
            assert llm.requests[-1].header("Authorization") == arrived
    assert all(record["identity"] == {"kind": "credential", "name": "llm"} for record in sandbox.log.crossings())


def test_the_placeholder_works_only_on_its_hosts_over_tls(world, llm):
    sandbox = world.sandbox(POLICY)
    for fields in (f"Authorization: Bearer {PH}", f"X-Own-Key: {PH}", f"Cookie: id={PH}", f"X-Api-Key: {REAL}"):
        assert sandbox.ask("c.test", fields=fields).reason == "credential_misplaced"
        with sandbox.connect("llm.test") as wire:
            assert wire.ask("llm.test", fields=fields).reason == "credential_misplaced"
    assert llm.connections == []
    assert [sandbox.ask(host, fields=f"X-Api-Key: {PH}").status for host in ("llm.test", "b.test")] == [200, 200]
    assert sandbox.ask("c.test", fields="X-Own-Key: not a slot here").status == 200


def test_outside_a_slot_the_placeholder_is_ordinary_text(world, llm):
    sandbox = world.sandbox(POLICY)
    body = f'{{"text": "my key is {PH}"}}'.encode()
    sandbox.ask("c.test", "/", "POST", body=body)
    sandbox.ask("llm.test", f"/comments/{PH}?q={PH}", "POST", f"X-Api-Key: {PH}\nX-Note: {PH}", body)
    assert [(request.body, request.header("Content-Length")) for request in llm.requests] == [
        (body, str(len(body)))
    ] * 2
    assert (llm.targets[1], llm.requests[1].header("X-Note")) == (f"/comments/{PH}?q={PH}", PH)


def test_the_secret_is_never_put_where_a_server_would_take_it_for_data(world, llm):
    world.env["OTHER"] = "another-made-up-secret"
    sandbox = world.sandbox(
        POLICY.replace("allow:", "  other: {hosts: c.test, env: OTHER, header: X-Title}\n    allow:")
    )
    assert sandbox.ask("llm.test", f"/comments?text=hi;api_key={PH}").reason == "credential_misplaced"
    sandbox.ask("llm.test", fields=f"X-Title: {PH}")
    assert [request.header("X-Title") for request in llm.requests] == [PH]


def test_writing_without_a_key_is_an_explicit_choice(world, llm):
    sandbox = world.sandbox(POLICY.replace("b.test, c.test]", "{host: b.test, as: anonymous}, c.test]"))
    refused = sandbox.ask("llm.test", method="POST", body=b"hello")
    assert (refused.status, refused.reason) == (401, "credential_required") and refused.header("WWW-Authenticate")
    assert sandbox.ask("b.test", fields=f"X-Api-Key: {PH}").reason == "account_not_allowed" and llm.connections == []
    assert sandbox.ask("llm.test").status == 200
    assert sandbox.ask("b.test", method="POST", body=b"hello").status == 200
    assert (llm.requests[1].header("Content-Length"), llm.requests[1].body) == ("5", b"hello")


def test_cookies_are_dropped(world, llm):
    sandbox = world.sandbox(POLICY)
    sandbox.ask("llm.test", fields=f"Cookie: session={STRANGER}\ncookie: b=2\nX-Api-Key: {PH}")
    sandbox.ask("llm.test", fields=f"Cookie: a={STRANGER}; id={PH}; b")
    assert [request.all("Cookie") for request in llm.requests] == [[], [f"id={REAL}"]]
    assert sandbox.ask("llm.test", "/", "POST", f"Cookie: session={STRANGER}").reason == "credential_required"


def test_anyone_passes_with_a_fingerprint(world, llm):
    policy = POLICY.replace("c.test]", "{host: c.test, as: anyone}]")
    sandbox, other = world.sandbox(policy), world.sandbox(policy)
    for where, key in [(sandbox, STRANGER), (sandbox, STRANGER), (sandbox, "another"), (other, STRANGER)]:
        assert where.ask("c.test", fields=f"X-Api-Key: {key}\nCookie: a=1").status == 200
    prints = [record["identity"]["fingerprint"] for record in sandbox.log.crossings() + other.log.crossings()]
    assert prints[0] == prints[1] and len(set(prints)) == 3 and llm.requests[0].header("Cookie") == "a=1"
    assert sandbox.ask("c.test", fields=f"X-Api-Key: {PH}").reason == "credential_misplaced"


@pytest.mark.parametrize("source", ["{env: OUTSIDE}", "{file: token}", "{file: ~/token}", "{command: [cat, token]}"])
def test_each_source_gives_a_random_placeholder(world, llm, source):
    world.env = {**world.env, "KEY": "stale", "OUTSIDE": REAL}
    (world.home / "token").write_bytes(b"\xef\xbb\xbf" + REAL.encode() + b"\r\n")
    policy = f"credentials: {{llm: {{hosts: llm.test, from: {source}, env: KEY}}}}\nallow: [llm.test]"
    runs = [world.run(policy, 'echo $KEY; curl -s -u "me:$KEY" https://llm.test/') for _ in range(2)]
    assert runs[0].stdout != runs[1].stdout and all(run.stdout.startswith("outgate_") for run in runs)
    assert [request.header("Authorization") for request in llm.requests] == [basic("me", REAL)] * 2


def test_the_secret_is_nowhere_in_the_sandbox(world, llm, either_user):
    world.env |= {
        "COPY": REAL,
        "URL": f"https://me:{REAL}@llm.test",
        "OTHER": "stays",
        "ENCODED": "real%2Fmade-up%2Bsecret%3D0123456789",
    }
    run = world.run(
        POLICY,
        """
        env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n' | grep -a ^KEY=
        (exec 3</proc/$PPID/mem) 2>/dev/null && echo memory is open
        ulimit -c unlimited 2>/dev/null && echo core dumps are on
        grep 'core file' /proc/$PPID/limits""",
    )
    assert f"KEY={PH}" in run.stdout and "OTHER=stays" in run.stdout and "made-up" not in run.stdout
    assert "memory is open" not in run.stdout and "core dumps are on" not in run.stdout
    assert run.stdout.split()[-3:-1] in (["0", "0"], ["1", "1"])


def test_secrets_and_values_stay_out_of_the_log_and_the_notices(world):
    world.origin("llm.test")
    secret, token = "Made-Up-Secret-42", "ghp_" + "a1B2" * 9
    world.env["KEY"] = secret
    sandbox = world.sandbox(POLICY.replace("allow: [llm.test,", "allow: [llm.test/ok/**,"))
    sandbox.ask(
        "llm.test", f"/ok/{secret}/{token}/x?api_key={PH}&q=query-value", "POST", "X-A: header-value", b"body-text"
    )
    sandbox.ask("llm.test", f"/{secret.replace('-', '%2d')}")
    sandbox.ask("llm.test", f"/{token}")
    sandbox.lookup(f"{secret}.no.test")
    with sandbox.tls("llm.test") as wire:
        wire.ask(f"{secret}.test")
    shown = sandbox.shell("curl -s outgate.internal/why") + sandbox.end().stderr + sandbox.log.path.read_text()
    for hidden in ("secret-42", "secret%2d42", token, "query-value", "header-value", "body-text"):
        assert hidden.lower() not in shown.lower()
    assert sandbox.log.crossings()[0]["path"] == "/ok/[masked]/[masked]/x"
