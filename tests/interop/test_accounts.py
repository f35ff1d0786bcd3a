"""Accounts, against real servers and official clients."""

import json
import shutil

import pytest

import servers
from servers import INSTALLED, PROGRAMS, node_program
from world.run import eventually


@pytest.mark.parametrize(
    "resource, verifier",
    [
        ("urn:jwt", "{jwt: {issuer: 'https://login.test', audience: reports}}"),
        (
            "urn:opaque",
            "{introspection: {url: 'https://login.test/token/introspection', client_id: outgate, "
            "client_secret: {env: CLIENT_SECRET}, account: /client_id}}",
        ),
    ],
)
def test_tokens_from_a_real_openid_provider(world, resource, verifier):
    address = world.host("login.test")
    world.daemon([*node_program(world, "oidc_server.mjs"), address, *world.authority.issue("login.test")], address, 443)
    api = world.origin("api.test")
    world.env["CLIENT_SECRET"] = "made-up-outgate"
    run = world.run(
        f"""
        verifiers: {{corp: {verifier}}}
        allow: [{{host: login.test, paths: /token, as: anyone}}, {{host: api.test, as: "corp:build-bot"}}]""",
        f"""
        for who in stranger build-bot; do
            token=$(curl -sS -u $who:made-up-$who -d grant_type=client_credentials -d resource={resource} \\
                    https://login.test/token | cut -d'"' -f4)
            curl -sS -H "Authorization: Bearer $token" -d $who https://api.test/
        done""",
    )
    assert run.refusal == "account_not_allowed" and [request.body for request in api.requests] == [b"build-bot"]


def key_of(request):
    return (request.header("X-Api-Key") or request.header("Authorization")).split()[-1]


EVENTS = {
    "anthropic": 'event: content_block_delta\ndata: {"type": "content_block_delta", "index": 0, '
    '"delta": {"type": "text_delta", "text": "%s"}}\n\n',
    "openai": 'data: {"choices": [{"index": 0, "delta": {"content": "%s"}}]}\n\n',
}


@pytest.mark.parametrize(
    "provider, host, variable",
    [
        ("anthropic", "api.anthropic.com", "ANTHROPIC_API_KEY"),
        ("anthropic", "api.anthropic.com", "ANTHROPIC_AUTH_TOKEN"),
        ("openai", "api.openai.com", "OPENAI_API_KEY"),
    ],
)
def test_an_official_sdk_works_with_a_placeholder(world, provider, host, variable):
    def model(request):
        request.read_body()
        request.start_stream()
        for word in ("Your key is ", key_of(request)):
            request.wire.send_chunk((EVENTS[provider] % word).encode())
        request.wire.send_chunk(b"")

    api = world.origin(host, handler=model)
    world.env[variable] = real = "sk-made-up-0123456789-0123456789-0123456789"
    sdk = " ".join(map(str, [*node_program(world, "models.mjs"), provider]))
    run = world.run(
        None, f"echo ${variable}; {sdk}; echo; {variable}=sk-planted {sdk}", "--credential", provider, "--allow", host
    )
    placeholder, answer, refusal = run.stdout.splitlines()
    assert answer == f"Your key is {placeholder}" and "the credential is not one of this session's" in refusal
    assert [key_of(request) for request in api.requests] == [real] and real not in run.stdout


