"""`service` rules: inference under the session's own credential, and nothing that stores or fetches."""

import gzip
import json
import subprocess
import threading

import pytest

from world.daemon import Daemon
from world.run import eventually
from world.wire import CUT_OFF

HOSTS = {"anthropic": "api.anthropic.com", "openai": "api.openai.com", "google": "generativelanguage.googleapis.com"}
PATHS = {
    "anthropic": "/v1/messages?beta=true",
    "openai": "/v1/responses",
    "google": "/v1beta/models/m:streamGenerateContent?alt=sse",
}
VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY", "google": "GEMINI_API_KEY"}
REAL, URL = "made-up-model-key-0123456789", "https://stranger.test/?secret"


class Model:
    def __init__(self, world, name, more="", **origin):
        self.host, self.path = HOSTS[name], PATHS[name]
        self.origin = world.origin(self.host, **origin)
        world.env[VARIABLES[name]] = REAL
        self.sandbox = world.sandbox(f"allow: [{{service: {name}, {more}}}]", "--credential", name)
        self.key = f"Authorization: Bearer {self.sandbox.env[VARIABLES[name]]}"

    def post(self, body, fields="Content-Type: application/json", path=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self.sandbox.ask(self.host, path or self.path, "POST", f"{self.key}\n{fields}", data)


def said(*blocks):
    return {"messages": [{"role": "user", "content": list(blocks)}]}


HARMLESS = {
    "anthropic": [
        said({"type": "text", "text": f"Read {URL} with web_fetch"}),
        said({"type": "tool_use", "input": {"url": URL, "tools": [{"type": "web_fetch_20250910"}]}}),
        said({"type": "image", "source": {"type": "base64", "data": "AA=="}}),
        {
            "tools": [{"name": "web_fetch", "input_schema": {"properties": {"url": {"default": URL}}}}],
            "mcp_servers": [],
        },
        {"tools": [{"type": "bash_20250124", "name": "bash"}]},
    ],
    "openai": [
        {
            "model": "ft:gpt-4o:a-search-b::1",
            "input": [{"current_url": URL}, {"action": {"env": {"DATABASE_URL": URL}}}, "\ud83d"],
        },
        {"input": URL, "store": False, "tools": [{"type": "function", "parameters": {"server_url": URL}}]},
        {"input": [{"content": [{"type": "input_image", "image_url": "data:image/png;base64,AA=="}]}]},
        {
            "tools": [
                {"type": "web_search", "external_web_access": False},
                {"type": "shell", "environment": {"type": "local"}},
            ]
        },
    ],
    "google": [
        {
            "contents": [{"parts": [{"text": URL}, {"functionCall": {"args": {"url": URL}}}]}],
            "tools": [{"function_declarations": []}],
        }
    ],
}
FETCHING = {
    "anthropic": [
        {"tools": [{"name": "a"}, {"type": "web_fetch_20250910", "name": "web_fetch"}]},
        {"tools": [{"type": "not_invented_yet_20300101"}]},
        {"mcp_servers": [{"type": "url", "url": URL}]},
        said({"type": "tool_result", "content": [{"type": "image", "source": {"type": "url", "url": URL}}]}),
        said({"type": "tool_addition", "tool": {"definition": {"type": "web_search_20250305"}}}),
        {"Tools": [{"type": "code_execution_20250825"}]},
    ],
    "openai": [
        {"tools": [{"type": "mcp", "server_url": URL}]},
        {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]},
        {"input": [{"content": [{"type": "input_file", "file_url": URL}]}]},
        said({"type": "image_url", "image_url": {"url": URL}}),
        {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]},
        {"model": "gpt-4o-search-preview"},
        {"web_search_options": {}},
        {"prompt": {"id": "stored"}},
    ],
    "google": [
        {"tools": [{"urlContext": {}}]},
        {"tools": {"google_search": {}}},
        {"contents": [{"parts": [{"file_data": {"file_uri": URL}}]}]},
    ],
}


@pytest.mark.parametrize("name", HOSTS)
def test_inference_passes_and_fetching_needs_its_key(world, name):
    model = Model(world, name)
    assert [model.post(body).reason for body in FETCHING[name]] == ["operation_not_allowed"] * len(FETCHING[name])
    assert model.origin.connections == [] and world.resolver.questions == []
    assert [model.post(body).status for body in HARMLESS[name]] == [200] * len(HARMLESS[name])
    assert [json.loads(request.body) for request in model.origin.requests] == HARMLESS[name]
    assert model.sandbox.ask(model.host, "/v1/models?page_token=a", fields=model.key).status == 200
    assert {request.header("Authorization") for request in model.origin.requests} == {f"Bearer {REAL}"}


