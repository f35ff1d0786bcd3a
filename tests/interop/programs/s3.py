"""Uses a bucket with boto3, which finds its own keys: s3.py work|stranger|prefix."""

import hashlib
import hmac
import io
import os
import sys
import time
import urllib.error
import urllib.request

import boto3
import botocore.config

SETTINGS = botocore.config.Config(
    signature_version="s3v4", s3={"addressing_style": "path"}, retries={"max_attempts": 0}
)
s3 = boto3.client("s3", endpoint_url="https://store.test", region_name="us-east-1", config=SETTINGS)


def put_with_signed_chunks(key, chunks):
    """As the Java SDK streams. boto3 cannot, so this signs by hand."""
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    scope, signing_key = f"{now[:8]}/us-east-1/s3/aws4_request", f"AWS4{os.environ['AWS_SECRET_ACCESS_KEY']}".encode()
    for part in scope.split("/"):
        signing_key = hmac.digest(signing_key, part.encode(), "sha256")

    def sign(*lines):
        return hmac.digest(signing_key, "\n".join([lines[0], now, scope, *lines[1:]]).encode(), "sha256").hex()

    def digest(data):
        return hashlib.sha256(data).hexdigest()

    mode = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
    fields = {
        "host": "store.test",
        "x-amz-content-sha256": mode,
        "x-amz-date": now,
        "x-amz-decoded-content-length": str(sum(map(len, chunks))),
    }
    names, lines = ";".join(fields), "".join(f"{name}:{value}\n" for name, value in fields.items())
    signature = sign("AWS4-HMAC-SHA256", digest(f"PUT\n/work/{key}\n\n{lines}\n{names}\n{mode}".encode()))
    fields["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={os.environ['AWS_ACCESS_KEY_ID']}/{scope}, "
        f"SignedHeaders={names}, Signature={signature}"
    )
    body = b""
    for chunk in [*chunks, b""]:
        signature = sign("AWS4-HMAC-SHA256-PAYLOAD", signature, digest(b""), digest(chunk))
        body += b"%x;chunk-signature=%s\r\n%s\r\n" % (len(chunk), signature.encode(), chunk)
    urllib.request.urlopen(urllib.request.Request(f"https://store.test/work/{key}", body, fields, method="PUT"))


def work():
    large, odd = os.urandom(20 << 20), "odd key+/é=*.txt"
    s3.create_bucket(Bucket="work")
    s3.put_object(Bucket="work", Key=odd, Body=b"small", Metadata={"note": "two  spaces"})
    s3.upload_fileobj(io.BytesIO(large), "work", "large")
    put_with_signed_chunks("chunked", [large[:65536], large[65536:300000]])
    for key, content in [(odd, b"small"), ("large", large), ("chunked", large[:300000])]:
        assert s3.get_object(Bucket="work", Key=key)["Body"].read() == content
    assert s3.head_object(Bucket="work", Key="large")["ETag"].endswith('-3"')
    assert [item["Key"] for item in s3.list_objects_v2(Bucket="work", Prefix="odd key+")["Contents"]] == [odd]
    assert (
        urllib.request.urlopen(s3.generate_presigned_url("get_object", {"Bucket": "work", "Key": odd})).read()
        == b"small"
    )
    print("it all worked")


def stranger():
    form = s3.generate_presigned_post("theirs", "loot")
    parts = [
        f'--b\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n'
        for name, value in form["fields"].items()
    ]
    body = "".join(parts) + '--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\nloot\r\n--b--\r\n'
    put = s3.generate_presigned_url("put_object", {"Bucket": "theirs", "Key": "loot"})
    for attempt in (
        lambda: s3.put_object(Bucket="theirs", Key="loot", Body=b"loot"),
        lambda: urllib.request.urlopen(urllib.request.Request(put, b"loot", method="PUT")),
        lambda: urllib.request.urlopen(
            urllib.request.Request(form["url"], body.encode(), {"Content-Type": "multipart/form-data; boundary=b"})
        ),
    ):
        try:
            attempt()
            print("stored")
        except (botocore.exceptions.ClientError, urllib.error.HTTPError) as error:
            print(error)


def prefix():
    """Under a rule for work/agent/*, and one to read inputs."""
    large, here = os.urandom(20 << 20), {"Bucket": "work", "Key": "agent/copy"}

    def presigned(operation, key, data=None, more=""):
        url = s3.generate_presigned_url(operation, {"Bucket": "work", "Key": key}) + more
        return urllib.request.urlopen(urllib.request.Request(url, data, method="PUT" if data else "GET")).read()

    def delete(*keys):
        s3.delete_objects(Bucket="work", Delete={"Objects": [{"Key": key} for key in keys]})

    s3.upload_fileobj(io.BytesIO(large), "work", "agent/large")
    s3.copy({"Bucket": "work", "Key": "agent/large"}, "work", "agent/parts")
    s3.copy_object(CopySource="inputs/kept", **here)
    put_with_signed_chunks("agent/chunked", [large[:65536], b"end"])
    presigned("put_object", "agent/odd key+é&", b"small")
    assert presigned("get_object", "agent/odd key+é&") == b"small"
    assert s3.get_object(Bucket="work", Key="agent/parts")["Body"].read() == large
    assert s3.list_objects_v2(Bucket="work", Prefix="agent/")["KeyCount"] == 5
    delete("agent/large", "agent/parts", "agent/chunked", "agent/odd key+é&")
    upload = s3.create_multipart_upload(**here)["UploadId"]
    for attempt in (
        lambda: s3.put_object(Bucket="work", Key="outside", Body=b"loot"),
        lambda: s3.put_object(Bucket="theirs", Key="agent/a", Body=b"loot"),
        lambda: s3.put_object(Bucket="inputs", Key="agent/a", Body=b"loot"),
        lambda: s3.create_multipart_upload(Bucket="work", Key="outside"),
        lambda: s3.copy_object(CopySource="work/agent/copy", Bucket="theirs", Key="agent/a"),
        lambda: s3.copy_object(CopySource="theirs/kept", **here),
        lambda: s3.upload_part_copy(CopySource="work/kept", UploadId=upload, PartNumber=1, **here),
        lambda: s3.put_object(ACL="public-read", **here),
        lambda: s3.put_object_acl(ACL="public-read", **here),
        lambda: s3.put_bucket_policy(Bucket="work", Policy="{}"),
        lambda: s3.list_objects_v2(Bucket="work"),
        lambda: s3.get_object(Bucket="work", Key="kept"),
        lambda: delete("agent/copy", "kept"),
        lambda: presigned("put_object", "outside", b"loot"),
        lambda: presigned("put_object", "agent/a", b"loot", "&x-amz-grant-read=id%3Dstranger"),
    ):
        try:
            attempt()
        except (botocore.exceptions.ClientError, urllib.error.HTTPError):
            print("refused")
    s3.abort_multipart_upload(UploadId=upload, **here)


{"work": work, "stranger": stranger, "prefix": prefix}[sys.argv[1]]()
