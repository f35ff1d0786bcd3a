"""A policy or a secret that is saved in any ordinary way reads like the clean one, or gets the cause; the schema."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "docs/policy.schema.json").read_text())
CLEAN = """# Für die Bücherei
credentials:
  api: {hosts: bücher.test, from: {file: clé.txt}, env: KEY}
allow:
  - GET bücher.test/café/**
deny:
  - bücher.test/café/private
limits:
  upload: 10MB
"""
ALIKE = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "CR and LF mixed": CLEAN.replace("\n", "\r", 5).encode(),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-le"),
    "UTF-16 with CR": CLEAN.replace("\n", "\r").encode("utf-16"),
    "JSON": json.dumps(yaml.safe_load(CLEAN), indent="\t").encode(),
    "JSON in UTF-16": json.dumps(yaml.safe_load(CLEAN), ensure_ascii=False).encode("utf-16"),
    "letter case": CLEAN.replace("GET bücher", "get BÜCHER").replace("MB", " mb").encode(),
    "comments and spaces": CLEAN.replace("\n", "  # a note \n\n").rstrip().encode(),
    "a host's accent apart": CLEAN.replace("ü", "u\u0308").encode(),
}
EXPLAINED = {
    "Latin-1": (CLEAN.encode("latin-1"), "p.yaml:3: this value is not UTF-8"),
    "a key's case": (CLEAN.replace("deny", "Deny").encode(), "did you mean `deny`"),
    "tabs": (CLEAN.replace("  ", "\t").encode(), "indent with spaces"),
    "a Markdown fence": (f"```yaml\n{CLEAN}```\n".encode(), "Markdown fence"),
    "typographic quotes": (CLEAN.replace("- GET", "- “GET").replace("**", "**”").encode(), "straight quotes"),
    "a line separator": (CLEAN.replace("\ndeny:", " # a\u2028deny:").encode(), "Unicode line separator"),
    "an unquoted star": (CLEAN.replace("GET bücher", "*.bücher").encode(), "in quotes"),
}


@pytest.mark.parametrize("form", ALIKE)
def test_it_reads_like_the_clean_one(world, form):
    api = world.origin("xn--bcher-kva.test")
    (world.home / "p.yaml").write_bytes(ALIKE[form])
    world.write("clé.txt", "made-up\n")
    sandbox = world.sandbox(None, "--policy", "p.yaml")
    replies = [
        sandbox.ask("xn--bcher-kva.test", f"/caf%C3%A9/{name}", fields=f"X-Api-Key: {sandbox.env['KEY']}")
        for name in ("a", "private")
    ]
    assert [reply.reason for reply in replies] == [None, "denied_by_rule"]
    assert [request.header("X-Api-Key") for request in api.requests] == ["made-up"]


@pytest.mark.parametrize("form", EXPLAINED)
def test_or_the_message_names_the_cause(world, form):
    (world.home / "p.yaml").write_bytes(EXPLAINED[form][0])
    run = world.outgate("check", "p.yaml")
    assert run.status == 2 and EXPLAINED[form][1] in run.stderr, run.stderr


def test_a_path_in_another_encoding_is_pointed_out(world):
    (world.home / "p.yaml").write_bytes("allow: [api.test]\ndeny: [api.test/café]".encode("latin-1"))
    for run in (world.outgate("check", "p.yaml"), world.run(None, "true", "--policy", "p.yaml")):
        assert run.status == 0 and "p.yaml:2: a path here is not UTF-8" in run.stdout + run.stderr


def test_a_secrets_file(world):
    api = world.origin("api.test")
    policy = "credentials: {api: {hosts: api.test, from: {file: key}}}\nallow: [{host: api.test, credential: api}]"
    for saved in [b"made-up", b"made-up\n", b"made-up\r\n", b"\xef\xbb\xbf made-up \n\n"]:
        (world.home / "key").write_bytes(saved)
        world.run(policy, "curl -s https://api.test/")
        assert api.requests.pop().header("Authorization") == "Bearer made-up"
    (world.home / "key").write_text("made-up\r\n", "utf-16")
    assert "it is in UTF-16; save it as UTF-8" in world.run(policy, "true").stderr


def test_the_schema_takes_every_sample_and_refuses_mistakes():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    samples = [path.read_text() for path in [*ROOT.glob("examples/*.yaml"), ROOT / "tests/fixtures/policy-1.yaml"]]
    samples += [
        text for page in ROOT.glob("docs/*.md") for text in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)
    ]
    for text in samples:
        jsonschema.validate(yaml.safe_load(text), SCHEMA)
    for text in ["alow: []", "allow: [{host: a, method: GET}]", "deny: [{host: a, as: b}]", "allow: [{host: []}]"]:
        assert not jsonschema.Draft7Validator(SCHEMA).is_valid(yaml.safe_load(text)), text


RENEWALS = ("login", "oauth2", "github_app", "google_service_account")


@pytest.mark.parametrize(
    "definitions, policy",
    [
        ("", "{KEY}"),
        ("limits", "limits: {KEY}"),
        ("denial", "deny: {KEY}"),
        ("requests", "allow: {KEY}"),
        ("packages", "allow: {packages: npm, KEY}"),
        ("service", "allow: {service: openai, KEY}"),
        ("git", "allow: {git: a.test/b, KEY}"),
        ("github", "allow: {github: a/b, KEY}"),
        ("s3", "allow: {s3: a, KEY}"),
        ("issue", "allow: {host: a.test, issues: {KEY}}"),
        ("credential", "credentials: {a: {KEY}}"),
        ("from", "credentials: {a: {hosts: a.test, from: {KEY}}}"),
        ("source", "verifiers: {a: {introspection: {url: 'https://a.test', client_id: a, client_secret: {KEY}}}}"),
        *((kind, f"credentials: {{a: {{hosts: a.test, from: {{{kind}: {{KEY}}}}}}}}") for kind in RENEWALS),
        ("provider", "providers: {a: {KEY}}"),
        ("provider_whoami", "providers: {a: {whoami: {KEY}}}"),
        ("service_definition", "services: {a: {KEY}}"),
        ("files", "files: {KEY}"),
        ("environment", "environment: {KEY}"),
        ("verifier", "verifiers: {a: {KEY}}"),
        *((kind, f"verifiers: {{a: {{{kind}: {{KEY}}}}}}") for kind in ("jwt", "introspection", "whoami")),
    ],
)
def test_the_schema_has_the_keys_that_outgate_has(world, definitions, policy):
    message = world.outgate("check", world.write("p.yaml", policy.replace("KEY", "nothing-like-it: 1"))).stderr
    keys = set(message.split("the choices are ")[1].strip().split(", "))
    keys -= {"packages", "service", "git", "github", "s3"} if definitions == "requests" else set()
    assert keys == set((SCHEMA["definitions"][definitions] if definitions else SCHEMA)["properties"])