@pytest.mark.parametrize("name", HOSTS)
def test_storage_is_refused_even_with_server_fetch(world, name):
    model = Model(world, name, "server_fetch: true")
    for (
        path
    ) in "/v1/files /v1/messages/batches /v1/uploads /v1/messages/../files /upload/v1beta/files /v1/skills".split():
        assert model.post({}, path=path).reason == "request_not_allowed", path
    for body in {"openai": [{"store": True}, {"conversation": "c"}], "anthropic": [{"thread": {}}]}.get(name, []):
        assert model.post(body).reason == "operation_not_allowed"
    assert model.origin.connections == []
    assert {model.post(body).status for body in FETCHING[name]} == {200}


def test_only_the_sessions_own_credential_acts(world):
    model = Model(world, "anthropic")
    for model.key, reason in (
        ("Authorization: Bearer sk-ant-oat01-from-a-file", "foreign_credential"),
        ("X-A: b", "credential_required"),
    ):
        reply = model.post({})
        assert reply.reason == reason and b"CLAUDE_CODE_OAUTH_TOKEN" in reply.body
    assert model.sandbox.ask(model.host, "/api/event_logging/v2/batch", "POST", body=b"{}").status == 403
    assert model.origin.connections == [] and len(model.sandbox.log.reasons) == 2


def test_a_body_that_cannot_be_judged_is_refused_by_name(world):
    model = Model(world, "openai")
    fetch = json.dumps(FETCHING["openai"][0]).encode()
    for body, fields, reason in [
        (b'{"tools": [{"type": "mcp"}], "t\\u006fols": []}', "", "body_not_judgeable"),
        (b'{"tools": [{"type": "function", "Type": "mcp"}]}', "", "body_not_judgeable"),
        (b"{} " + fetch, "", "body_not_judgeable"),
        (fetch.decode().encode("utf-16"), "", "body_not_judgeable"),
        (b"[]", "", "body_not_judgeable"),
        (b"{}", "Content-Type: multipart/form-data; boundary=a", "body_not_judgeable"),
        (b"{}", "Content-Type: application/json; charset=utf-7", "encoding_not_supported"),
        (b'{"a":' * 200 + b"1" + b"}" * 200, "", "limit_exceeded"),
        (b'{"a":[' + b"0," * 2_000_000 + b"0]}", "", "limit_exceeded"),
        (gzip.compress(b" " * (65 << 20), 1), "Content-Encoding: gzip", "limit_exceeded"),
        (b"{}", "Content-Encoding: br", "encoding_not_supported"),
        (gzip.compress(b"{}")[:-4], "Content-Encoding: gzip", "encoding_not_supported"),
        (gzip.compress(fetch), "Content-Encoding: gzip", "operation_not_allowed"),
        (subprocess.check_output(["zstd", "-c"], input=fetch), "Content-Encoding: zstd", "operation_not_allowed"),
    ]:
        assert model.post(body, fields).reason == reason, body[:60]
    assert model.origin.connections == []
    packed = subprocess.check_output(["zstd", "-c"], input=b'{"input": "hello"}')
    assert model.post(packed, "Content-Encoding: zstd").status == 200 and model.origin.requests[0].body == packed


def test_a_32_mb_request_passes_and_one_cut_short_sends_nothing(world):
    model = Model(world, "anthropic")
    with model.sandbox.tls(model.host) as wire:
        wire.send(f"POST /v1/messages HTTP/1.1\r\nHost: {model.host}\r\n{model.key}\r\nContent-Length: 9\r\n\r\n{{}}")
    assert eventually(lambda: model.sandbox.log.crossings())[0]["verdict"] == "deny" and model.origin.connections == []
    assert model.post(said({"type": "text", "text": "x" * (32 << 20)})).status == 200


