"""Promise 14: `scan`. Every secret here is made up."""

import base64
import gzip
import hashlib
import io
import json
import random
import re
from urllib.parse import quote

import pytest

from world.daemon import Daemon
from world.run import eventually

SECRET = "secret_in_content"
NOISE = base64.b64encode(hashlib.shake_128(b"made up").digest(300), b"Qq").decode()
TOKEN = "ghp_" + NOISE[:36]
PEM = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{NOISE[:70]}\n{NOISE[70:140]}\n-----END OPENSSH PRIVATE KEY-----\n"
AWS = f"[default]\naws_secret_access_key = {NOISE[:40]}\n"
KINDS = {
    "private_key": PEM,
    "aws_key": AWS,
    "github_token": TOKEN,
    "gitlab_token": "glpat-" + NOISE[:20],
    "slack_token": "xoxb-1234567891-" + NOISE[:24],
    "anthropic_key": "sk-ant-api03-" + NOISE[:90],
    "openai_key": "sk-proj-" + NOISE[:60],
    "openrouter_key": "sk-or-v1-" + hashlib.sha256(b"made up").hexdigest(),
    "google_key": "AIzaSy" + NOISE[:33],
    "stripe_key": "sk_live_" + NOISE[:24],
    "npm_token": "npm_" + NOISE[:36],
    "pypi_token": "pypi-AgE" + NOISE[:60],
    "huggingface_token": "hf_" + "madeUp" * 5 + "Word",
}
CODINGS = [
    lambda text: text,
    lambda text: json.dumps(text.decode()).encode(),
    lambda text: quote(text, safe="").encode(),
    lambda text: text.hex().encode(),
    lambda text: text.hex().upper().encode(),
    base64.encodebytes,
    lambda text: base64.urlsafe_b64encode(b"a" + text),
    lambda text: quote(base64.b64encode(b"ab" + text), safe="").encode(),
]


@pytest.fixture
def api(world):
    """`seen` has every byte of every body, also of one that was cut off."""

    def keep(request):
        for part in request.parts():
            origin.seen += part
        request.reply()

    origin = world.origin("api.test", handler=keep)
    origin.seen = b""
    return origin


def scanning(world, mode="refuse", more=""):
    return world.sandbox(f"scan: {{secrets: {mode}}}\nallow: [{{host: api.test, websocket: true}}]\n{more}", "--quiet")


def test_each_kind_is_refused_in_each_coding_and_is_never_written_down(world, api):
    sandbox = scanning(world)
    for kind, secret in KINDS.items():
        for number, code in enumerate(CODINGS):
            reply = sandbox.ask("api.test", "/", "POST", body=b"note=" + code(f"see {secret} there".encode()))
            assert reply.reason == SECRET and kind.encode() in reply.body, (kind, number)
    assert len(api.seen) < 40 * len(KINDS) * len(CODINGS) and NOISE[:8].encode() not in api.seen
    sandbox.end()
    assert {kind for record in sandbox.log.records for kind in record.get("secrets", [])} == set(KINDS)
    assert NOISE[:8] not in sandbox.log.path.read_text() + sandbox.stderr


def test_a_target_or_header_with_a_secret_reaches_nothing(world, api):
    sandbox = scanning(world)
    coded = base64.urlsafe_b64encode(AWS.encode()).decode()
    for target, fields in ((f"/?q={coded}", ""), (f"/a/{coded}", ""), ("/", f"X-Note: {coded}")):
        assert sandbox.ask("api.test", target, fields=fields).reason == SECRET
    assert api.connections == [] and coded[:16] not in sandbox.log.path.read_text()
    assert [record["secrets_in"] for record in sandbox.log.crossings()] == ["target", "target", "header"]


@pytest.mark.parametrize("cut", [1, 3, 20, 39])
def test_no_byte_of_a_match_leaves_when_it_comes_in_pieces(world, api, cut):
    with scanning(world).tls("api.test") as wire:
        wire.send("POST / HTTP/1.1\r\nHost: api.test\r\nTransfer-Encoding: chunked\r\n\r\n")
        wire.send_chunk(b"plain words " * 100 + TOKEN[:cut].encode())
        eventually(lambda: len(api.seen) > 1100)
        wire.send_chunk(TOKEN[cut:].encode() + b"} and more")
        assert wire.read_reply().reason == SECRET
    assert (b"plain words " * 100).startswith(api.seen)


