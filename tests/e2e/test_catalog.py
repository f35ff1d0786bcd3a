"""Providers and services as data."""

import json

import pytest

REAL = "made-up-0123456789-0123456789"
JSON = "Content-Type: application/json"
AZURE, BEDROCK = "acme.openai.azure.com", "bedrock-runtime.us-east-1.amazonaws.com"
VERTEX, ROUTER = "us-east5-aiplatform.googleapis.com", "openrouter.ai"
SERVICES = {
    AZURE: ("azure-openai", "resource: acme", "AZURE_OPENAI_API_KEY"),
    BEDROCK: ("bedrock", "account: '111111111111'", "AWS_BEARER_TOKEN_BEDROCK"),
    VERTEX: ("vertex", "project: acme", "GOOGLE_OAUTH_ACCESS_TOKEN"),
    ROUTER: ("openrouter", "", "OPENROUTER_API_KEY"),
}
CHAT = "/openai/deployments/gpt/chat/completions?api-version=1"
GEMINI = "/v1/projects/acme/locations/us-east5/publishers/google/models/m:generateContent"
CLAUDE = "/v1/projects/acme/locations/us-east5/publishers/anthropic/models/m@1:streamRawPredict"
CONVERSE, INVOKE = "/model/us.a.b-v1%3A0/converse-stream", "/model/a.b/invoke"
ARN = "arn%3Aaws%3Abedrock%3Aus-east-1%3A{}%3Aapplication-inference-profile%2Fabc"
OPERATION, REQUEST = "operation_not_allowed", "request_not_allowed"


@pytest.mark.parametrize(
    "host, target, body, reason",
    [
        (AZURE, CHAT, {"tools": [{"type": "function"}]}, None),
        (AZURE, "/openai/v1/responses", {"store": True}, OPERATION),
        (AZURE, CHAT, {"data_sources": [{"parameters": {"endpoint": "https://a.test"}}]}, OPERATION),
        (AZURE, "/openai/files", {}, REQUEST),
        (VERTEX, GEMINI, {"tools": [{"functionDeclarations": []}]}, None),
        (VERTEX, GEMINI, {"tools": [{"urlContext": {}}]}, OPERATION),
        (VERTEX, CLAUDE, {"tools": [{"name": "own", "input_schema": {}}]}, None),
        (VERTEX, CLAUDE, {"tools": [{"type": "web_search_20250305"}]}, OPERATION),
        (VERTEX, GEMINI.replace("acme", "stranger"), {}, REQUEST),
        (VERTEX, GEMINI.replace("us-east5", "x%2F..%2F..%2F..%2Fstranger%2Flocations%2Fx"), {}, REQUEST),
        (BEDROCK, CONVERSE, {"toolConfig": {"tools": [{"toolSpec": {"inputSchema": {"json": {"url": "x"}}}}]}}, None),
        (BEDROCK, CONVERSE, {"toolConfig": {"tools": [{"systemTool": {"name": "nova_grounding"}}]}}, OPERATION),
        (BEDROCK, CONVERSE, {"messages": [{"content": [{"image": {"s3Location": {"uri": "s3://a/b"}}}]}]}, OPERATION),
        (BEDROCK, CONVERSE, {"additionalModelRequestFields": {"tools": [{"type": "web_fetch_2025"}]}}, OPERATION),
        (BEDROCK, CONVERSE, {"guardrailConfig": {"guardrailIdentifier": "abc"}}, None),
        (BEDROCK, CONVERSE, {"guardrailConfig": {"guardrailIdentifier": "arn:aws:bedrock:r:2:guardrail/a"}}, OPERATION),
        (BEDROCK, INVOKE, {"tools": [{"name": "own"}]}, None),
        (BEDROCK, INVOKE, {"mcp_servers": [{"url": "https://a.test"}]}, OPERATION),
        (BEDROCK, f"/model/{ARN.format('111111111111')}/invoke", {}, None),
        (BEDROCK, f"/model/{ARN.format('222222222222')}/invoke", {}, REQUEST),
        (BEDROCK, "/async-invoke", {}, REQUEST),
        (ROUTER, "/api/v1/chat/completions", {"model": "a/b", "plugins": [{"id": "response-healing"}]}, None),
        (ROUTER, "/api/v1/chat/completions", {"model": "a/b:online"}, OPERATION),
        (ROUTER, "/api/v1/chat/completions", {"models": ["a/b", "a/" + "b" * 300 + ":ONLINE"]}, OPERATION),
        (ROUTER, "/api/v1/responses", {"plugins": [{"id": "web"}]}, OPERATION),
        (ROUTER, "/api/v1/responses", {"tools": [{"type": "openrouter:web_fetch"}]}, OPERATION),
        (ROUTER, "/api/v1/messages", {"model": "@preset/a"}, OPERATION),
        (ROUTER, "/api/v1/responses", {"input": [{"file": {"file_data": "https://a.test/x.pdf"}}]}, OPERATION),
        (ROUTER, "/api/v1/responses", {"input": [{"file": {"file_data": "data:application/pdf;base64,http"}}]}, None),
        (ROUTER, "/api/v1/keys", {}, REQUEST),
    ],
)
def test_a_service_allows_inference_and_no_more(world, host, target, body, reason):
    name, owner, variable = SERVICES[host]
    api = world.origin(host)
    world.env[variable] = REAL
    sandbox = world.sandbox(f"allow: [{{service: {name}, {owner}}}]", "--credential", name)
    fields = f"{JSON}\nAuthorization: Bearer {sandbox.env[variable]}"
    assert sandbox.ask(host, target, "POST", fields, json.dumps(body).encode()).reason == reason
    assert [request.header("Authorization") for request in api.requests] == ([] if reason else [f"Bearer {REAL}"])


