"""What a reply issues stands for the request that earned it."""

import gzip

import pytest

OWN = "credentials: {own: {hosts: [api.test, pkg.test, www.site.test], env: KEY, placeholder: stand-in}}\n"
AS_OWN = "Authorization: Bearer stand-in"


@pytest.fixture(autouse=True)
def key(world):
    world.env["KEY"] = "made-up-secret"


def test_a_cookie_inherits_the_identity_that_earned_it(world):
    def handler(request):
        cookies = {
            "/visit": "seen=1",
            "/login": "id=7; Path=/\nSet-Cookie: wide=8; Domain=.site.test\nSet-Cookie: bad=9; Domain=test",
        }
        request.reply(fields=f"Set-Cookie: {cookies[request.target]}" if request.target in cookies else "")

    site = world.origin("www.site.test", "cdn.site.test", "other.test", handler=handler)
    sandbox = world.sandbox(OWN + "allow: [www.site.test, cdn.site.test, {host: other.test, as: anonymous}]")

    def arriving(host, method, cookies):
        reply = sandbox.ask(host, method=method, fields=f"Cookie: {cookies}")
        return reply.reason or site.requests[-1].header("Cookie")

    sandbox.ask("www.site.test", "/visit")
    assert arriving("www.site.test", "GET", "seen=1; seen=2; id=7") == "seen=1"
    assert arriving("www.site.test", "POST", "seen=1") == "credential_required"
    sandbox.ask("www.site.test", "/login", "POST", AS_OWN)
    assert arriving("www.site.test", "POST", "seen=1; id=7; id=8; wide=8") == "id=7; wide=8"
    assert sandbox.log.crossings()[-1]["identity"] == {"kind": "credential", "name": "own"}
    assert arriving("cdn.site.test", "GET", "id=7; wide=8; bad=9") == "wide=8"
    assert arriving("other.test", "GET", "id=7; wide=8; bad=9") is None

    # Another session has been issued nothing.
    assert world.sandbox(OWN + "allow: [www.site.test]").ask("www.site.test", "/", "POST", "Cookie: id=7").status == 401


def test_a_cookie_that_the_rule_does_not_admit_is_dropped_not_refused(world):
    api = world.origin("api.test", handler=lambda request: request.reply(fields="Set-Cookie: id=7"))
    sandbox = world.sandbox(OWN + "allow: [api.test/login, {host: api.test, paths: /open, as: anonymous}]")
    sandbox.ask("api.test", "/login", fields=AS_OWN)
    assert sandbox.ask("api.test", "/open", fields="Cookie: id=7").status == 200
    assert api.requests[-1].header("Cookie") is None


SIGNED = "/blob?X-Amz-Credential=THEIRS%2F1&X-Amz-Signature=abc"


@pytest.fixture
def cdn(world):
    world.origin(
        "pkg.test", handler=lambda request: request.reply(b"", "302 Found", f"Location: https://cdn.test{SIGNED}#part")
    )
    return world.origin("cdn.test")


def test_a_redirect_opens_its_exact_url_and_no_more(world, cdn):
    sandbox = world.sandbox(OWN + "allow: [{host: pkg.test, as: own, redirects_to: [cdn.test]}]")
    assert sandbox.ask("cdn.test", SIGNED).reason == "request_not_allowed" and cdn.connections == []
    assert sandbox.shell(f"curl -sSL -H '{AS_OWN}' https://pkg.test/big.zip") == "ok"
    assert sandbox.log.crossings()[-1]["identity"] == {"kind": "credential", "name": "own"}
    assert [
        sandbox.ask("cdn.test", *request).reason
        for request in [
            (SIGNED + "&note=1",),
            ("/other",),
            (SIGNED, "PUT"),
            (SIGNED, "GET", AS_OWN),
            (SIGNED, "GET", "X-Api-Key: theirs"),
        ]
    ] == [
        "request_not_allowed",
        "request_not_allowed",
        "host_not_allowed",
        "credential_misplaced",
        "foreign_credential",
    ]
    assert cdn.targets == [SIGNED] and "made-up" not in str(cdn.requests[0].fields)


def test_only_the_rule_with_redirects_to_can_hand_a_url_out(world, cdn):
    run = world.run(
        "allow:\n- pkg.test/a\n- {host: pkg.test, paths: /b, redirects_to: cdn.test}", "curl -sL https://pkg.test/a"
    )
    assert run.refusal == "request_not_allowed" and cdn.connections == []


def test_a_signed_redirect_passes_on_an_allowed_host(world, cdn):
    sandbox = world.sandbox("allow: [pkg.test, cdn.test]")
    assert sandbox.ask("cdn.test", SIGNED).reason == "foreign_credential"
    assert sandbox.shell("curl -sSL https://pkg.test/big.zip") == "ok"
    assert sandbox.ask("cdn.test", SIGNED, "PUT").reason == "foreign_credential" and len(cdn.requests) == 1


def test_the_denial_of_a_redirect_names_the_referring_host(world, cdn):
    run = world.run("allow: [pkg.test]", "curl -sL https://pkg.test/big.zip")
    assert "pkg.test redirected the client here" in run.stderr and "`redirects_to: [cdn.test]`" in run.stderr
    assert "cdn.test" not in world.resolver.questions


