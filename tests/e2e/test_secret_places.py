"""Promise 10: a secret is written only where its service reads it as the credential.

The origin's side is read with Python's own parsers, which share nothing with Outgate's.
"""

import email
import email.policy
import json
import random
from urllib.parse import parse_qsl, quote, urlsplit

import pytest

TAIL = "madeUp0123456789" * 2
PH = "stand-in-0123456789"
FORM = "Content-Type: application/x-www-form-urlencoded"
MULTIPART = "Content-Type: multipart/form-data; boundary=b"
HOSTS = {
    "slack": "slack.com",
    "gitlab": "gitlab.com",
    "github": "api.github.com",
    "google": "aiplatform.googleapis.com",
}
# The parameters that each service reads as the credential on every path.
WRITTEN = {"gitlab": {"private_token"}, "google": {"key", "$key", "access_token", "oauth_token"}}
STRANGER = "glpat-Stranger0123456789abcd"


class Service:
    def __init__(self, world, name, more=""):
        self.host = HOSTS.get(name, "api.test")
        self.origin = world.origin(self.host)
        world.env["KEY"] = self.real = f"real-{TAIL}"
        kind = f"provider: {name}" if name in HOSTS else "hosts: api.test"
        self.sandbox = world.sandbox(
            f"credentials: {{own: {{{kind}, env: KEY, placeholder: {PH}, {more}}}}}\nallow: [{self.host}]"
        )

    def post(self, target="/", fields="", body="", own=f"Authorization: Bearer {PH}\n"):
        return self.sandbox.ask(self.host, target, "POST", own + fields, body.encode()).reason


def parts(*pairs):
    return (
        "".join(f"--b\r\nContent-Disposition: form-data; {head}\r\n\r\n{text}\r\n" for head, text in pairs)
        + "--b--\r\n"
    )


def fields_of(request):
    """A form's or a multipart body's names and values."""
    kind = request.header("Content-Type") or ""
    if "multipart" not in kind:
        return parse_qsl(request.body.decode(), keep_blank_values=True)
    message = email.message_from_bytes(
        f"Content-Type: {kind}\r\n\r\n".encode() + request.body, policy=email.policy.HTTP
    )
    return [
        (part.get_param("name", header="Content-Disposition"), part.get_payload(decode=True).decode())
        for part in message.iter_parts()
    ]


@pytest.mark.parametrize(
    "name, target, fields, body",
    [
        ("slack", "/", MULTIPART, parts(('name="text"', f'\nContent-Disposition: form-data; name="token"\n\n{PH}'))),
        ("slack", "/", MULTIPART, parts(('name="file"; filename="a;name=token"', PH))),
        ("slack", "/", MULTIPART, parts(('name="token"; filename="a"', PH))),
        ("slack", "/", FORM, f"text=hi;token={PH}"),
        ("slack", "/", "", f"token={PH}"),
        ("slack", f"/?api_key={PH}", "", ""),
        ("slack", "/", f"Cookie: locale={PH}", ""),
        ("gitlab", "/", "", f"private_token={PH}"),
        ("gitlab", "/", FORM, f"url=https://other.test/&token={PH}"),
        ("gitlab", f"/?url=https://other.test/&token={PH}", "", ""),
        ("gitlab", "/", "Content-Type: application/json", json.dumps({"token": PH})),
        ("github", f"/?token={PH}", "", ""),
        ("google", f"/?KEY={PH}", "", ""),
        ("custom", f"/?access_token={PH}", "", ""),
        ("custom", "/", f"Cookie: note={PH}", ""),
    ],
)
def test_the_sandbox_cannot_choose_where_the_secret_goes(world, name, target, fields, body):
    service = Service(world, name)
    assert service.post(target, fields, body) == "credential_misplaced"
    assert service.origin.connections == [] and world.resolver.questions == []


@pytest.mark.parametrize("own", ["", f"Authorization: Bearer {PH}\n"])
@pytest.mark.parametrize(
    "name, field, header",
    [
        ("slack", "token", "Authorization"),
        ("gitlab", "private_token", "Private-Token"),
        ("gitlab", "job_token", "Job-Token"),
    ],
)
def test_a_token_in_a_form_moves_to_a_header(world, own, name, field, header):
    service = Service(world, name)
    for fields, body in [
        (FORM, f"{field}={PH}&text={PH}&channel=1"),
        (FORM + "; charset=utf-8", f"text={PH}&channel=1&{field}={PH}"),
        (MULTIPART, parts(('name="text"', PH), (f'name="{field}"', PH), ('name="channel"', "1"))),
        (
            MULTIPART + "; charset=utf-8",
            parts(('name="text"', PH), (f'name="{field}"\r\nContent-Type: text/plain', PH), ('name="channel"', "1")),
        ),
    ]:
        assert service.post("/", fields, body, own) is None
        arrived = service.origin.requests[-1]
        assert fields_of(arrived) == [("text", PH), ("channel", "1")]
        assert arrived.header(header).removeprefix("Bearer ") == service.real
    assert service.post("/", FORM, f"{field}={PH}", own) is None and service.origin.requests[-1].body == b""


def test_a_credential_can_name_its_parameter(world):
    service = Service(world, "custom", "parameter: auth")
    assert (
        service.post(f"/?api_key={PH}", own="")
        == service.post("/", f"Cookie: a={PH}", own="")
        == "credential_misplaced"
    )
    assert service.post("/?auth=theirs") == "foreign_credential" and service.origin.connections == []
    assert service.post(f"/?auth={PH}") is None and service.origin.targets == [f"/?auth={service.real}"]


