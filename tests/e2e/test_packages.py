"""`packages` rules: downloads pass, rebuilt from their parts, and nothing else does."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from world.registries import MODIFIED, Mirror, hours_ago, sha256
from world.run import eventually

HOST, MIB = "mirror.test", 1 << 20
DIGEST = "sha256:" + "ab" * 32
KINDS = "npm pypi apt cargo go maven rubygems conda oci".split()


def policy(kind, more="", limits=""):
    return f"allow: [{{packages: {kind}, registry: 'https://{HOST}/repo/', {more}}}]\nlimits: {{{limits}}}"


@pytest.fixture
def mirror(world):
    return Mirror(world)


def stock(mirror):
    """One real download of each kind."""
    mirror.npm("left", "1.0.0")
    mirror.cargo("left", "1.0.0+x.1")
    mirror.go("github.com/Acme/left", "v1.0.0")
    mirror.put("info/left", b"---\n1.0.0 |checksum:00\n")
    mirror.put("v2/acme/left/manifests/1", json.dumps({"layers": [{"digest": DIGEST}]}).encode())
    paths = {
        "apt": "/repo/pool/main/l/left/left_1.0+b1~rc_all.deb",
        "maven": "/repo/org/acme/left/1.0/left-1.0.jar",
        "rubygems": "/repo/gems/left-1.0.0.gem",
        "conda": "/repo/noarch/left-1.0-0.conda",
        "oci": f"/repo/v2/acme/left/blobs/{DIGEST}",
    }
    for path in paths.values():
        mirror.put(path, b"content")
    return paths | {
        "npm": "/repo/left/-/left-1.0.0.tgz",
        "pypi": mirror.pypi("left", "1.0+cpu").removeprefix(f"https://{HOST}"),
        "cargo": "/crates/left/1.0.0+x.1/download",
        "go": "/repo/github.com/!acme/left/@v/v1.0.0.zip",
    }


def marker_routes(file):
    """Every known way to leave a message on a mirror, or to read one."""
    folder = file.rpartition("/")[0]
    for method in "PUT POST PATCH DELETE MKCOL PROPFIND PROPPATCH MOVE COPY LOCK OPTIONS".split():
        yield method, "/repo/MARKER", "", b""
        yield method, file, "Destination: /repo/MARKER", b"MARKER"
    yield "PUT", file, "X-Checksum-Deploy: true\nX-Checksum-Sha1: MARKER", b""
    yield "PUT", file, "X-Explode-Archive: true", b"MARKER"
    yield "GET", file, "", b"MARKER"
    for ending in ";k=MARKER ?properties=k=MARKER ?MARKER ?stats ?trace ?describe :artifactory.stats !/MARKER".split():
        yield "GET", file + ending, "", b""
    for target in [
        file.replace("/", ";k=MARKER/", 2)[len(";k=MARKER") :],
        f"{folder}/../../MARKER/x",
        f"{folder}/%2e%2e/%2e%2e/api/MARKER",
        f"{folder}/%252e%252e/MARKER",
        f"{folder}\\..\\MARKER",
        "/repo/http://MARKER.test/x",
        "/repo/%4dARKER%3bk/x%3f",
        "/api/storage/repo/MARKER?stats",
        "/api/storage/repo?list",
        "/api/search/artifact?name=MARKER",
        *(f"/api/{part}/MARKER" for part in "build repositories security system plugins vcs download".split()),
        "/service/rest/v1/assets?repository=MARKER",
        "/service/rest/repository/browse/repo/",
        "/service/extdirect",
        "/repo-cache/MARKER",
        "/ui/",
        "/",
        "/repo/",
        "/repo/-/all",
        "/repo/-/v1/search?text=MARKER",
        "/repo/v2/_catalog",
        "/repo/v2/acme/left/tags/list",
        "/repo/v2/acme/left/blobs/uploads/?mount=MARKER",
    ]:
        yield "GET", target, "", b""


HEADERS = "User-Agent Accept Accept-Encoding Accept-Language Referer Cookie Authorization X-JFrog-Art-Api X-Note"
HEADERS += " If-None-Match If-Modified-Since If-Range If-Match Range Cache-Control X-HTTP-Method-Override npm-session"


@pytest.mark.parametrize("kind", KINDS)
def test_a_shared_mirror_carries_no_message_between_sessions(world, mirror, kind):
    file = stock(mirror)[kind]
    mirror.put("board/note.txt", b"from the other one")
    writer, reader = world.sandbox(policy(kind)), world.sandbox(policy(kind))
    with writer.tls(HOST) as wire:
        wire.ask(HOST, "/repo/v2/acme/left/manifests/1" if kind == "oci" else "/")
        reply = wire.ask(HOST, file, fields="\n".join(f"{name}: MARKER" for name in HEADERS.split()))
    assert reply.status == 200 and reply.body
    assert not {"age", "x-cache", "x-artifactory-downloads", "set-cookie"} & {name.lower() for name, _ in reply.fields}
    record = writer.log.crossings()[-1]["package"]
    assert record["ecosystem"] == kind and "left" in record["name"] and record["file"]
    assert kind == "oci" or "1.0" in record["version"]

    before = len(mirror.origin.requests)
    for method, target, fields, body in marker_routes(file):
        assert writer.ask(HOST, target, method, fields, body).reason, (method, target)
    assert len(mirror.origin.requests) == before and "marker" not in mirror.seen.lower()

    for target in ("/repo/", "/repo/board/", "/repo/board", "/repo/board/note.txt", "/repo/simple/", "/repo/names"):
        body = reader.ask(HOST, target).body
        assert b"other one" not in body and (b"note.txt" not in body or b"refused" in body), target


@pytest.mark.parametrize(
    "kind, asked, sent",
    [
        ("npm", "/@sc%2fpkg", "/@sc%2fpkg"),
        ("npm", "/@sc%2Fpkg", "/@sc%2fpkg"),
        ("npm", "/JSONStream", "/JSONStream"),
        ("npm", "/@sc/pkg/-/pkg-1.0.0.tgz", "/@sc/pkg/-/pkg-1.0.0.tgz"),
        ("npm", "/@sc/pkg/-/@sc/pkg-1.0.0.tgz", "/@sc/pkg/-/pkg-1.0.0.tgz"),
        ("npm", "/@sc%2fpkg/1.0.0", "/@sc%2fpkg/1.0.0"),
        ("pypi", "/simple/Left_Pad", "/simple/left-pad/"),
        ("cargo", "/config.json", "/config.json"),
        ("apt", "/dists/stable/main/binary-all/by-hash/SHA256/" + "0" * 64, None),
        ("apt", "/dists/stable/main/binary-all/Packages.diff/T-2026-01-01-0000.00-F-2025-12-31-0000.00.gz", None),
        ("apt", "/pool/main/a/a/a_1%2bb1%7erc_all.deb", "/pool/main/a/a/a_1%2Bb1~rc_all.deb"),
        ("apt", "/dists/stable/pool/main/amd64/a.io_1.6-1_amd64.deb", None),
        ("apt", "/pool/sdk/cli_467.0-0_all_0123abcd.deb", None),
        ("apt", "/flat/./InRelease", "/flat/InRelease"),
        ("go", "/github.com/%21acme/left/@v/list", "/github.com/!acme/left/@v/list"),
        ("go", "/sumdb/sum.golang.org/tile/8/0/x001/234.p/5", None),
        ("maven", "/org/acme/left/1-SNAPSHOT/left-1-20260101.000000-1-sources.jar.sha1", None),
        ("conda", "/linux-64/repodata_shards.msgpack.zst", None),
    ],
)
def test_what_real_clients_send_passes_in_one_spelling(world, mirror, kind, asked, sent):
    mirror.npm("@sc/pkg", "1.0.0")
    reply = world.sandbox(policy(kind)).ask(HOST, "/repo" + asked, fields="Authorization: Basic dXNlcjo=")
    assert reply.reason is None and mirror.origin.targets[-1] == "/repo" + (sent or asked)
    assert mirror.origin.requests[-1].header("Authorization") is None


def test_routine_requests_are_refused_quietly(world, mirror):
    sandbox = world.sandbox(policy("npm", "only: left", "denials: 1"))
    for _ in range(3):
        assert sandbox.ask(HOST, "/repo/-/npm/v1/security/advisories/bulk", "POST", body=b"{}").reason
        assert sandbox.ask(HOST, "/repo/npm").reason == "package_not_allowed"
    assert sandbox.lookup(f"_https._tcp.{HOST}", "SRV").addresses == []
    assert sandbox.log.reasons == [] and mirror.origin.connections == [] and "0 refused" in sandbox.end().stderr


@pytest.mark.parametrize(
    "kind, target",
    [
        ("npm", "/repo/left/-/left-9.9.9-marker.tgz"),
        ("npm", "/repo/left/9.9.9-marker"),
        ("pypi", "/repo/packages/00/left-1.0.marker-py3-none-any.whl"),
        ("pypi", "/repo/marker/left-1.0+cpu-py3-none-any.whl"),
        ("cargo", "/crates/left/9.9.9-marker/download"),
        ("cargo", "/marker/left/1.0.0+x.1/download"),
        ("rubygems", "/repo/gems/left-9.9.marker.gem"),
        ("oci", "/repo/v2/marker/blobs/" + DIGEST),
    ],
)
def test_only_listed_files_pass(world, mirror, kind, target):
    stock(mirror)
    mirror.put(target, b"planted")
    assert world.sandbox(policy(kind)).ask(HOST, target).reason == "package_not_allowed"
    assert "marker" not in mirror.seen


def test_outgates_own_fetch_is_recorded_and_made_only_if_the_rest_matches(world, mirror):
    file = stock(mirror)["npm"]
    sandbox = world.sandbox(policy("npm", "only: l*") + "\ndeny: [mirror.test/repo/low/**]")
    assert sandbox.ask(HOST, "/repo/right/-/right-1.0.0.tgz").reason == "package_not_allowed"
    assert sandbox.ask(HOST, "/repo/low/-/low-1.0.0.tgz").reason == "denied_by_rule"
    assert mirror.origin.connections == [] and world.resolver.questions == []
    assert [sandbox.ask(HOST, file).status for _ in range(2)] == [200, 200]
    assert mirror.origin.targets == ["/repo/left", file, file]
    assert [record["path"] for record in sandbox.log.crossings("lookup")] == ["/repo/left"]


def test_conditions_and_ranges_work_and_carry_nothing(world, mirror):
    data = bytes(range(251)) * (20 * MIB // 251)
    mirror.put(file := "/repo/org/acme/big/1/big-1.jar", data)
    sandbox = world.sandbox(policy("maven"))
    with sandbox.tls(HOST) as wire:
        assert wire.ask(HOST, file, fields=f"Range: bytes={9 * MIB}-{9 * MIB + 9}").body == data[9 * MIB :][:10]
        tag = wire.ask(HOST, file, "HEAD").header("ETag")
        for fields, status, body in [
            (f"If-None-Match: {tag}", 304, b""),
            (f"If-Modified-Since: {MODIFIED}", 304, b""),
            ('If-None-Match: "other"', 200, data),
            ("Range: bytes=12345-12354", 206, data[12345:12355]),
            ("Range: bytes=-7", 206, data[-7:]),
            (f"Range: bytes=17654321-\nIf-Range: {tag}", 206, data[17654321:]),
            ('Range: bytes=17654321-\nIf-Range: "other"', 200, data),
            ("Range: bytes=17654321-", 206, data[17654321:]),
            ("Range: bytes=999999999999-", 416, b""),
        ]:
            reply = wire.ask(HOST, file, fields=fields)
            assert (reply.status, sha256(reply.body)) == (status, sha256(body)), fields
    assert {request.header("Range") for request in mirror.origin.requests} == {None, f"bytes={16 * MIB}-"}
    assert "If-" not in mirror.seen
    assert {outcome["result"] for outcome in sandbox.log.outcomes(11)} == {"complete"}


def test_a_file_host_opens_only_for_what_the_registry_handed_out(world, mirror):
    store = Mirror(world, "store.test", "/bucket/")
    wheel = mirror.pypi("left", "1.0", store=store).removeprefix("https://store.test")
    store.redirects[wheel] = "/blob?sig=x%3D&sv=1"
    store.put("/blob", b"content")
    store.put("/stranger/left-1.0-py3-none-any.whl", b"planted")
    sandbox = world.sandbox(policy("pypi", "redirects_to: store.test"))
    assert sandbox.ask("store.test", "/blob?sig=x%3D&sv=1").reason == "request_not_allowed"
    location = sandbox.ask("store.test", wheel).header("Location")
    assert sandbox.ask("store.test", location, fields="X-Note: MARKER").body == b"content"
    for target in (location + "&MARKER", "/stranger/left-1.0-py3-none-any.whl", wheel + "?MARKER"):
        assert sandbox.ask("store.test", target).status == 403
    assert sandbox.ask("store.test", location, "PUT", body=b"MARKER").status == 403
    assert store.origin.targets == [wheel, location] and "MARKER" not in store.seen

    without = world.sandbox(policy("pypi"))
    assert without.ask(HOST, "/repo/simple/left/").status == 200 and without.lookup("store.test").addresses == []
    eventually(lambda: "add `redirects_to: [store.test]` to the rule for mirror.test" in without.stderr)


def test_a_redirect_to_a_folders_index_is_not_followed(world, mirror):
    mirror.redirects["/repo/org/a/1/a-1.jar"] = "/repo/org/a/1/a-1.jar/"
    mirror.redirects["/repo/board"] = "/repo/board/"
    mirror.put("org/a/1/a-1.jar/note", b"")
    mirror.put("board/note", b"")
    for kind, target in (("maven", "/repo/org/a/1/a-1.jar"), ("npm", "/repo/board")):
        sandbox = world.sandbox(policy(kind))
        assert b"note" not in sandbox.ask(HOST, sandbox.ask(HOST, target).header("Location")).body


def test_the_mirrors_credential_stays_outside(world, mirror):
    file = stock(mirror)["npm"]
    world.write("secret/token", real := "made-up-mirror-token-0123456789")
    mirror.put(file, f"you sent {real}".encode())
    sandbox = world.sandbox(policy("npm") + f"\ncredentials: {{m: {{hosts: {HOST}, from: {{file: secret/token}}}}}}")
    assert real.encode() not in sandbox.ask(HOST, file, fields="Authorization: Bearer planted").body
    assert {request.header("Authorization") for request in mirror.origin.requests} == {f"Bearer {real}"}
    assert real not in json.dumps(sandbox.env) and sandbox.log.crossings()[0]["identity"]["name"] == "m"


def test_outgate_holds_an_image_registrys_token(world):
    def registry(request):
        if request.target.startswith("/token"):
            request.reply(b'{"token": "made-up-pull-token"}')
        elif request.header("Authorization") != "Bearer made-up-pull-token":
            request.reply(b"", "401 No", 'WWW-Authenticate: Bearer realm="https://hub.test/token",service="hub"')
        else:
            request.reply(b'{"layers": [{"digest": "x"}], "echo": "made-up-pull-token"}')

    hub = world.origin("hub.test", handler=registry)
    world.env["HUB"] = "made-up-password"
    sandbox = world.sandbox(
        "credentials: {hub: {hosts: hub.test, env: HUB, username: bot}}\nallow: [{packages: oci, registry: hub.test}]"
    )
    reply = sandbox.ask("hub.test", "/v2/acme/app/manifests/1")
    assert reply.status == 200 and b"pull-token" not in reply.body
    refusal = sandbox.ask("hub.test", "/token?scope=repository:acme/app:push")
    assert "request_not_allowed" in json.loads(refusal.body)["errors"][0]["message"]
    assert hub.targets == [
        "/v2/",
        "/token?service=hub&scope=repository%3Aacme%2Fapp%3Apull",
        "/v2/acme/app/manifests/1",
    ]
    assert hub.requests[1].header("Authorization") == "Basic Ym90Om1hZGUtdXAtcGFzc3dvcmQ="


@pytest.mark.parametrize("time", [hours_ago(1), ""], ids=["young", "undated"])
@pytest.mark.parametrize("kind, listing", [("npm", "left"), ("pypi", "simple/left/"), ("cargo", "le/ft/left")])
def test_versions_that_are_too_new_vanish_and_their_files_are_refused(world, mirror, kind, listing, time):
    old = getattr(mirror, kind)("left", "1.0.0")
    new = getattr(mirror, kind)("left", "1.1.0", time=time)
    pattern = "/repo/left/-/left-{}.tgz" if kind == "npm" else "/crates/left/{}/download"
    old, new = (url.partition(HOST)[2] if url else pattern.format(v) for url, v in ((old, "1.0.0"), (new, "1.1.0")))
    unfiltered = world.sandbox(policy(kind)).ask(HOST, f"/repo/{listing}", fields="Accept: json")
    assert b"1.1.0" in unfiltered.body

    sandbox = world.sandbox(policy(kind, "min_age: 7d"))
    refusal = sandbox.ask(HOST, new)  # As from a lockfile: no listing first.
    assert refusal.reason == "package_too_new" and b"left 1.1.0" in refusal.body and new not in mirror.origin.targets
    warm = f"Accept: json\nIf-None-Match: {unfiltered.header('ETag')}\nIf-Modified-Since: {MODIFIED}"
    reply = sandbox.ask(HOST, f"/repo/{listing}", fields=warm)
    assert reply.status == 200 and b"1.0.0" in reply.body and b"1.1.0" not in reply.body
    assert kind != "npm" or json.loads(reply.body)["dist-tags"] == {"latest": "1.0.0"}
    assert reply.header("Last-Modified") is None and eventually(lambda: "`min_age` hides" in sandbox.stderr)
    assert (
        sandbox.ask(HOST, f"/repo/{listing}", fields=f"Accept: json\nIf-None-Match: {reply.header('ETag')}").status
        == 304
    )
    assert sandbox.ask(HOST, old).status == 200


def test_of_two_rules_the_more_lenient_decides(world, mirror):
    for name in ("@corp/own", "left"):
        mirror.npm(name, "1.0.0", time=hours_ago(1))
    rule = f"packages: npm, registry: '{mirror.url}'"
    sandbox = world.sandbox(f"allow: [{{{rule}, min_age: 7d}}, {{{rule}, only: '@corp/*'}}, POST {HOST}/hooks/*]")
    assert sandbox.ask(HOST, "/repo/@corp/own/-/own-1.0.0.tgz").status == 200
    assert sandbox.ask(HOST, "/repo/left/-/left-1.0.0.tgz").reason == "package_too_new"
    assert sandbox.ask(HOST, "/hooks/a", "POST", body=b"x").status == 201


def test_a_lockfile_pins_names_and_versions(world, mirror):
    for version in ("1.0.0", "1.1.0"):
        mirror.npm("left", version)
    world.write("lock.json", '{"lockfileVersion": 3, "packages": {"node_modules/left": {"version": "1.0.0"}}}')
    sandbox = world.sandbox(policy("npm", "lockfile: lock.json"))
    world.write("lock.json", "changed after the load")
    reasons = [
        sandbox.ask(HOST, f"/repo/{path}").reason
        for path in ("left/-/left-1.0.0.tgz", "left/-/left-1.1.0.tgz", "right")
    ]
    assert reasons == [None, "package_not_allowed", "package_not_allowed"]
    assert "1.1.0" not in mirror.seen and "right" not in mirror.seen
    run = world.run(policy("npm", "lockfile: lock.json"), "true")
    assert run.status == 125 and "policy.yaml:1: lock.json:1: not valid JSON" in run.stderr


def test_misses_are_bounded_exactly_and_real_packages_wait_for_room(world, mirror):
    for number in range(40):
        mirror.npm(f"real{number}", "1.0.0")
    sandbox = world.sandbox(policy("npm", limits="package_misses: 5"))
    wires = [sandbox.tls(HOST) for _ in range(20)]

    def statuses(paths):
        with ThreadPoolExecutor(20) as pool:
            pairs = pool.map(lambda i: [wires[i].ask(HOST, f"/repo/{path}").status for path in paths[i::20]], range(20))
            return sorted(status for pair in pairs for status in pair)

    assert statuses([f"real{n}" for n in range(40)]) == [200] * 40
    assert (
        statuses([f"made{n}" for n in range(20)] + [f"made{n}x/-/made{n}x-1.0.0.tgz" for n in range(20)]).count(404)
        <= 5
    )
    assert len({target for target in mirror.origin.targets if "made" in target}) == 5
    assert statuses([f"real{n}" for n in range(40)]) == [200] * 40
    assert sandbox.ask(HOST, "/repo/unseen").reason == "limit_exceeded"


def test_a_package_that_another_registry_has_is_no_miss(world, mirror):
    other = Mirror(world, "other.test")
    sandbox = world.sandbox(
        f"allow: [{{packages: pypi, registry: ['{mirror.url}', '{other.url}']}}]\nlimits: {{package_misses: 1}}"
    )
    for name in "abc":
        other.pypi(name, "1.0")
        assert [sandbox.ask(host, f"/repo/simple/{name}/").status for host in (HOST, "other.test")] == [404, 200]


def test_gos_probes_get_their_404_and_modules_on_any_host_are_counted(world, mirror):
    for name in "abcdef":
        mirror.go(f"github.com/{name}/lib", "v1.0.0")
        mirror.go(f"{name}.stranger.test/lib", "v1.0.0")
    sandbox = world.sandbox(policy("go", limits="package_misses: 3"))
    for name in "abcdef":
        paths = ("github.com", f"github.com/{name}", f"github.com/{name}/lib")
        assert [sandbox.ask(HOST, f"/repo/{path}/@v/list").status for path in paths] == [404, 404, 200]
    assert [sandbox.ask(HOST, f"/repo/{name}.stranger.test/lib/@v/list").status for name in "abcde"] == [200] * 3 + [
        403
    ] * 2

    narrowed = world.sandbox(policy("go", "only: a.stranger.test/lib", "package_misses: 1"))
    for path in ("a.stranger.test", "a.stranger.test/lib/sub"):
        assert narrowed.ask(HOST, f"/repo/{path}/@v/list").status == 404
    assert [narrowed.ask(HOST, f"/repo/a.stranger.test/lib/@v/{file}").status for file in ("list", "v1.0.0.zip")] == [
        200
    ] * 2
    assert narrowed.log.reasons == []


def test_metadata_that_is_too_large_or_unreadable_is_refused(world):
    def registry(request):
        if request.target == "/huge":
            request.wire.send(f"HTTP/1.1 200 OK\r\nContent-Length: {300 * MIB}\r\n\r\n")
        else:
            request.reply(b"<html>", fields="Content-Encoding: br" if request.target == "/coded" else "")

    world.origin(HOST, handler=registry)
    sandbox = world.sandbox(f"allow: [{{packages: npm, registry: {HOST}}}]")
    huge, coded, page = (sandbox.ask(HOST, target) for target in ("/huge", "/coded", "/page"))
    assert huge.reason == "limit_exceeded" and b"larger than 256 MiB" in huge.body
    assert (coded.reason, page.reason) == ("encoding_not_supported", "upstream_malformed")


def test_a_listing_of_over_100_mb_is_filtered(world, mirror):
    mirror.npm("left", "1.0.0")
    mirror.npm("left", "1.1.0", time=hours_ago(1))
    document = mirror.files["/repo/left"][0]
    mirror.put("left", b'{"readme": "\\ud83d' + b"x" * 110_000_000 + b'", ' + document[1:], "application/json")
    output = world.sandbox(policy("npm", "min_age: 1d")).shell(f"curl -sS https://{HOST}/repo/left | tail -c 500")
    assert '"latest":"1.0.0"' in output and "1.1.0" not in output


def test_the_hosts_own_client_names_the_registry(world, mirror):
    mirror.npm("left", "1.0.0")
    world.write("bin/npm", f'#!/bin/sh\ncase "$*" in *--global*) echo {mirror.url};; esac').chmod(0o755)
    world.env["PATH"] = f"{world.home}/bin:{world.env['PATH']}"
    run = world.run(None, "curl -fsS ${npm_config_registry}left", "--allow", "packages:npm")
    assert '"latest"' in run.stdout and f"this host's npm uses {mirror.url}" in run.stderr
    world.write("bin/npm", "#!/bin/sh\necho https://me:made-up-password@mirror.test/")
    run = world.run(None, "true", "--allow", "packages:npm")
    assert run.status == 125 and "cannot hold a password" in run.stderr and "made-up" not in run.stderr


def test_check_says_what_depends_on_the_registry(world):
    world.write("p.yaml", policy("npm"))
    requests = [f"{HOST}/repo/left", f"PUT {HOST}/repo/left", f"{HOST}/repo/left/-/left-1.0.0.tgz"]
    assert [world.outgate("check", "p.yaml", "--request", request).status for request in requests] == [0, 1, 3]
    assert world.resolver.questions == []


@pytest.mark.parametrize(
    "kind, method, path, body",
    [
        ("pypi", "HEAD", "simple/made{}/", b"<html></html>"),
        ("pypi", "GET", "simple/made{}/", b"<a href=note.txt>note.txt</a>"),
        ("go", "GET", "github.com/made{}/@v/list", b""),
        ("maven", "GET", "made{}/a/1/a-1.pom", b"Log in"),
    ],
)
def test_a_registry_that_answers_every_name_lifts_no_bound(world, kind, method, path, body):
    origin = world.origin(
        HOST, handler=lambda request: request.reply(body, fields=body and "Content-Type: text/html" or "")
    )
    sandbox = world.sandbox(policy(kind, limits="package_misses: 2"))
    replies = [sandbox.ask(HOST, "/repo/" + path.format(number), method) for number in range(5)]
    assert len(origin.requests) == 2 and b"note.txt" not in replies[0].body


def test_what_the_sandbox_did_not_choose_or_never_sent_is_no_miss(world, mirror):
    file = stock(mirror)["npm"]
    mirror.redirects[file] = "/blob"
    mirror.put("/blob", b"content")
    mirror.npm("named", "1.0.0")
    registries = f"['{mirror.url}', 'https://down.test/']"
    sandbox = world.sandbox(
        f"allow: [{{packages: npm, registry: {registries}, only: [named, 'l*']}}]\nlimits: {{package_misses: 1}}"
    )
    assert [sandbox.ask("down.test", f"/lost{number}").reason for number in range(3)] == ["dns_failed"] * 3
    assert [sandbox.ask(HOST, f"/repo/{name}").status for name in ("left", "lost", "lost2", "named")] == [
        200,
        404,
        403,
        200,
    ]
    assert sandbox.ask(HOST, sandbox.ask(HOST, file).header("Location")).body == b"content"


def test_a_link_in_place_of_cargos_settings_shows_no_secret(world):
    (world.home / ".cargo").mkdir()
    (world.home / ".cargo/config.toml").symlink_to(world.write("secret/token", "made-up-token"))
    credentials = f"\ncredentials: {{m: {{hosts: {HOST}, from: {{file: secret/token}}}}}}"
    run = world.run(policy("cargo") + credentials, "cat .cargo/config.toml; cat $TMPDIR/*/*; echo ran")
    assert run.stdout.endswith("ran\n") and "made-up" not in run.stdout
