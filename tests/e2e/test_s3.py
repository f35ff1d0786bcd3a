"""Promise 13, for `s3` rules. tests/interop has boto3 and a real server."""

from concurrent.futures import ThreadPoolExecutor

import pytest

RECEIVER, OPERATION, UNREADABLE = "receiver_not_allowed", "operation_not_allowed", "body_not_judgeable"
SERVICE = "s3.eu-west-1.amazonaws.com"
POLICY = """
credentials: {aws: {provider: aws}}
allow:
  - {s3: builds/agent/*, may: [write, delete], credential: aws}
  - {s3: inputs/public/, credential: aws}
deny: ["*.amazonaws.com/**/agent/kept"]"""


@pytest.fixture
def store(world):
    world.env |= {"AWS_ACCESS_KEY_ID": "AKIAMADEUP", "AWS_SECRET_ACCESS_KEY": "made-up-secret"}
    return world.origin(SERVICE, f"builds.{SERVICE}", f"inputs.{SERVICE}")


def batch(*keys):
    return f"<Delete>{''.join(f'<Object><Key>{key}</Key></Object>' for key in keys)}</Delete>".encode()


@pytest.mark.parametrize("host, start", [(SERVICE, "/builds"), (f"builds.{SERVICE}", "")])
def test_only_objects_within_the_prefix_are_reached(world, store, host, start):
    sandbox = world.sandbox(POLICY)
    copy = "x-amz-copy-source: "
    cases = [
        ("GET /agent/a/b?versionId=1", "", b"", None),
        ("GET /?list-type=2&prefix=agent%2F", "", b"", None),
        ("PUT /agent/a", "x-amz-acl: private\nx-amz-meta-note: a", b"a", None),
        ("PUT /agent/a?partNumber=1&uploadId=a", copy + "/inputs/public/a%20b?versionId=1", b"", None),
        ("POST /?delete", "", batch("agent/a", "agent/a&amp;b"), None),
        ("PUT /other", "", b"a", RECEIVER),
        ("GET /?list-type=2", "", b"", RECEIVER),
        ("GET /?prefix=agent/&prefix=", "", b"", UNREADABLE),
        ("PUT /agent/../other", "", b"a", "ambiguous_path"),
        ("PUT /agent/%2e%2e%2fother", "", b"a", "ambiguous_path"),
        *(("PUT /agent/a", copy + source, b"", RECEIVER) for source in ("builds/other", "secrets/a", "inputs/private")),
        ("PUT /agent/a", copy + "arn:aws:s3:eu-west-1:1:accesspoint/a/object/b", b"", RECEIVER),
        ("PUT /agent/a", copy + "inputs/public/../private", b"", "ambiguous_path"),
        ("PUT /agent/a", copy + "builds/agent/kept", b"", "denied_by_rule"),
        ("PUT /agent/a?X-Amz-Copy-Source=secrets%2Fa", "", b"", RECEIVER),
        ("PUT /agent/a", f"{copy}builds/agent/b\nX_Amz_Copy_Source: secrets/a", b"", UNREADABLE),
        ("POST /?delete", "", batch("agent/a", "other"), RECEIVER),
        ("POST /?delete", "", batch("agent/kept"), "denied_by_rule"),
        ("POST /?delete", "", batch("agent/&#46;&#46;/other"), "ambiguous_path"),
        ("POST /?delete", "", batch("agent/<!-- -->other"), UNREADABLE),
        ("POST /?delete", "", batch("agent/a</Key><Key>other"), UNREADABLE),
        ("POST /?delete", "", batch("agent/" + "a" * 1024), UNREADABLE),
        ("POST /?delete", "", batch(*["agent/" + "a%2e/;" * 100] * 100), UNREADABLE),
        ("PUT /agent/a", "x-amz-acl: public-read", b"a", OPERATION),
        ("PUT /agent/a?x-amz-acl=public-read", "", b"a", OPERATION),
        ("POST /agent/a?uploads", "x-amz-grant-read: id=stranger", b"", OPERATION),
        ("PUT /agent/a", "x-amz-meta-snowball-auto-extract: true", b"a", OPERATION),
        ("DELETE /agent/a", "x-minio-force-delete: true", b"", OPERATION),
        *((f"PUT {path}", "", b"a", OPERATION) for path in ("/agent/a?acl", "/?policy", "/?replication", "/")),
        ("POST /", "Content-Type: multipart/form-data; boundary=b", b"--b--", OPERATION),
    ]
    for line, fields, body, reason in cases:
        method, path = line.split()
        assert sandbox.ask(host, start + path, method, fields, body).reason == reason, (line, fields, body)
    assert len(store.requests) == 5 and {record["receiver"] for record in sandbox.log.crossings()[:5]} == {"s3:builds"}
    assert all("=AKIAMADEUP/" in request.header("Authorization") for request in store.requests)
    assert all("/eu-west-1/s3/" in request.header("Authorization") for request in store.requests)


def test_other_buckets_stay_closed_and_suggest_finds_the_prefix(world, store):
    sandbox = world.sandbox(POLICY)
    assert sandbox.ask(SERVICE, "/theirs/agent/a", "PUT", body=b"a").reason == RECEIVER
    assert sandbox.ask(SERVICE, "/inputs/public/a", "PUT", body=b"a").reason == OPERATION
    assert sandbox.ask(SERVICE, "/").reason == RECEIVER and sandbox.lookup(f"theirs.{SERVICE}").addresses == []
    assert store.connections == []
    for key in ("agent/a/1", "agent/ab"):
        assert sandbox.ask(f"builds.{SERVICE}", f"/{key}", "PUT", body=b"a").reason is None
    assert sandbox.ask(SERVICE, "/inputs?prefix=public/").reason is None
    sandbox.end()
    suggested = world.outgate("audit", "suggest", sandbox.log.path).stdout
    assert '{s3: "builds/agent/*", may: [write], credential: aws}' in suggested and '"inputs/' not in suggested
    assert world.outgate("audit", "replay", "--policy", world.write("same.yaml", POLICY), sandbox.log.path).status == 0


def test_a_question_about_a_batch_names_the_key_that_is_held(world, store, person):
    sandbox = world.sandbox(POLICY + "\nask: [{s3: builds/agent/prod/*, may: delete}]")
    keys = batch(*(f"agent/{number}" for number in range(100)), "agent/prod/db")
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(sandbox.ask, SERVICE, "/builds?delete", "POST", "", keys)
        assert person.answer("deny")["operation"] == "s3 delete /builds/agent/prod/db"
    assert reply.result().reason == "approval_denied" and store.requests == []