@pytest.mark.parametrize(
    "issues",
    [
        "",
        ", issues: {path: /start, json: /lease/token}",
        ", issues: [{path: /start, json: /lease/token, hosts: [api.test, work.test]}]",
    ],
)
def test_a_token_that_a_reply_issues_passes_only_by_a_rule(world, issues):
    def handler(request):
        body = b'{"lease": {"token": "lease-for%s"}}' % request.target.replace("/", "-").encode()
        request.reply(gzip.compress(body), fields="Content-Encoding: gzip")

    api = world.origin("api.test", "work.test", handler=handler)
    sandbox = world.sandbox(OWN + f"allow: [{{host: api.test, as: own{issues}}}, work.test]")
    for path in ("/start", "/other"):
        sandbox.ask("api.test", path, "POST", AS_OWN)

    def step(host, token="lease-for-start"):
        return sandbox.ask(host, "/step", "POST", f"Authorization: Bearer {token}").reason

    assert step("api.test", "lease-for-other") == "foreign_credential"
    assert step("work.test") == (None if "hosts" in issues else "foreign_credential")
    assert step("api.test") == (None if issues else "foreign_credential")
    assert api.requests[-1].all("Authorization") == ["Bearer lease-for-start" if issues else "Bearer made-up-secret"]


def test_a_token_that_was_earned_anonymously_is_good_only_for_reading(world):
    world.origin("hub.test", handler=lambda request: request.reply(b'{"token": "pull-token"}'))
    sandbox = world.sandbox("allow: [{host: hub.test, issues: {path: /token, json: /token}}]")
    sandbox.ask("hub.test", "/token")
    assert [
        sandbox.ask("hub.test", "/v2", method, "Authorization: Bearer pull-token").reason for method in ("GET", "PUT")
    ] == [None, "foreign_credential"]


def test_a_redirect_is_known_in_every_spelling_that_means_the_same(world):
    location = "Location: https://cdn.test/a%7Eb?Signature=abc%7edef%2f"
    world.origin("pkg.test", handler=lambda request: request.reply(b"", "302 Found", location))
    cdn = world.origin("cdn.test")
    sandbox = world.sandbox("allow: [{host: pkg.test, redirects_to: cdn.test}]")
    sandbox.ask("pkg.test")
    for target in ("/a~b?Signature=abc~def%2F", "/%61~b?Signature=%61bc~def%2f"):
        assert sandbox.ask("cdn.test", target).status == 200
    assert sandbox.ask("cdn.test", "/a~b?Signature=abc~def/").reason == "request_not_allowed"
    # A choice of spellings would be a channel.
    assert cdn.targets == ["/a~b?Signature=abc~def%2F"] * 2


def test_a_signed_url_in_a_reply_stands_for_whoever_earned_it(world):
    body = b'{"upload": {"url": "https://store.test/blob?sig=abc%2B0123456789&sv=1"}}'
    world.origin("api.test", handler=lambda request: request.reply(body, fields="Content-Type: application/json"))
    store = world.origin("store.test")
    issues = "issues: {path: /start, json: /upload/url, hosts: store.test}"
    sandbox = world.sandbox(OWN + "allow: [{host: api.test, %s}, {host: store.test, as: own}]" % issues)

    def put(query):
        return sandbox.ask("store.test", "/blob?" + query, "PUT", body=b"data").reason

    assert put("sig=abc%2B0123456789&sv=1") == "foreign_credential"
    sandbox.ask("api.test", "/start", "POST", AS_OWN)
    assert put("sig=abc%2B0123456789&sv=1") is None and put("sig=abc%2B0123456789&sv=1&comp=block") is None
    assert put("sig=another0123456789&sv=1") == "foreign_credential"
    assert sandbox.ask("store.test", "/other?sig=abc%2B0123456789&sv=1").reason == "foreign_credential"
    assert sandbox.ask("store.test", "/blob", fields="X-Api-Key: abc+0123456789").reason == "foreign_credential"
    assert len(store.requests) == 2


def test_an_anonymous_write_keeps_a_cookie_unless_it_may_be_a_login(world):
    cookies = {"/": "sticky=1", "/login": "id=7\nSet-Cookie: AWSALB=x", "/renew": "id=8"}
    api = world.origin(
        "open.test", handler=lambda r: (r.read_body(), r.reply(fields=f"Set-Cookie: {cookies.get(r.target, 'z=0')}"))
    )
    sandbox = world.sandbox("allow: [open.test]")
    sandbox.ask("open.test")
    sandbox.ask("open.test", "/login", "POST", body=b"user=stranger")
    sandbox.ask("open.test", "/renew", fields="Cookie: id=7")
    sandbox.ask("open.test", "/write", "POST", "Cookie: sticky=1; id=7; id=8; AWSALB=x", b"data")
    assert api.requests[-1].header("Cookie") == "sticky=1; AWSALB=x"
    assert "a cookie that open.test set was left out" in sandbox.end().stderr