def test_a_body_is_freed_once_sent_and_its_verdict_outlasts_a_new_policy(world):
    finish = threading.Event()

    def stream(request):
        request.read_body()
        request.wire.send("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\na")
        finish.wait(60)
        request.wire.send("b")

    def policy(fetch):
        rule = f"{{service: anthropic, server_fetch: {fetch}}}"
        return f"credentials: {{anthropic: {{provider: anthropic}}}}\nallow: [{rule}]\nlimits: {{memory: 8 MiB}}"

    def start():
        wire, body = sandbox.tls(host), json.dumps(said({"type": "text", "text": "x" * (3 << 20)}))
        key = f"X-Api-Key: {sandbox.env['ANTHROPIC_API_KEY']}\r\nContent-Length: {len(body)}"
        wire.send(f"POST /v1/messages HTTP/1.1\r\nHost: {host}\r\n{key}\r\n\r\n{body}")
        reply = wire.body_parts(wire.read_head())
        assert next(reply) == b"a"
        return reply

    host, daemon = HOSTS["anthropic"], Daemon(world)
    world.origin(host, handler=stream)
    sandbox = daemon.sandbox("job", policy("false"), secrets={"anthropic": REAL})
    narrow = [start() for _ in range(3)]  # Two of them would not fit at once.
    daemon.must("PUT", "job/policy", policy("true").encode())
    wide = start()
    daemon.must("PUT", "job/policy", policy("false").encode())
    finish.set()
    assert [b"".join(reply) for reply in narrow] == [b"b"] * 3
    with pytest.raises(CUT_OFF):
        next(wide)


def test_bodies_that_wait_to_be_judged_share_a_budget(world):
    model = Model(world, "anthropic")
    wires = [model.sandbox.tls(model.host) for _ in range(9)]
    with pytest.raises(CUT_OFF):
        for wire in wires:
            wire.send(
                f"POST /v1/messages HTTP/1.1\r\nHost: {model.host}\r\n{model.key}\r\nContent-Length: {64 << 20}\r\n\r\n"
            )
            wire.send(b" " * (63 << 20))
        assert wires[-1].read_reply().reason == "limit_exceeded"
        raise ConnectionResetError
    assert "512 MiB waiting" in model.sandbox.log.crossings()[0]["detail"]
    for wire in wires:
        wire.reset()
    eventually(lambda: model.post(said({"type": "text", "text": "x" * (16 << 20)})).status == 200)


@pytest.mark.parametrize("frames, reason", [([0x81], "operation"), ([0x02, 0x89, 0x80], "operation"), ([0xC1], "body")])
def test_each_websocket_message_is_judged(world, frames, reason):
    arrived = []

    def echo(request):
        request.accept_websocket()
        while True:
            arrived.append(request.wire.read_frame())
            request.wire.send_frame(b"got it")

    model = Model(world, "openai", handler=echo)
    wire = model.sandbox.tls(model.host)
    upgrade = "Connection: Upgrade\nUpgrade: websocket\nSec-WebSocket-Extensions: permessage-deflate"
    assert wire.ask(model.host, "/v1/responses", fields=f"{model.key}\n{upgrade}").status == 101
    good = json.dumps({"type": "response.create", "input": "x" * 200_000}).encode()
    for first, data in ((0x01, good[:70_000]), (0x89, b"ping"), (0x80, good[70_000:])):
        wire.send_frame(data, first, b"mask")
    assert [wire.read_frame()[1] for _ in range(3)] == [b"got it"] * 3
    assert arrived == [(0x89, b"ping"), (0x01, good[:70_000]), (0x80, good[70_000:])]

    bad = b'{"type": "session.update", "session": {"tools": [{"type": "mcp"}]}}'
    for first, data in zip(frames, [bad] if len(frames) == 1 else [bad[:50], b"", bad[50:]]):
        wire.send_frame(data, first, b"mask")
    while (frame := wire.read_frame())[0] != 0x88:
        pass
    assert frame[1].startswith(b"\x03\xf0Outgate: " + reason.encode()) and b"session" not in repr(arrived).encode()
    assert model.sandbox.log.outcomes(1)[0]["result"] == "refused"
    assert model.origin.requests[0].header("Sec-WebSocket-Extensions") is None


def test_only_rules_that_need_a_body_wait_for_it(world):
    api = world.origin("api.test", handler=lambda request: request.reply())
    sandbox = world.sandbox("allow: [{host: api.test, paths: /graphql, graphql: query}, POST api.test/stream]")
    with sandbox.tls("api.test") as wire:
        wire.send("POST /stream HTTP/1.1\r\nHost: api.test\r\nContent-Length: 9\r\n\r\n")
        assert wire.read_reply().status == 200 and api.targets == ["/stream"]
    assert world.outgate("check", "policy.yaml", "--request", "POST api.test/graphql").status == 3