def test_a_well_known_parameter_of_an_unknown_service_works_by_itself(world):
    service = Service(world, "custom")
    assert service.post(f"/?api_key={PH}&access_token={PH}", own="") == "credential_misplaced"
    assert service.post(f"/?api_key={PH}", own="") is None and service.origin.targets == [f"/?api_key={service.real}"]


@pytest.mark.parametrize(
    "target, fields, body",
    [
        ("/", f"X-NuGet-ApiKey: {STRANGER}", ""),
        ("/", "X-Registry-Auth-Token: theirs", ""),
        ("/", f"X-Anything: {STRANGER}", ""),
        ("/", "Content-Type: application/json", '{"ref": "main", "token": "glptt-theirs"}'),
        ("/?[private_token]=theirs", "", ""),
        ("/", FORM, "private_token]=theirs"),
        ("/", MULTIPART, parts(("name=private_token/x", "theirs"))),
        ("/", MULTIPART, "--b\r\nContent-ID: private_token\r\n\r\ntheirs\r\n--b--\r\n"),
        ("/", MULTIPART, "--b\r\nX-Content-Disposition: a; name=private_token b\r\n\r\ntheirs\r\n--b--\r\n"),
    ],
)
def test_a_strangers_token_beside_the_sessions_own_is_seen(world, target, fields, body):
    service = Service(world, "gitlab")
    assert service.post(target, fields, body, f"Private-Token: {PH}\n") == "foreign_credential"
    assert service.origin.connections == [] and service.sandbox.log.crossings()[0]["identity"]["kind"] == "foreign"


def test_an_empty_token_in_json_is_no_credential(world):
    body = '{"token": null, "job_token": ""}'
    assert Service(world, "gitlab").post("/", "Content-Type: application/json", body) is None


NAMES = "token private_token job_token access_token key api_key text url TOKEN %74oken token[] $key".split()


def generate(pick):
    """A request that has placeholders in places both plain and confusing."""

    def value():
        inner = f'\r\n--b\r\nContent-Disposition: form-data; name="{pick(NAMES)}"\r\n\r\n{PH}'
        return pick([PH, PH, PH, "", f"a {PH}", f"a;{pick(NAMES)}={PH}", f"a&{pick(NAMES)}={PH}", inner, inner[5:]])

    def pairs():
        return pick("&&;").join(f"{pick(NAMES)}={quote(value(), pick(['', '&;=']))}" for _ in range(pick([0, 1, 1, 2])))

    heads = ['name="{}"', "name={}", 'name="a"; filename="b;name={}"', 'name="{}"; filename="a"', "name*=UTF-8''{}"]
    fields, body = pick(
        [
            ("", ""),
            (FORM, pairs()),
            (pick(["", "Content-Type: text/plain", MULTIPART]), pairs()),
            (
                pick([MULTIPART, MULTIPART, FORM]),
                parts(*((pick(heads).format(pick(NAMES)), value()) for _ in range(2))),
            ),
            ("Content-Type: application/json", json.dumps({pick(NAMES): pick([value(), {pick(NAMES): value()}])})),
        ]
    )
    return "/api?" + pick(["", pairs()]), fields, body


@pytest.mark.parametrize("name", [*HOSTS, "custom"])
def test_in_generated_requests_the_secret_arrives_only_as_the_credential(world, name):
    service, pick, reasons = Service(world, name), random.Random(f"seed {name}").choice, []
    with service.sandbox.tls(service.host) as wire:
        for _ in range(600):
            target, fields, body = generate(pick)
            reply = wire.ask(service.host, target, "POST", f"Authorization: Bearer {PH}\n{fields}", body.encode())
            reasons.append(reply.reason)
            if reply.reason:
                continue
            arrived = service.origin.requests[-1]
            query = parse_qsl(urlsplit(arrived.target).query)
            assert {key for key, text in query if TAIL in text} <= WRITTEN.get(name, set()), target
            assert arrived.target.count(TAIL) == sum(text == service.real for _, text in query), target
            assert {key for key, text in arrived.fields if TAIL in text} <= {
                "Authorization",
                "Private-Token",
                "Job-Token",
            }
            assert TAIL.encode() not in arrived.body, body
            if arrived.body != body.encode():  # Only whole fields that held nothing but the placeholder have gone.
                kept, arrived.body = fields_of(arrived), body.encode()
                assert [pair for pair in fields_of(arrived) if pair[1] != PH] == [
                    pair for pair in kept if pair[1] != PH
                ]
    assert reasons.count(None) == len(service.origin.requests) > 100
    assert set(reasons) == {None, "credential_misplaced", "foreign_credential"}


def test_a_secret_is_not_written_into_another_credentials_header(world):
    world.env.update(KEY=TAIL, TENANT="made-up-tenant")
    api = world.origin("api.test")
    own = f"own: {{hosts: api.test, env: KEY, placeholder: {PH}}}"
    other = "other: {hosts: api.test, env: TENANT, header: X-Tenant}"
    sandbox = world.sandbox(f"credentials: {{{own}, {other}}}\nallow: [api.test]")
    sandbox.ask("api.test", fields=f"X-Tenant: {PH}")
    sandbox.ask("api.test", fields=f"Authorization: Bearer {PH}")
    assert api.requests[-1].header("Authorization") == f"Bearer {TAIL}"
    assert all(request.header("X-Tenant") != TAIL for request in api.requests)