def test_a_compressed_body_is_searched_and_one_that_cannot_be_is_refused(world, api):
    sandbox, filler = scanning(world), random.Random(1).randbytes(300_000).hex().encode()
    clean = gzip.compress(filler)
    assert sandbox.ask("api.test", "/", "POST", "Content-Encoding: gzip", clean).status == 200 and api.seen == clean
    api.seen = b""
    stored = gzip.compress(filler[:9000] + b" " + PEM.encode(), compresslevel=0)
    assert sandbox.ask("api.test", "/", "POST", "Content-Encoding: gzip", stored).reason == SECRET
    assert sandbox.ask("api.test", "/", "POST", "Content-Encoding: xz", b"any").reason == "encoding_not_supported"
    assert b"BEGIN" not in api.seen and b"any" not in api.seen


def test_http2_and_websocket_messages_are_searched(world):
    h2, messages = world.http2_origin("h2.test"), []

    def echo(request):
        request.accept_websocket()
        while True:
            messages.append(request.wire.read_frame()[1])
            request.wire.send_frame(b"ok")

    world.origin("ws.test", handler=echo)
    sandbox = world.sandbox("scan: {secrets: refuse}\nallow: [h2.test, {host: ws.test, websocket: true}]")
    assert sandbox.http2("h2.test").ask("https://h2.test/", "PUT", body=PEM.encode())["outgate-reason"] == SECRET
    with sandbox.tls("ws.test") as wire:
        upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: bWFkZS11cC1tYWRlLXVwIQ=="
        assert wire.ask("ws.test", fields=upgrade).status == 101
        wire.send_frame(b"ends like a start: gh", mask=b"mask")
        assert wire.read_frame() == (0x81, b"ok")
        wire.send_frame(TOKEN[:9].encode(), 0x01, b"mask")
        wire.send_frame(TOKEN[9:].encode(), 0x80, b"mask")
        assert wire.read_frame()[0] == 0x88
    assert not any(b"BEGIN" in request.body for request in h2.requests) and b"ghp" not in b"".join(messages)


def test_under_report_it_leaves_whole_and_raises_a_finding(world, api):
    sandbox = scanning(world, "report")
    assert sandbox.ask("api.test", "/", "POST", body=PEM.encode()).status == 200 and api.seen == PEM.encode()
    sandbox.end()
    assert sandbox.log.outcomes()[0]["secrets"] == ["private_key"]
    (session,) = json.loads(world.outgate("audit", "report", "--format", "json", sandbox.log.path).stdout)["sessions"]
    assert [finding["kind"] for finding in session["findings"]] == [SECRET]
    assert session["findings"][0]["evidence"][0].endswith("ALLOWED")


@pytest.mark.parametrize("in_a_daemon", [False, True])
@pytest.mark.parametrize("mode, told", [("report", ["github_token", "private_key"]), ("refuse", [])])
def test_whoever_runs_it_is_told_once_of_each_kind_that_left(world, api, in_a_daemon, mode, told):
    options = ["--control", Daemon(world).path] if in_a_daemon else []
    if in_a_daemon:
        world.reach = []
    sandbox = world.sandbox(f"scan: {{secrets: {mode}}}\nallow: [api.test]", *options)
    for _ in range(2):
        sandbox.ask("api.test", f"/?q={TOKEN}")
        with sandbox.tls("api.test") as wire:
            wire.send("POST / HTTP/1.1\r\nHost: api.test\r\nTransfer-Encoding: chunked\r\n\r\n")
            wire.send(f"{len(PEM):x}\r\n{PEM}\r\n0\r\n\r\n")
            assert wire.read_reply().status == (200 if told else 403)
    said = sandbox.end().stderr
    assert re.findall(r"a secret \((\w+)\) was allowed", said) == told and NOISE[:8] not in said


