"""What has one reading passes as browsers and curl take it. What has two is refused."""

import gzip
import random
import zlib

import pytest

REAL = "made-up-secret-0123456789"
POLICY = "credentials: {own: {hosts: api.test, env: KEY}}\nallow: [api.test]"
TEXT = b" ".join(b"%d" % number for number in random.Random(1).choices(range(5000), k=60_000))


@pytest.fixture(autouse=True)
def key(world):
    world.env["KEY"] = REAL


def raw_deflate(data):
    return zlib.compress(data, wbits=-15)


def serve(world, body, coding, status="200 OK", more=""):
    world.origin("api.test", handler=lambda request: request.reply(body, status, f"Content-Encoding: {coding}\n{more}"))
    return world.sandbox(POLICY).ask("api.test", fields="Accept-Encoding: gzip, deflate")


@pytest.mark.parametrize(
    "coding, body",
    [
        ("gzip", gzip.compress(TEXT, 9)),
        ("gzip", gzip.compress(b"one") + gzip.compress(b"two")),
        ("deflate", zlib.compress(TEXT, 1)),
        ("deflate", raw_deflate(TEXT)),
        ("UTF-8", b"plain"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_a_body_with_no_secret_keeps_its_bytes_and_length(world, coding, body):
    reply = serve(world, body, coding)
    assert reply.body == body and reply.header("Content-Length") == str(len(body))


@pytest.mark.parametrize("place", [0, len(TEXT) // 2, len(TEXT)])
@pytest.mark.parametrize(
    "coding, pack, unpack",
    [
        ("gzip", gzip.compress, gzip.decompress),
        ("deflate", zlib.compress, zlib.decompress),
        ("deflate", raw_deflate, lambda data: zlib.decompress(data, -15)),
        ("UTF-8", bytes, bytes),
    ],
)
def test_a_secret_anywhere_in_it_is_still_scrubbed(world, coding, pack, unpack, place):
    text = unpack(serve(world, pack(TEXT[:place] + REAL.encode() + TEXT[place:]), coding).body)
    assert REAL.encode() not in text and text.startswith(TEXT[:place]) and text.endswith(TEXT[place:])


@pytest.mark.parametrize("start", [0, 1000])
def test_a_range_of_a_compressed_file_passes(world, start):
    whole = gzip.compress(TEXT)
    part, where = whole[start : start + 5000], f"Content-Range: bytes {start}-{start + 4999}/{len(whole)}"
    assert serve(world, part, "gzip", "206 Partial Content", where).body == part


def test_a_coding_that_could_hide_a_secret_is_still_refused(world):
    assert serve(world, b"\x0b\x02\x80", "br").reason == "encoding_not_supported"


@pytest.mark.parametrize("size, passes", [("2  ", True), ("2\t;x=1", True), ("2 1", False), (" 2", False)])
def test_blanks_after_a_chunks_size(world, size, passes):
    head = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    world.origin("api.test", handler=lambda request: request.wire.send(f"{head}{size}\r\nok\r\n0\r\n\r\n"))
    run = world.run(POLICY, "curl -fsS https://api.test")
    assert (run.status == 0, run.stdout) == (passes, "ok" if passes else "")


@pytest.mark.parametrize(
    "start, fields, sent",
    [
        ("LIST /v1/keys", "Host: api.test", "LIST"),
        ("QUERY /find", "Host: api.test\r\nContent-Length: 2", "QUERY"),
        ("POST /", "Host: api.test:\r\nContent-Length: 2", "POST"),
        ("POST /", "Host: api.test\r\nContent-Length: 2\t", "POST"),
        ("LISTX /", "Host: api.test", None),
        ("POST /", "Host: api.test::\r\nContent-Length: 2", None),
        ("POST /", "Host: api.test\r\nContent-Length: 2\t2", None),
    ],
)
def test_unusual_requests(world, start, fields, sent):
    api = world.origin("api.test")
    with world.sandbox("allow: [api.test]").tls("api.test") as wire:
        wire.send(f"{start} HTTP/1.1\r\n{fields}\r\n\r\n{'{}' if 'Length' in fields else ''}")
        assert (wire.read_reply().status == 200) == bool(sent)
    assert [(request.method, request.header("Host")) for request in api.requests] == [(sent, "api.test")] * bool(sent)


def test_a_rule_names_the_added_methods(world):
    api = world.origin("api.test")
    sandbox = world.sandbox("allow: ['LIST api.test']")
    assert [sandbox.ask("api.test", method=method).status for method in ("LIST", "GET")] == [200, 403]
    assert len(api.requests) == 1


def test_a_partial_reply_that_names_no_range_is_searched(world):
    packed = gzip.compress(REAL.encode())
    world.origin("api.test", handler=lambda r: r.reply(packed, "206 Partial Content", "Content-Encoding: gzip"))
    run = world.run(POLICY, "curl -sS --compressed https://api.test")
    assert run.status != 0 and REAL not in run.stdout