def test_another_customers_resource_or_project_is_out_of_reach(world):
    others = world.origin("stranger.openai.azure.com", "bedrock-runtime.s3.amazonaws.com", VERTEX)
    world.env |= {variable: REAL + name for name, _, variable in SERVICES.values()}
    flags = [f"--credential={name}" for name in ("azure-openai", "bedrock", "vertex")]
    sandbox = world.sandbox("allow: [service:azure-openai/acme, service:bedrock, service:vertex/acme]", *flags)
    for host in ("stranger.openai.azure.com", "bedrock-runtime.s3.amazonaws.com"):
        assert sandbox.lookup(host).addresses == []
    fields = f"{JSON}\nAuthorization: Bearer {sandbox.env['GOOGLE_OAUTH_ACCESS_TOKEN']}\nX-Goog-User-Project: stranger"
    assert sandbox.ask(VERTEX, GEMINI, "POST", fields, b"{}").reason == OPERATION
    assert others.connections == [] and world.resolver.questions == []


@pytest.mark.parametrize(
    "text, message",
    [
        ("allow: [service:azure-openai]", "the rule must name yours: {service: azure-openai, resource: NAME}"),
        ("allow: [{service: azure-openai, host: '*.openai.azure.com'}]", "name your own, with no wildcard"),
        ("allow: [service:vertex]", "the rule must name yours: {service: vertex, project: NAME}"),
        ("allow: [{service: vertex, project: '*'}]", "is not the name of one project"),
        ("allow: [{service: openai, project: a}]", "takes no `project`"),
        ("credentials: {a: {provider: azure-openai}}", "or add a rule with `service: azure-openai`"),
        ("providers: {a: {hosts: '*.github.io'}}", "anyone can own a host"),
        ("services: {a: {like: opnai}}", "did you mean `openai`?"),
        ("services: {a: {host: a.test}}", "has no `calls`"),
        ("services: {a: {like: openai}}\nallow: [service:a]", "has no `host`"),
    ],
)
def test_a_mistake_is_named(world, text, message):
    run = world.outgate("check", world.write("a.yaml", text))
    assert run.status == 2 and message in run.stderr


def test_a_policy_alone_adds_a_provider_and_a_service(world):
    api = world.origin("llm.test", handler=lambda request: (request.read_body(), request.reply(b'{"login": "friend"}')))
    world.env["ACME_KEY"] = REAL
    sandbox = world.sandbox(
        """
        providers:
          acme: {hosts: [llm.test], env: [ACME_KEY], header: X-Acme-Key, whoami: {path: /me, account: /login}}
        services:
          gateway: {like: openai, host: llm.test, base: /openai, storing: /keep_it}
        allow:
          - service: gateway
          - {host: llm.test, paths: /notes, as: "acme:friend"}
        """,
        "--credential=acme",
    )

    def post(target, key=sandbox.env["ACME_KEY"], body=b"{}"):
        return sandbox.ask("llm.test", target, "POST", f"{JSON}\nX-Acme-Key: {key}", body).reason

    assert post("/openai/v1/responses") is None and api.requests[0].header("X-Acme-Key") == REAL
    assert post("/v1/responses") == REQUEST and post("/openai/v1/responses", "a-strangers") == "foreign_credential"
    for body in (b'{"store": true}', b'{"keepIt": 1}'):
        assert post("/openai/v1/responses", body=body) == OPERATION
    assert post("/notes", "a-friends") is None
    assert api.targets == ["/openai/v1/responses", "/me", "/notes"]