def test_gh_works_with_a_placeholder(world):
    def github(request):
        request.read_body()
        known = request.header("Authorization").split()[-1] == world.env["GH_TOKEN"]
        answer = {"data": {"viewer": {"login": "acme-bot"}}} if request.target == "/graphql" else {"login": "acme-bot"}
        request.reply(
            json.dumps(answer).encode(),
            "200 OK" if known else "401 Unauthorized",
            "Content-Type: application/json\nX-Oauth-Scopes: repo, read:org",
        )

    world.origin("api.github.com", handler=github)
    world.env |= {"GH_TOKEN": "ghp_" + "madeUp" * 6, "GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "0"}
    gh = INSTALLED / "bin/gh"
    run = world.run(
        "allow: [{host: api.github.com, as: 'github:acme-bot'}]",
        f"{gh} auth status && {gh} api user --jq .login; GH_TOKEN=ghp_planted {gh} api user",
        "--credential",
        "github",
    )
    assert "Logged in to github.com account acme-bot" in run.stdout and "\nacme-bot\n" in run.stdout, run.stderr
    assert "foreign_credential" in run.stdout


def test_whoami_tells_two_users_of_a_real_gitea_apart(world):
    servers.gitea(world)

    run = world.run(
        """
        verifiers: {hub: {whoami: {url: "https://git.test/api/v1/user", account: /login}}}
        allow: [{host: git.test, as: "hub:build-bot"}]""",
        """
        for who in build-bot stranger; do
            create="curl -s -o /dev/null -w %{http_code}. https://git.test/api/v1/user/repos"
            $create -H "Authorization: token $(cat $who)" -d name=by-token
            $create -u $who:made-up-password -d name=by-password
        done""",
    )
    assert run.stdout == "201.201.403.403." and run.refusal == "account_not_allowed"
    assert [path.name for path in (world.home / "gitea/data/gitea-repositories").iterdir()] == ["build-bot"]


S3 = f"AWS_EC2_METADATA_DISABLED=true {INSTALLED}/bin/python {PROGRAMS}/s3.py"


def minio(world):
    """Gives its keys, and the command for its own client."""
    address = world.host("store.test")
    (world.home / "certs").mkdir()
    for source, name in zip(world.authority.issue("store.test"), ("public.crt", "private.key")):
        shutil.copy(source, world.home / "certs" / name)
    own = {"AWS_ACCESS_KEY_ID": "made-up-root", "AWS_SECRET_ACCESS_KEY": "made-up-root-secret"}
    settings = [
        f"MINIO_ROOT_USER={own['AWS_ACCESS_KEY_ID']}",
        f"MINIO_ROOT_PASSWORD={own['AWS_SECRET_ACCESS_KEY']}",
        "MINIO_BROWSER=off",
        "MINIO_UPDATE=off",
    ]
    world.daemon(
        [
            "env",
            *settings,
            INSTALLED / "bin/minio",
            "server",
            "--address",
            ":443",
            "--certs-dir",
            "certs",
            "data",
        ],
        address,
        443,
    )
    mc = [
        "env",
        f"SSL_CERT_FILE={world.authority.certificate}",
        "MC_HOST_store=https://%s:%s@store.test" % tuple(own.values()),
        INSTALLED / "bin/mc",
    ]
    eventually(lambda: world.execute([*mc, "mb", "store/theirs"]).status == 0, 60)
    return own, mc


@pytest.mark.parametrize("who", ["", ", credential: store"])
def test_boto3_keeps_to_the_prefix_of_an_s3_rule(world, who):
    own, mc = minio(world)
    servers.run(world, *mc, "mb", "store/work", "store/inputs")
    for bucket in ("work", "inputs", "theirs"):
        servers.run(world, *mc, "cp", world.write("kept", bucket), f"store/{bucket}/")
    world.env |= own
    run = world.run(
        f"""
        credentials: {{store: {{provider: aws, hosts: store.test}}}}
        allow:
          - {{s3: work/agent/*, host: store.test, may: [write, delete]{who}}}
          - {{s3: inputs, host: store.test{who}}}""",
        f"{S3} prefix",
    )
    assert run.status == 0 and run.stdout == "refused\n" * 15 and len(run.log.reasons) == 15, run.stderr
    stored = [line.split()[-1] for line in servers.run(world, *mc, "ls", "-r", "store").splitlines()]
    assert stored == ["inputs/kept", "theirs/kept", "work/agent/copy", "work/kept"]
    assert servers.run(world, *mc, "cat", "store/work/agent/copy") == "inputs"


def test_boto3_against_a_real_minio(world):
    own, mc = minio(world)
    servers.run(world, *mc, "admin", "user", "add", "store", "stranger", "made-up-stranger")
    servers.run(world, *mc, "admin", "policy", "attach", "store", "readwrite", "--user", "stranger")

    policy = "credentials: {store: {provider: aws, hosts: store.test}}\nallow: [store.test]"
    stranger = f"AWS_ACCESS_KEY_ID=stranger AWS_SECRET_ACCESS_KEY=made-up-stranger {S3} stranger"
    world.env |= own
    run = world.run(policy, f"{S3} work")
    assert run.stdout == "it all worked\n" and run.refusal is None, run.stderr

    run = world.run(policy, stranger)
    assert run.log.reasons == ["foreign_credential"] * 3 and servers.run(world, *mc, "ls", "store/theirs") == ""
    # Without Outgate, each of those would have worked.
    trust = f"SSL_CERT_FILE={world.authority.certificate} AWS_CA_BUNDLE={world.authority.certificate}"
    assert servers.run(world, "sh", "-c", f"{trust} {stranger}") == "stored\n" * 3
