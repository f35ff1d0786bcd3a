"""The official SDKs of Azure OpenAI, Bedrock, Vertex and OpenRouter."""

import base64
import json
import shutil
import struct
import zlib

import pytest

import models
from servers import INSTALLED, PROGRAMS
from world.tokens import TokenServer

REAL = "made-up-0123456789-0123456789-0123456789"
ARN = "arn:aws:bedrock:us-east-1:{}:application-inference-profile/abc"


def chat(body, calls):
    for text in ("One", "Two"):
        choice = {"index": 0, "delta": {"content": text}, "finish_reason": None}
        yield {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}


def stream(world, policy, sdk, owner):
    shutil.copy(PROGRAMS / "clouds.mjs", world.home)
    if not (world.home / "node_modules").exists():
        (world.home / "node_modules").symlink_to(INSTALLED / "npm/node_modules")
    # Else Google's library looks for a metadata server, and for the project's number.
    world.env |= {"METADATA_SERVER_DETECTION": "none", "GOOGLE_CLOUD_PROJECT": owner}
    return world.run(policy, f"{INSTALLED}/bin/node clouds.mjs {sdk} {owner}")


def test_azure_openai(world):
    own, other = (world.origin(f"{name}.openai.azure.com", handler=models.stand_in(chat)) for name in ("acme", "other"))
    world.env["AZURE_OPENAI_API_KEY"] = REAL
    policy = "credentials: {azure: {provider: azure-openai}}\nallow: [{service: azure-openai, resource: acme}]"
    assert stream(world, policy, "azure", "acme").stdout == "OneTwo" and own.requests[0].header("api-key") == REAL
    assert stream(world, policy, "azure", "other").refusal == "host_not_allowed" and other.connections == []


def test_openrouter(world):
    api = world.origin("openrouter.ai", handler=models.stand_in(chat))
    world.env["OPENROUTER_API_KEY"] = REAL
    policy = "credentials: {router: {provider: openrouter}}\nallow: [service:openrouter]"
    assert stream(world, policy, "openrouter", "a/b").stdout == "OneTwo"
    assert stream(world, policy, "openrouter", "a/b:online").refusal == "operation_not_allowed"
    assert [request.header("Authorization") for request in api.requests] == [f"Bearer {REAL}"]


@pytest.mark.parametrize(
    "sdk, events, text", [("gemini", models.google, models.DONE), ("claude", models.anthropic, "Fine")]
)
def test_vertex_with_gclouds_login(world, sdk, events, text):
    server = TokenServer(world, "oauth2.googleapis.com")
    api = world.origin(
        "us-east5-aiplatform.googleapis.com",
        handler=models.stand_in(lambda body, calls: events({"model": "m"} | body, calls), ("none", {})),
    )
    login = {
        "type": "authorized_user",
        "client_id": "gcloud",
        "client_secret": REAL,
        "refresh_token": server.refresh[0],
    }
    world.write(".config/gcloud/application_default_credentials.json", json.dumps(login))
    policy = """include: profile:workspace
credentials: {vertex: {provider: vertex, from: {login: gcloud}}}\nallow: [{service: vertex, project: acme}]"""
    own = stream(world, policy, sdk, "acme")
    assert (own.stdout, own.refusal) == (text, None), own.stderr
    assert stream(world, policy, sdk, "other").refusal == "request_not_allowed"
    assert [request.header("Authorization") for request in api.requests] == [f"Bearer {server.access[1]}"]
    assert server.asked[0]["client_secret"] == REAL and not server.was_reused


def event(kind, payload):
    """In AWS's event-stream framing."""
    fields = {":event-type": kind, ":message-type": "event"}
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(text)) + text.encode()
        for name, text in fields.items()
    )
    body = json.dumps(payload).encode()
    start = struct.pack(">II", 16 + len(head) + len(body), len(head))
    message = start + struct.pack(">I", zlib.crc32(start)) + head + body
    return message + struct.pack(">I", zlib.crc32(message))


def bedrock(request):
    request.read_body()
    request.start_stream("application/vnd.amazon.eventstream")
    for text in ("One", "Two"):
        if request.target.endswith("converse-stream"):
            request.wire.send_chunk(event("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": text}}))
        else:
            request.wire.send_chunk(event("chunk", {"bytes": base64.b64encode(text.encode()).decode()}))
    request.wire.send_chunk(b"")


@pytest.mark.parametrize(
    "provider, variables, sent",
    [
        (
            "aws",
            {"AWS_ACCESS_KEY_ID": "AKIAMADEUP", "AWS_SECRET_ACCESS_KEY": REAL},
            "AWS4-HMAC-SHA256 Credential=AKIAMADEUP/",
        ),
        ("bedrock", {"AWS_BEARER_TOKEN_BEDROCK": REAL}, f"Bearer {REAL}"),
    ],
)
def test_bedrock(world, provider, variables, sent):
    api = world.origin("bedrock-runtime.us-east-1.amazonaws.com", handler=bedrock)
    world.env |= variables | {"AWS_EC2_METADATA_DISABLED": "true"}

    def ask(model):
        script = f"{INSTALLED}/bin/python {PROGRAMS}/bedrock.py {model}"
        return world.run("allow: [{service: bedrock, account: '111111111111'}]", script, "--credential", provider)

    for model in ("us.maker.model-v1:0", ARN.format("111111111111")):
        assert ask(model).stdout == "One\nTwo\n" * 2
    assert ask(ARN.format("222222222222")).refusal == "request_not_allowed"
    assert [request.header("Authorization").startswith(sent) for request in api.requests] == [True] * 4