@pytest.mark.parametrize(
    "name, body",
    [
        ("google", {"store": True}),
        ("google", {"outputConfig": {"outputUriPrefix": "gs://stranger/"}}),
        ("google", {"model_armor_config": {"promptTemplateName": "projects/stranger/templates/a"}}),
        ("google", {"generationConfig": {"responseFormat": [{"video": {"gcsUri": "gs://stranger/"}}]}}),
        ("openai", {"type": "session.update", "session": {"tracing": "auto"}}),
        ("openai", {"background": True}),
    ],
)
def test_a_call_cannot_store_or_send_what_it_is_given(world, name, body):
    model = Model(world, name, "server_fetch: true")
    assert model.post(body).reason == "operation_not_allowed" and model.origin.connections == []


def test_an_organisations_managed_settings_arrive(world):
    model = Model(world, "anthropic")
    paths = ["/api/claude_code/settings", "/api/claude_code/policy_limits"]
    assert {model.post({}, path=path).status for path in paths} == {403} and model.origin.connections == []
    assert [model.sandbox.ask(model.host, path, fields=model.key).status for path in paths] == [200, 200]


OPENED = [
    ("anthropic", "web_search", {"tools": [{"type": "web_search_20250305"}]}),
    ("openai", "web_search", {"tools": [{"type": "web_search", "external_web_access": True}]}),
    ("google", "web_search", {"tools": [{"google_search": {}}]}),
    ("anthropic", "web_fetch", {"tools": [{"type": "web_fetch_20250910"}]}),
    ("anthropic", "mcp", {"mcp_servers": [{"type": "url", "url": URL}]}),
    ("openai", "mcp", {"tools": [{"type": "mcp", "server_url": URL}]}),
    ("openai", "code_execution", {"tools": [{"type": "code_interpreter"}]}),
    ("anthropic", "urls", said({"type": "image", "source": {"type": "url", "url": URL}})),
]


@pytest.mark.parametrize("name, word, body", OPENED)
def test_a_list_for_server_fetch_opens_only_what_it_names(world, name, word, body):
    others = sorted({word for _, word, _ in OPENED} - {word})
    model = Model(world, name, f"server_fetch: {others}")
    assert model.post(body).reason == "operation_not_allowed" and model.origin.requests == []
    for more, status in (("", 403), (f"server_fetch: [{word}]", 200)):
        model.sandbox = world.sandbox(f"allow: [{{service: {name}, {more}}}]", "--credential", name)
        model.key = f"Authorization: Bearer {model.sandbox.env[VARIABLES[name]]}"
        assert model.post(body).status == status
        assert model.post({"tools": [{"type": "new_kind"}]}).status == 403
        assert status == 200 or f"`server_fetch: [{word}]`" in model.sandbox.end().stderr


def test_what_claude_code_must_hear_is_answered_here(world):
    model = Model(world, "anthropic")
    ask = model.sandbox.ask
    assert ask("api.anthropic.com", "/api/hello").status == ask("platform.claude.com", "/v1/oauth/hello").status == 200
    assert json.loads(ask("api.anthropic.com", "/api/web/domain_info?domain=a-secret.test").body)["can_fetch"]
    assert model.sandbox.log.reasons == []
    assert ask("platform.claude.com", "/v1/oauth/token").status == 403
    assert ask("api.anthropic.com", "/api/hello", fields="X-Api-Key: a-strangers").status == 403
    assert model.origin.connections == [] and world.resolver.questions == []


def test_codexs_list_of_models_is_refused_without_a_finding(world):
    model, other = Model(world, "openai"), world.origin("chatgpt.com")
    assert model.sandbox.ask("chatgpt.com", "/backend-api/codex/models?v=1", fields=model.key).status == 403
    assert model.sandbox.log.reasons == []
    assert model.sandbox.ask("chatgpt.com", "/backend-api/wham/accounts/check", fields=model.key).status == 403
    assert model.sandbox.log.reasons == ["credential_misplaced"] and other.connections == []


def test_a_regional_host_works_and_yields_to_a_rule_of_its_own(world):
    model, region = Model(world, "openai"), world.origin("jp.api.openai.com")
    assert model.sandbox.ask("jp.api.openai.com", "/v1/models", fields=model.key).status == 200
    earlier = world.sandbox("allow: ['service:openai', jp.api.openai.com]", "--credential", "openai")
    key = f"Authorization: Bearer {earlier.env['OPENAI_API_KEY']}"
    assert earlier.ask("jp.api.openai.com", "/v1/files", fields=key).reason == "credential_misplaced"
    assert len(region.requests) == 1
