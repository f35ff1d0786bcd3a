"""Walks the request types of the official SDKs, so that a new field that stores or sends data fails a test."""

import json
import re

import pytest

import servers
from servers import INSTALLED, node_program

OPENAI = {
    "responses/responses": "ResponseCreateParamsBase ResponseCompactParams ResponsesClientEvent",
    "responses/input-tokens": "InputTokenCountParams",
    "chat/completions/completions": "ChatCompletionCreateParamsBase",
    "completions": "CompletionCreateParamsBase",
    "embeddings": "EmbeddingCreateParams",
    "moderations": "ModerationCreateParams",
    "audio/speech": "SpeechCreateParams",
    "images": "ImageGenerateParamsBase",
    "realtime/realtime": "RealtimeClientEvent",
}
MESSAGES = "MessageCreateParamsBase MessageCountTokensParams"
GEMINI = "GenerateContentConfig Content CountTokensConfig EmbedContentConfig LiveClientMessage"
SDKS = {
    "anthropic": (
        "api.anthropic.com/v1/messages",
        {f"@anthropic-ai/sdk/resources/{folder}messages/messages": MESSAGES for folder in ("", "beta/")},
    ),
    "openai": ("api.openai.com/v1/responses", {f"openai/resources/{file}": types for file, types in OPENAI.items()}),
    "google": (
        "generativelanguage.googleapis.com/v1beta/models/m:generateContent",
        {"@google/genai/dist/genai": GEMINI},
    ),
}
# What the name or the documentation of such a field says.
SUSPECT = re.compile(
    r"\b(stor(e|es|ed|ing|age)|persist\w*|retain\w*|retention|trac(e|es|ing)|logg(ed|ing)|webhooks?|callbacks?|buckets?"
    r"|ur[il]s?|projects/|resource name)\b",
    re.IGNORECASE,
)
# Those that pass, each by its last two keys.
REVIEWED = {
    "a record of what was fetched before": "citations/url content/url annotations/end_index annotations/start_index "
    "annotations/type annotations/url sources/type sources/url action/url",
    "how much of the context the model keeps": "edits/keep session/truncation truncation/retention_ratio "
    "truncation/type experimental/persistent",
    "a cache that cannot be read back": "prompt_cache_retention prompt_cache_options/ttl",
    "content, or a holder whose members are walked": "input data input/output input/encrypted_content include "
    "parts/fileData systemInstruction/fileData results/attributes input/image_url content/image_url",
    "a built-in voice, or the id of a stored one, which `own_ids` guards": "voiceConfig/voice",
    "labels on what `store` would store": "metadata response/metadata",
    "a setting of the client, which is not sent": "httpOptions/baseUrlResourceScope",
}


@pytest.mark.parametrize("name", SDKS)
def test_each_field_that_could_store_or_send_is_refused_or_reviewed(world, name):
    url, files = SDKS[name]
    roots = [
        f"{INSTALLED}/npm/node_modules/{file}.d.ts:{one}" for file, types in files.items() for one in types.split()
    ]
    fields = list(map(json.loads, servers.run(world, *node_program(world, "request_fields.mjs"), *roots).splitlines()))
    suspects = {
        json.dumps(field["request"]): "/".join(field["keys"][-2:])
        for field in fields
        if SUSPECT.search(re.sub("_|(?<=[a-z])(?=[A-Z])", " ", field["keys"][-1]) + " " + field["doc"])
    }
    host, _, path = url.partition("/")
    world.origin(host)
    with world.sandbox(f"allow: [{{service: {name}, as: anonymous}}]").tls(host) as wire:
        passed_bodies = [
            body
            for body in suspects
            if not wire.ask(host, f"/{path}", "POST", "Content-Type: application/json", body.encode()).reason
        ]
    assert len(fields) > 1000 and len(suspects) > 10
    # Where such a key holds the URL itself, it must not have passed.
    assert not any('image_url": "' in body for body in passed_bodies)
    assert {suspects[body] for body in passed_bodies} - set(" ".join(REVIEWED.values()).split()) == set()