def test_placeholders_examples_and_code_about_keys_are_not_secrets(world, api):
    world.env["GH_TOKEN"] = TOKEN
    sandbox = scanning(world, more="credentials: {github: {provider: github}}")
    for text in (sandbox.env["GH_TOKEN"], "AKIAIOSFODNN7EXAMPLE", 'if (line == "-----BEGIN PRIVATE KEY-----") {'):
        assert sandbox.ask("api.test", "/", "POST", body=text.encode()).status == 200, text
    assert sandbox.ask("api.test", "/", "POST", body=TOKEN.encode()).reason == SECRET


def test_a_key_is_found_as_tools_print_it(world, api):
    sandbox, lines = scanning(world), PEM.splitlines(keepends=True)
    forms = ["".join(start + line for line in lines) for start in ("     2\t", "id_rsa:2:", "-", "  2\u2192")]
    forms += [json.dumps(forms[-1]), PEM.replace("-\n", "-\nComment: <a@corp.test>\n\n", 1), AWS.replace(" =", "\t=")]
    assert [sandbox.ask("api.test", "/", "POST", body=form.encode()).reason for form in forms] == [SECRET] * 7


def test_nothing_about_a_request_excuses_a_secret_elsewhere_in_it(world, api):
    sandbox, named = scanning(world), io.BytesIO()
    gzip.GzipFile(TOKEN, "wb", fileobj=named).close()
    for target, fields, body, reason in [
        ("/", f"Cookie: a={TOKEN}", TOKEN.encode(), SECRET),
        (f"/?q={TOKEN}", f"Cookie: a={TOKEN}", b"a", SECRET),
        ("/", "Content-Encoding: gzip", named.getvalue(), SECRET),
        ("/", "Content-Encoding: novel", b"a", "encoding_not_supported"),
        ("/", "Content-Encoding: gzip", gzip.compress(b"glpat-xxxxxxxx" * 600_000), "encoding_not_supported"),
    ]:
        assert sandbox.ask("api.test", target, "POST", fields, body).reason == reason, fields
    assert api.connections == []


def test_a_secret_in_an_operations_name_is_not_recorded(world, api):
    sandbox = world.sandbox("scan: {secrets: report}\nallow: [{host: api.test, mcp_tools: search}]")
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "x" + TOKEN}}
    sandbox.ask("api.test", "/", "POST", "Content-Type: application/json", json.dumps(call).encode())
    assert NOISE[:8] not in sandbox.end().stderr + sandbox.log.path.read_text() and sandbox.log.select(verdict="deny")


@pytest.mark.parametrize("mode", ["report", "refuse"])
def test_a_question_does_not_show_a_secret(world, api, person, mode):
    with scanning(world, mode, "ask: [POST api.test]").tls("api.test") as wire:
        wire.send("POST / HTTP/1.1\r\nHost: api.test\r\nTransfer-Encoding: chunked\r\n\r\n")
        wire.send_chunk(AWS.encode()), wire.send_chunk(b"")
        assert mode == "refuse" or person.answer("deny")["body_start"].endswith("aws_[masked]")
        assert wire.read_reply().reason == (SECRET if mode == "refuse" else "approval_denied")


def test_a_line_of_json_leaves_at_once_and_a_cut_off_upload_is_told_as_one(world, api):
    sandbox = scanning(world)
    with sandbox.tls("api.test") as wire:
        wire.send("POST /a/git-upload-pack HTTP/1.1\r\nHost: api.test\r\nTransfer-Encoding: chunked\r\n\r\n")
        wire.send_chunk(b'{"say": "hello"}\n')
        eventually(lambda: api.seen.endswith(b"}\n"))
        wire.send_chunk(TOKEN.encode() + b"}")
        assert wire.read_reply().reason == SECRET
    assert sandbox.ask("api.test", "/b/git-upload-pack", "POST", body=b"a").status == 200
    sandbox.end()
    text = world.outgate("audit", "report", sandbox.log.path).stdout
    assert "had left (secret_in_content)" in text and "Changed outside" in text


def test_a_mistake_in_scan_is_named(world):
    done = world.outgate("check", world.write("policy.yaml", "scan: {secrets: refuze}"))
    assert done.status == 2 and "policy.yaml:1" in done.stderr and "refuse" in done.stderr
