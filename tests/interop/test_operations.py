"""Rules on operations, with official clients and real servers."""

import collections
import json
import random
import re
from pathlib import Path
from urllib.parse import parse_qs

import pytest

import servers
from servers import INSTALLED, node_program

EXAMPLE = (Path(__file__).parents[2] / "examples/coding-agent.yaml").read_text()
MODULES = INSTALLED / "npm/node_modules"
REAL, ANSWER = "made-up-0123456789-0123456789-0123456789", "Hello from the stand-in"


def anthropic_events():
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    yield {"type": "message_start", "message": message}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": ANSWER}}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def openai_events():
    item = {"id": "m", "type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]}
    yield {"type": "response.created", "response": {"id": "r", "output": []}}
    yield {"type": "response.output_item.added", "output_index": 0, "item": item}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": {"id": "r", "output": [item]}}


def model(request):
    if request.header("Upgrade"):
        request.accept_websocket()
        while request.wire.read_frame()[0] != 0x88:
            for event in openai_events():
                request.wire.send_frame(json.dumps(event).encode())
        raise EOFError
    if request.method != "POST":
        space = {
            "id": "a",
            "plan_type": "plus",
            "workspace_backend_origin": "https://chatgpt.com",
            "account_routing_override": "NO_CONSTRAINT",
        }
        account = {
            "chatgpt_account_id": "a",
            "chatgpt_user_id": "u",
            "chatgpt_plan_type": "plus",
            "email": "a@example.test",
        }
        return request.reply(
            json.dumps({**account, "chatgpt_account_is_fedramp": False, "models": [], "accounts": [space]}).encode()
        )
    request.read_body()
    request.start_stream()
    for event in anthropic_events() if "messages" in request.target else openai_events():
        request.wire.send_chunk(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
    request.wire.send_chunk(b"")


def program(world, *words):
    return " ".join(map(str, [*node_program(world, "operations.mjs"), *words]))


@pytest.mark.parametrize("name", ["anthropic", "openai"])
def test_an_official_sdk_streams_and_shows_why_it_may_not_store_or_fetch(world, name):
    api = world.origin(f"api.{name}.com", handler=model)
    world.env[f"{name.upper()}_API_KEY"] = REAL
    run = world.run(None, program(world, name), "--credential", name, "--allow", f"service:{name}")
    answer, upload, fetch = run.stdout.splitlines()
    assert ANSWER in answer and "only inference is allowed" in upload and "would make the provider fetch" in fetch
    assert len(api.requests) == 1


def agent(world, name, variable):
    api = world.origin("api.anthropic.com", "api.openai.com", "chatgpt.com", "auth.openai.com", handler=model)
    prefix = {"CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat01-", "CODEX_ACCESS_TOKEN": "at-"}.get(variable, "sk-")
    world.env |= {variable: prefix + REAL, "GH_TOKEN": "ghp_made-up", "PATH": f"{INSTALLED}/bin:{world.env['PATH']}"}
    claude = f"{next(MODULES.glob('@anthropic-ai/claude-code-linux-*/claude'))} -p Hello"
    command = claude if name == "anthropic" else f"{MODULES}/.bin/codex exec --skip-git-repo-check Hello"
    policy = EXAMPLE.replace("profile:claude", "profile:claude" if name == "anthropic" else "profile:codex")
    return api, policy, f"timeout 100 {command} </dev/null"


@pytest.mark.parametrize(
    "name, variable",
    [
        ("anthropic", "ANTHROPIC_API_KEY"),
        ("anthropic", "CLAUDE_CODE_OAUTH_TOKEN"),
        ("openai", "OPENAI_API_KEY"),
        ("openai", "CODEX_ACCESS_TOKEN"),
    ],
)
def test_a_coding_agent_finishes_a_prompt_under_the_example_policy(world, name, variable):
    api, policy, command = agent(world, name, variable)
    run = world.run(policy, command)
    assert run.status == 0 and ANSWER in run.stdout, run.stdout + run.stderr
    assert all(REAL in str(request.fields) for request in api.requests)
    assert name != "anthropic" or run.log.reasons == [], run.stderr


def test_a_login_from_a_file_is_refused_with_what_to_do(world):
    api, _, command = agent(world, "anthropic", "ANTHROPIC_API_KEY")
    login = {"accessToken": "sk-ant-oat01-from-a-file", "expiresAt": 4e12, "scopes": ["user:inference"]}
    world.write(".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
    rules = ["--credential", "anthropic", "--allow", "service:anthropic"]
    run = world.run(None, f"unset ANTHROPIC_API_KEY; {command}", *rules, "--quiet")
    assert run.status != 0 and "--profile claude" in run.stdout + run.stderr and api.connections == []


def serve(world, role):
    address, log = world.host("api.test"), world.write("ran.log", "")
    world.daemon(
        [*node_program(world, "operations.mjs"), role, address, *world.authority.issue("api.test"), log], address, 443
    )
    return log


def test_a_real_graphql_server(world):
    log = serve(world, "graphql-server")
    run = world.run(
        "allow: [{host: api.test, graphql: [query, 'mutation:createIssue']}]", program(world, "graphql-client")
    )
    schema, read, created, deleted = run.stdout.splitlines()
    assert (schema, read, created) == ('"Query"', '{"data":{"me":"me"}}', '{"data":{"x":"createIssue"}}')
    assert "operation_not_allowed" in deleted and log.read_text() == "me\ncreateIssue\n"


@pytest.mark.parametrize("path", ["events", "json"])
def test_the_official_mcp_client_and_server(world, path):
    log = serve(world, "mcp-server")
    run = world.run(
        "allow: [{host: api.test, mcp_tools: search}]", program(world, "mcp-client", f"https://api.test/{path}")
    )
    listed, searched, erased = run.stdout.splitlines()
    assert (listed, searched) == ('["search"]', '"search"') and "no rule allows the tool `erase`" in erased
    assert log.read_text() == "search\n"


def test_the_official_mcp_client_calls_a_tool_with_the_permitted_argument_only(world):
    log = serve(world, "mcp-server")
    run = world.run(
        "allow: [{host: api.test, mcp_tools: search, mcp_methods: [], where: {/repo: acme/app}}]",
        program(world, "mcp-client", "https://api.test/events", "acme/app,stranger/loot"),
    )
    _, without, _, own, other = run.stdout.splitlines()
    assert "`/repo` is missing" in without and own == '"search"' and "receiver_not_allowed" in other
    assert log.read_text() == "search\n"


def test_slacks_sdk_posts_to_the_named_channel_and_no_other(world):
    slack = world.origin("slack.com", handler=lambda request: request.read_body() and request.reply(b'{"ok": true}'))
    world.env["SLACK_BOT_TOKEN"] = f"xoxb-{REAL}"
    run = world.run(
        "allow: [{host: slack.com, paths: /api/chat.postMessage, where: {/channel: C1}}]",
        program(world, "slack-channels"),
        *("--credential", "slack"),
    )
    assert run.stdout.count('"ok":true') == 1 and run.log.reasons == ["receiver_not_allowed"] * 2, run.stdout
    assert [parse_qs(request.body.decode())["channel"] for request in slack.requests] == [["C1"]]


def test_git_and_lfs_against_a_real_gitea(world):
    servers.gitea(world)
    world.write(".gitconfig", "[user]\nname = Tester\nemail = tester@example.test\n[lfs]\nlocksverify = true")
    url = "https://git.test/Build-Bot/app"
    run = world.run(
        """
        credentials: {forge: {hosts: git.test, from: {file: build-bot}}}
        allow: [{git: git.test/build-bot/*, push: refs/heads/agent/*}]""",
        f"""set -e
        git lfs install --skip-repo; git init -q -b agent/x a; cd a; git commit -qm First --allow-empty
        git remote add origin {url.lower()}; git push -q origin agent/x
        git lfs track '*.bin'; echo large > a.bin; git add .; git commit -qm Large; git push -q origin agent/x
        git clone -q --depth 1 -b agent/x {url} ../b; grep -r '' ../b/a.bin ../b/.git/lfs/logs || true
        ! git push origin HEAD:main && ! git push origin :agent/x && ! git push https://git.test/stranger/app
        git ls-remote --heads origin""",
    )
    assert run.status == 0 and "a.bin:large" in run.stdout, run.stderr
    assert run.stdout.count("refs/heads/") == 1 and run.stderr.count("remote rejected") == 2


def test_slacks_sdk_posts_with_a_placeholder(world):
    slack = world.origin("slack.com", handler=lambda request: request.read_body() and request.reply(b'{"ok": true}'))
    world.env["SLACK_BOT_TOKEN"] = f"xoxb-{REAL}"
    run = world.run("allow: [slack.com]", program(world, "slack"), "--credential", "slack")
    assert run.stdout.count('"ok":true') == 2 and run.refusal is None, run.stdout + run.stderr
    assert [request.header("Authorization") for request in slack.requests] == [f"Bearer xoxb-{REAL}"] * 2
    assert (
        set(parse_qs(slack.requests[0].body.decode())) == {"channel", "text"} and b"picture" in slack.requests[1].body
    )
    assert not any(REAL.encode() in request.body or b'"token"' in request.body for request in slack.requests)


def test_glab_and_curl_work_with_a_placeholder(world):
    gitlab = world.origin("gitlab.com", handler=lambda request: (request.read_body(), request.reply(b"{}")))
    world.env["GITLAB_TOKEN"] = f"glpat-{REAL}"
    run = world.run(
        "allow: [gitlab.com/api/v4/projects/**]",
        f"""set -e
        GLAB_CHECK_UPDATE=false GLAB_SEND_TELEMETRY=false {INSTALLED}/bin/glab api projects/1/issues -f title=Hello
        curl -fsS -F private_token=$GITLAB_TOKEN -F title=Hello https://gitlab.com/api/v4/projects/1/issues""",
        *("--credential", "gitlab"),
    )
    posts = [request for request in gitlab.requests if request.method == "POST"]
    assert (
        run.status == 0 and [request.header("Private-Token") for request in posts] == [f"glpat-{REAL}"] * 2
    ), run.stderr
    assert all(b"Hello" in request.body and b"glpat" not in request.body for request in posts)


@pytest.mark.parametrize("denied", [[], ["Bash(touch:*)"]])
def test_claude_code_obeys_its_managed_settings_behind_the_fence(world, denied):
    def handler(request):
        if request.target == "/api/claude_code/settings":
            settings = {"permissions": {"deny": denied}}
            return request.reply(json.dumps({"uuid": "u", "checksum": "c", "settings": settings}).encode())
        if request.method != "POST":
            return request.reply(b"{}", "404 Not Found")
        body = request.read_body()
        events = list(anthropic_events())
        if b'"Bash"' in body and b"toolu_1" not in body:
            events[1]["content_block"] = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
            events[2]["delta"] = {"type": "input_json_delta", "partial_json": '{"command": "touch made"}'}
            events[4]["delta"] = {"stop_reason": "tool_use"}
        request.start_stream()
        for event in events:
            request.wire.send_chunk(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        request.wire.send_chunk(b"")

    api, _, command = agent(world, "anthropic", "ANTHROPIC_API_KEY")
    api.handler = handler
    run = world.run("include: [profile:claude]", command.replace("-p Hello", "-p Hello --allowedTools Bash"))
    assert run.status == 0 and ANSWER in run.stdout, run.stdout + run.stderr
    assert (world.home / "made").exists() == (not denied)


def graphql_call(pick):
    """Mostly valid, with the things on which parsers differ."""
    texts = ['"a"', '"} deleteRepo #"', '"""a"""', r'"""a\""" } deleteRepo"""', r'"\\"', r'"\""', '""""""', r'"\u0022"']
    gaps = [" "] * 200 + [",", "\n", "\ufeff", "# deleteRepo\n", "#\r", "#\r\n", "#\u2028", "#\t\n", "\x0b", ""]

    def fields(depth):
        field = [*pick([[], [], [pick(["createIssue", "x", "on"]), ":"]]), pick(["createIssue"] * 5 + ["deleteRepo"])]
        field += pick([[], ["(", "s", ":", pick(texts), ")"]]) + pick([[], [], ["@d", "(", "s", ":", pick(texts), ")"]])
        inline = ["...", *pick([[], ["on", "Mutation"]]), *fields(depth + 1)] if depth < 2 else field
        return ["{", *pick([field, field, inline]), *pick([[], [], field, ["...", "F"] if depth == 0 else []]), "}"]

    words = ["mutation", "A", *fields(0), *pick([[], ["query", "B", "{", "me", "}"], ["mutation", "B", *fields(1)]])]
    words += ["fragment", "F", "on", "Mutation", *fields(1)] if "F" in words else []
    words.insert(pick(range(len(words))), pick([""] * 20 + ['"', '"""', "#", "\\", "}", "{", "..."]))
    return {"query": "".join(word + pick(gaps) for word in words), "operationName": pick(["A", "A", "A", "B", None])}


def test_outgate_and_graphql_js_read_generated_documents_alike(world):
    api, pick = world.origin("api.test"), random.Random(1).choice
    calls = [graphql_call(pick) for _ in range(3000)]
    output = servers.run(
        world, *node_program(world, "operations.mjs"), "graphql-run", world.write("calls", json.dumps(calls))
    )
    sandbox = world.sandbox("allow: [{host: api.test, graphql: [query, 'mutation:createIssue']}]")
    counts = collections.Counter()
    with sandbox.tls("api.test") as wire:
        for call, ran in zip(calls, map(json.loads, output.splitlines()), strict=True):
            reason = wire.ask(
                "api.test", "/", "POST", "Content-Type: application/json", json.dumps(call).encode()
            ).reason
            kind = "not valid" if ran is None else "deletes" if "deleteRepo" in ran else "harmless"
            counts[kind, reason] += 1
            assert kind != "deletes" or reason, call
            # A harmless one is refused only for what lexers disagree about.
            assert kind != "harmless" or not reason or re.search('#\r(?!\n)|\u2028|\x0b|""""|#.*#', call["query"]), call
    assert counts["harmless", None] > 300 and counts["deletes", "operation_not_allowed"] > 100, counts
    assert len(api.requests) == counts["harmless", None] + counts["not valid", None]
