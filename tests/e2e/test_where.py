"""Promise 13, for `where`, `mcp_methods` and `own_ids`."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

JSON, FORM = "Content-Type: application/json", "Content-Type: application/x-www-form-urlencoded"
RECEIVER, UNREADABLE, DENIED = "receiver_not_allowed", "body_not_judgeable", "denied_by_rule"


@pytest.fixture
def api(world):
    return world.origin("api.test")


def expect(sandbox, api, cases):
    """Each case is a body, its reason, and perhaps its header and target. Only those with no reason may arrive."""
    for body, reason, *more in cases:
        fields, target = [*more, *(JSON, "/send")[len(more) :]]
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        assert sandbox.ask("api.test", target, "POST" if data else "GET", fields, data).reason == reason, (body, more)
    assert len(api.requests) == sum(case[1] is None for case in cases)


def test_a_field_has_only_the_values_that_are_named(world, api):
    sandbox = world.sandbox("allow: [{host: api.test, paths: /send, where: {/channel: [C1, 7]}}, GET api.test/**]")
    expect(
        sandbox,
        api,
        [
            ({"channel": "C1", "text": "C2"}, None),
            ({"channel": 7}, None),
            (b"text=a%26channel%3DC2&channel=C1", None, FORM),
            (gzip.compress(b'{"channel": "C1"}'), None, JSON + "\nContent-Encoding: gzip"),
            ({"channel": "C2"}, RECEIVER),
            ({"channel": "c1"}, RECEIVER),
            ({"text": "a"}, RECEIVER),
            ({"channel": None}, RECEIVER),
            (b"channel=C2", RECEIVER, FORM),
            ({"channel": ["C1"]}, UNREADABLE),
            ([{"channel": "C1"}], UNREADABLE),
            ({"channel": "C1", "Channel": "C2"}, UNREADABLE),
            (b'{"channel": "C1", "ch\\u0061nnel": "C2"}', UNREADABLE),
            (b"channel=C1&channel=C2", UNREADABLE, FORM),
            (b"channel=C1&CHANNEL=C2", UNREADABLE, FORM),
            (b"channel=C1&channel[]=C2", UNREADABLE, FORM),
            (b"channel=C1&+channel=C2", UNREADABLE, FORM),
            (b"channel=C1&a=b;channel=C2", UNREADABLE, FORM),
            (b'{"channel": "C2", "a": "&channel=C1&"}', UNREADABLE, FORM),
            ({"channel": "C1"}, UNREADABLE, JSON, "/send?%63hannel=C2"),
            (b"", UNREADABLE, "", "/send?channel=C2&text=a"),
            ({"channel": "C1"}, UNREADABLE, "Content-Type: text/plain"),
        ],
    )


def test_a_name_that_php_would_read_as_the_field_is_refused(world, api):
    sandbox = world.sandbox("allow: [{host: api.test, where: {/chat_id: C1}}]")
    expect(sandbox, api, [(b"chat_id=C1", None, FORM), (b"chat_id=C1&chat.id=C2", UNREADABLE, FORM)])


def test_a_star_is_every_element_and_null_demands_absence(world, api):
    sandbox = world.sandbox(
        "allow: [{host: api.test, where: {/to/*: '*@corp.test', /cc: null, /bcc/*: [null, 'a@**']}}]"
    )
    own = {"to": ["a@corp.test", "b@corp.test"]}
    expect(
        sandbox,
        api,
        [
            (own, None),
            (own | {"bcc": ["a@x, y"]}, None),
            (b"to=a@corp.test&to=b@corp.test", None, FORM),
            (b"to=a@corp.test&to=b@other.test", RECEIVER, FORM),
            ({"to": ["a@corp.test", "b@other.test"]}, RECEIVER),
            *(({"to": [f"a@other.test{gap}b@corp.test"]}, RECEIVER) for gap in ",; \n\t\0\u00a0\u2028(>"),
            ({"to": ["<a@other.test>@corp.test"]}, RECEIVER),
            ({"to": []}, RECEIVER),
            ({"to": "a@corp.test"}, UNREADABLE),
            (own | {"cc": "a@corp.test"}, RECEIVER),
            (own | {"CC": "a@other.test"}, UNREADABLE),
            (own | {"bcc": ["b@other.test"]}, RECEIVER),
        ],
    )


def test_in_a_deny_rule_any_reading_matches_and_so_does_a_body_that_has_none(world, api):
    sandbox = world.sandbox("allow: [api.test]\ndeny: [{host: api.test, paths: /send, where: {/to/*: '*@other.test'}}]")
    expect(
        sandbox,
        api,
        [
            ({"to": ["a@corp.test"]}, None),
            ({"text": "a"}, None),
            (b"", None),
            (b"not JSON", None, JSON, "/elsewhere"),
            ({"to": ["a@corp.test", "b@OTHER.test"]}, DENIED),
            ({"to": ["B <b@other.test>, a@corp.test"]}, DENIED),
            ({"To": ["b@other.test"]}, DENIED),
            ({"to": "b@other.test"}, DENIED),
            (b"not JSON", DENIED),
            (b"", DENIED, "", "/Send/?to=b@other.test"),
        ],
    )


def test_an_ask_rule_holds_what_it_names(world, api, person):
    sandbox = world.sandbox("allow: [api.test]\nask: [{host: api.test, where: {/channel: general}}]")
    expect(sandbox, api, [({"channel": "bots"}, None)])
    for body in (b'{"channel": "General"}', b"not JSON"):
        with ThreadPoolExecutor() as pool:
            reply = pool.submit(sandbox.ask, "api.test", "/", "POST", JSON, body)
            assert person.answer("deny")["body_start"] == body.decode() and reply.result().reason == "approval_denied"
    assert len(api.requests) == 1


def call(tool, **arguments):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}


def test_where_reads_a_tools_arguments(world, api):
    sandbox = world.sandbox(
        """
        allow:
          - {host: api.test, mcp_tools: create_issue, mcp_methods: prompts/*, where: {/repo: acme/*}}
          - {host: api.test, mcp_tools: search, mcp_methods: []}
        deny: [{host: api.test, mcp_tools: create_issue, where: {/repo: acme/secret}}]"""
    )
    expect(
        sandbox,
        api,
        [
            (call("create_issue", repo="acme/app"), None),
            (call("search", repo="acme/secret"), None),
            *(({"method": method}, None) for method in ("initialize", "tools/list", "ping", "prompts/get")),
            ({"method": "resources/read"}, "operation_not_allowed"),
            ({"method": "ping"}, "operation_not_allowed", JSON + "\nMcp-Method: resources/read"),
            (call("create_issue", repo="stranger/loot"), RECEIVER),
            (call("create_issue"), RECEIVER),
            ([call("create_issue", repo="acme/app"), call("create_issue", repo="stranger/loot")], RECEIVER),
            (call("create_issue", repo="acme/app", Repo="stranger/loot"), UNREADABLE),
            (call("create_issue", repo="acme/secret"), DENIED),
        ],
    )


def test_where_reads_each_mutations_arguments(world, api):
    sandbox = world.sandbox(
        """
        allow: [{host: api.test, graphql: [query, mutation], where: {/input/team: [T1, T3]}}]
        deny: [{host: api.test, graphql: "mutation:archive", where: {/input/team: T3}}]"""
    )
    variable = 'mutation($t: ID = "T2") { post(input: {team: $t, tags: [1, A, """a\n"""]}) }'
    expect(
        sandbox,
        api,
        [
            ({"query": '{ team(input: {team: "T2"}) }'}, None),
            ({"query": 'mutation { post(input: {team: "T\\u0031"}) b: post(input: {team: T3}) }'}, None),
            ({"query": variable, "variables": {"t": "T1"}}, None),
            ({"query": "mutation($i: I) { post(input: $i) }", "variables": {"i": {"team": "T1"}}}, None),
            ({"query": variable}, RECEIVER),
            (
                {"query": "mutation { post(input: {team: T1}) ...F } fragment F on M { b: post(input: {team: T2}) }"},
                RECEIVER,
            ),
            ({"query": "mutation { post }"}, RECEIVER),
            ({"query": variable, "variables": '{"t": "T1"}'}, UNREADABLE),
            ({"query": variable, "variables": {"t": "T1"}}, UNREADABLE, JSON, "/?variables=%7B%7D"),
            ({"query": "mutation { post(input: {team: T1, team: T2}) }"}, UNREADABLE),
            ({"query": "mutation { post(input: {team: $t}) }", "variables": {"t": "T1"}}, UNREADABLE),
            ({"query": "mutation { archive(input: {team: T3}) }"}, DENIED),
        ],
    )


def test_a_model_call_names_only_ids_that_its_own_session_was_given(world):
    def model(request):
        if request.header("Upgrade"):
            request.accept_websocket()
            while request.wire.read_frame()[0] != 0x88:
                request.wire.send_frame(b'{"response": {"id": "resp_socket"}}')
            raise EOFError
        given = json.loads(request.read_body() or "{}")
        answer = {"id": given.get("model", request.target[10:] or "file_own"), "metadata": given.get("metadata")}
        if not given.get("stream"):
            return request.reply(json.dumps(answer).encode())
        request.start_stream()
        for byte in f"event: a\r\ndata: {json.dumps({'response': answer})}\r\n\r\n".encode():
            request.wire.send_chunk(bytes([byte]))
        request.wire.send_chunk(b"")

    api = world.origin("api.openai.com", handler=model)
    world.env["OPENAI_API_KEY"] = "sk-made-up-0123456789"
    policy = "allow: [{service: openai, own_ids: true}, api.openai.com/v1/files, api.openai.com/v1/files/*]"
    first, second = (world.sandbox(policy, "--credential", "openai") for _ in range(2))

    def post(sandbox, path="/v1/responses", method="POST", **body):
        fields = f"{JSON}\nAuthorization: Bearer {sandbox.env['OPENAI_API_KEY']}"
        return sandbox.ask("api.openai.com", path, method, fields, json.dumps(body).encode() if body else b"").reason

    assert (
        post(first, model="resp_a") is post(first, model="resp_b", stream=True) is post(first, "/v1/files", a=1) is None
    )
    # Neither an echo nor reading a thing by its id makes it the session's.
    assert post(second, metadata={"id": "resp_a"}) is post(second, "/v1/files/file_own", "GET") is None
    assert post(second, "/v1/files/file_own", a=1) is None
    for body in [
        {"previous_response_id": "resp_a"},
        {"previous_response_id": "resp_b"},
        {"input": [{"type": "item_reference", "id": "resp_a"}]},
        {"input": [{"content": [{"type": "input_file", "file_id": "file_own"}]}]},
    ]:
        before = len(api.requests)
        assert post(second, **body) == RECEIVER and len(api.requests) == before and post(first, **body) is None

    with first.tls("api.openai.com") as wire:
        upgrade = "Connection: upgrade\nUpgrade: websocket\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\n"
        wire.ask(
            "api.openai.com", "/v1/responses", fields=upgrade + f"Authorization: Bearer {first.env['OPENAI_API_KEY']}"
        )
        for name in ("resp_a", "resp_socket", "resp_other"):
            wire.send_frame(json.dumps({"previous_response_id": name}).encode(), mask=b"abcd")
            assert (RECEIVER.encode() in wire.read_frame()[1]) == (name == "resp_other")


def test_own_ids_tells_a_stored_voice_from_a_built_in_one(world):
    api = world.origin("generativelanguage.googleapis.com")
    sandbox = world.sandbox("allow: [{service: google, as: anonymous, own_ids: true}]")

    def speak(voice):
        body = json.dumps({"generationConfig": {"speechConfig": {"voiceConfig": {"voice": voice}}}}).encode()
        return sandbox.ask("generativelanguage.googleapis.com", "/v1beta/models/m:generateContent", "POST", JSON, body)

    assert [speak(voice).reason for voice in ("voice_a", "voicekey_a", ["voice_a"])] == [RECEIVER] * 3
    assert api.requests == [] and speak("Kore").status == 200
