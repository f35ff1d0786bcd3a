"""AWS Signature Version 4, with curl as the signer on both sides. tests/interop has boto3 and MinIO."""

import json
import time

import pytest

KEYS = {
    "AWS_ACCESS_KEY_ID": "AKIAMADEUP0123456789",
    "AWS_SECRET_ACCESS_KEY": "made/up+secret/key0123456789012345678901",
}
HOST = "sts.eu-west-1.amazonaws.com"
# Its clock stands still, so that the same request gets the same signature.
SIGN = (
    f"LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketime.so.1) FAKETIME='{time.strftime('%F %T', time.gmtime())}' "
    "TZ=UTC DONT_FAKE_MONOTONIC=1 FAKETIME_DISABLE_SHM=1 "
    'curl -sS --aws-sigv4 aws:amz:eu-west-1:sts -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY"'
)
SCOPE = "20260101/eu-west-1/s3/aws4_request"


@pytest.mark.parametrize("source", ["variables", "credential_process"])
@pytest.mark.parametrize("call", [f"'https://{HOST}/a/b?A=1&B=x%20y'", f"-d Action=GetCallerIdentity https://{HOST}/"])
def test_the_signature_is_the_one_that_the_real_keys_give(world, source, call):
    sts = world.origin(HOST)
    world.env |= KEYS
    assert world.execute(["bash", "-c", f"{SIGN} --cacert {world.authority.certificate} {call}"]).stdout == "ok"
    if source == "variables":
        run = world.run(None, f"env | grep ^AWS_; {SIGN} {call}", "--credential", "aws", "--allow", HOST)
    else:
        world.write(
            "keys.json",
            json.dumps(
                {
                    "Version": 1,
                    "AccessKeyId": KEYS["AWS_ACCESS_KEY_ID"],
                    "SecretAccessKey": KEYS["AWS_SECRET_ACCESS_KEY"],
                }
            ),
        )
        run = world.run(
            f"credentials: {{aws: {{provider: aws, from: {{command: [cat, keys.json]}}}}}}\nallow: [{HOST}]",
            f"env | grep ^AWS_; {SIGN} {call}",
        )
    direct, resigned = sts.requests
    assert resigned.header("Authorization") == direct.header("Authorization") and resigned.body == direct.body
    assert "AWS_ACCESS_KEY_ID=AKIA" in run.stdout and not any(value in run.stdout for value in KEYS.values())


def test_a_session_token_is_added_outside_and_never_shown(world):
    sts = world.origin(HOST, handler=lambda request: request.reply(str(request.fields).encode()))
    world.env |= {**KEYS, "AWS_SESSION_TOKEN": "made-up-session-token"}
    run = world.run(None, f"env; {SIGN} https://{HOST}/", "--credential", "aws", "--allow", HOST)
    assert sts.requests[0].header("X-Amz-Security-Token") == "made-up-session-token" and "made-up" not in run.stdout
    assert "x-amz-security-token" in sts.requests[0].header("Authorization")


def test_a_presigned_url_that_is_echoed_is_of_no_use_outside(world):
    sts = world.origin(HOST, handler=lambda request: request.reply(b"", "307 Moved", f"Location: {request.target}"))
    world.env |= {**KEYS, "AWS_SESSION_TOKEN": "made/up+session/token=="}
    sandbox = world.sandbox(None, "--credential", "aws", "--allow", HOST)
    own = sandbox.env["AWS_ACCESS_KEY_ID"]
    query = f"X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Date=20260101T000000Z&X-Amz-Credential={own}"
    location = sandbox.ask(HOST, f"/?{query}/{SCOPE}&X-Amz-Signature=0").header("Location")
    assert "session" in sts.targets[0] and "session" not in location and sts.targets[0][-64:] not in location


def test_a_foreign_key_and_a_form_that_cannot_be_signed(world):
    bucket = world.origin("bucket.s3.amazonaws.com")
    world.env |= KEYS
    sandbox = world.sandbox(None, "--credential", "aws", "--allow", "bucket.s3.amazonaws.com")
    own = sandbox.env["AWS_ACCESS_KEY_ID"]
    header = f"X-Amz-Date: 20260101T000000Z\nAuthorization: %s Credential={{}}/{SCOPE}, SignedHeaders=host, Signature=0"
    form = '--b\r\nContent-Disposition: form-data; name="X-Amz-Credential"\r\n\r\n{}/' + SCOPE + "\r\n--b--\r\n"
    for target, fields, body, named in [
        ("/", header % "AWS4-HMAC-SHA256" + "\nX-Amz-Content-Sha256: STREAMING-AWS4-HMAC-SHA256-EVENTS", "", "EVENTS"),
        ("/", header % "AWS4-ECDSA-P256-SHA256", "", "AWS4-ECDSA-P256-SHA256"),
        ("/", "Authorization: AWS {}:c2ln", "", "signature_version='s3v4'"),
        ("/?AWSAccessKeyId={}&Signature=c2ln", "", "", "Signature Version 2"),
        ("/?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential={}%2Fx&X-Amz-Signature=0", "", "", "scope"),
        ("/", "Content-Type: multipart/form-data; boundary=b", form, "POST form"),
    ]:
        replies = [
            sandbox.ask(
                "bucket.s3.amazonaws.com", target.format(key), "POST", fields.format(key), body.format(key).encode()
            )
            for key in ("AKIASTRANGER01234567", own)
        ]
        assert [reply.reason for reply in replies] == ["foreign_credential", "signature_not_supported"], named
        assert named in replies[1].body.decode()
    assert bucket.connections == []
