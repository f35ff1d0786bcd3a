"""The paths that real registries have and real clients ask for, and their neighbours that stay refused."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from world.registries import LONG_AGO, Mirror, hours_ago
from world.run import eventually

HOST = "mirror.test"


def policy(kind, more="", key="registry", path="/repo/"):
    return f"allow: [{{packages: {kind}, {key}: 'https://{HOST}{path}', {more}}}]"


@pytest.fixture
def mirror(world):
    return Mirror(world)


@pytest.mark.parametrize(
    "kind, good, bad",
    [
        ("pypi", "pypi/left/1.0/json", "pypi/left/1.0.MARKER/json"),
        ("pypi", "pypi/left/json", "pypi/left/json/MARKER"),
        ("npm", "left/latest", "left/MARKER"),
        ("npm", "it's(old)!", "left%20MARKER"),
        ("apt", "pool/main/l/logtool/logtool-8.1.0-amd64.deb", "pool/main/l/logtool/MARKER-8.1.0.txt"),
        ("maven", "org/example/sbt-tiny_2.12_1.0/1.0.0/sbt-tiny-1.0.0.pom", "org/example/a_2.12/1.0/MARKER-1.0.pom"),
    ],
)
def test_a_real_path_passes_and_its_neighbour_does_not(world, mirror, kind, good, bad):
    mirror.pypi("left", "1.0")
    mirror.npm("left", "1.0.0")
    mirror.npm("it's(old)!", "1.0.0")
    mirror.files.setdefault(f"/repo/{good}", (b"{}", "application/json"))
    sandbox = world.sandbox(policy(kind))
    assert sandbox.ask(HOST, f"/repo/{good}").status == 200
    assert sandbox.ask(HOST, f"/repo/{bad}").reason and "marker" not in mirror.seen.lower()


def test_a_tag_is_subject_to_age_and_lockfile(world, mirror):
    mirror.npm("pnpm", "1.0.0")
    mirror.npm("pnpm", "2.0.0", time=hours_ago(1))
    for version in ("1.0.0", "2.0.0", "latest"):
        mirror.put(f"pnpm/{version}", version.encode())
    assert world.sandbox(policy("npm", "min_age: 7d")).ask(HOST, "/repo/pnpm/latest").body == b"1.0.0"
    world.write("lock", json.dumps({"lockfileVersion": 3, "packages": {"node_modules/pnpm": {"version": "1.0.0"}}}))
    assert world.sandbox(policy("npm", "lockfile: lock")).ask(HOST, "/repo/pnpm/latest").reason == "package_not_allowed"


def test_an_index_is_taken_as_written(world, mirror):
    link = b'<a href="/whl/cpu/torch-2.0%2Bcpu-py3-none-any.whl">torch</a>'
    mirror.put("/whl/cpu/torch/", link, "text/html")
    mirror.put("/whl/cpu/torch-2.0+cpu-py3-none-any.whl", b"wheel")
    sandbox = world.sandbox(policy("pypi", key="index", path="/whl/cpu"))
    assert sandbox.env["PIP_INDEX_URL"] == sandbox.env["UV_DEFAULT_INDEX"] == f"https://{HOST}/whl/cpu"
    assert sandbox.ask(HOST, "/whl/cpu/torch/").body == link
    assert sandbox.ask(HOST, "/whl/cpu/torch-2.0%2Bcpu-py3-none-any.whl").body == b"wheel"
    assert world.sandbox(policy("pypi", path="/whl/cpu")).ask(HOST, "/whl/cpu/torch/").reason


def test_a_registry_whose_path_has_a_space(world):
    mirror = Mirror(world, prefix="/My Project/")
    mirror.put("org/a/b/1/b-1.jar", b"jar")
    sandbox = world.sandbox(policy("maven", path="/My%20Project/"))
    assert sandbox.ask(HOST, "/My%20Project/org/a/b/1/b-1.jar").body == b"jar"
    assert sandbox.ask(HOST, "/MyProject/org/a/b/1/b-1.jar").reason


@pytest.mark.parametrize(
    "target, has_credential",
    [
        ("/repo/download/left/1.0.0/0123abcd.tgz", True),
        ("/repo/files/left.tgz?version=1", False),
        ("/repo/api/security/token.tgz", False),
        ("/elsewhere/0123abcd.tgz", False),
    ],
)
def test_a_listed_url_passes_where_no_grammar_fits(world, mirror, target, has_credential):
    versions = {"1.0.0": {"dist": {"tarball": f"https://{HOST}{target}"}}}
    listing = {"name": "left", "versions": versions, "time": {"1.0.0": LONG_AGO}}
    mirror.put("left", json.dumps(listing).encode(), "application/json")
    mirror.put(target.partition("?")[0], b"archive")
    world.env["KEY"] = "made-up-secret"
    sandbox = world.sandbox(f"credentials: {{own: {{hosts: {HOST}, env: KEY}}}}\n" + policy("npm"))
    assert sandbox.ask(HOST, target).reason and mirror.origin.requests == []
    sandbox.ask(HOST, "/repo/left")
    assert sandbox.ask(HOST, target).body == b"archive"
    assert bool(mirror.origin.requests[-1].header("Authorization")) == has_credential
    assert sandbox.ask(HOST, target + "x").reason


def test_docker_hubs_other_name(world):
    hub = Mirror(world, "index.docker.io", "/v2/")
    hub.put("library/base/manifests/1", b'{"layers": []}')
    assert world.sandbox("allow: ['packages:oci']").ask("index.docker.io", "/v2/library/base/manifests/1").status == 200
    # A policy that had its own rule for that host still loads.
    assert world.outgate("check", "--allow", "packages:oci", "--allow", "index.docker.io").status == 0


def test_apts_list_of_mirrors_is_followed(world):
    mirrors = world.write("mirrors.txt", "http://one.test/ubuntu/\tpriority:1\n# no\nhttp://two.test/ubuntu/\n")
    sources = world.write("sources.list", f"deb mirror+file:{mirrors} stable main")
    world.env["APT_CONFIG"] = str(
        world.write("apt.conf", f'Dir::Etc {{SourceList "{sources}"; SourceParts "/none";}};')
    )
    notes = world.outgate("check", "--allow", "packages:apt").stderr
    assert "http://one.test/ubuntu/" in notes and "http://two.test/ubuntu/" in notes


def test_many_files_of_one_package_share_one_fetch_of_its_metadata(world, mirror):
    for minor in range(12):
        mirror.npm("left", f"1.{minor}.0")
    go = threading.Event()
    mirror.origin.handler = lambda request: go.wait(30) and mirror.handle(request)
    sandbox = world.sandbox(policy("npm"))
    wires = [sandbox.tls(HOST) for _ in range(12)]
    for minor, wire in enumerate(wires):
        wire.send(f"GET /repo/left/-/left-1.{minor}.0.tgz HTTP/1.1\r\nHost: {HOST}\r\n\r\n")
    eventually(lambda: mirror.origin.requests)
    go.set()
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(lambda wire: wire.read_reply().status, wires)) == [200] * 12
    assert mirror.origin.targets.count("/repo/left") == 1


@pytest.mark.parametrize(
    "asked, allowed",
    [("/org/My%20Project/_git/caf%C3%A9", True), ("/org/My%20Project%20/_git/caf%C3%A9", False), ("/org/My", False)],
)
def test_a_repository_may_have_spaces_and_accents(world, asked, allowed):
    forge = world.origin("git.test")
    sandbox = world.sandbox("allow: [{git: 'git.test/org/My%20Project/_git/café'}]")
    assert (sandbox.ask("git.test", asked + "/info/refs?service=git-upload-pack").status == 200) == allowed
    assert len(forge.requests) == allowed


@pytest.mark.parametrize(
    "target", ["/repo/other", "/repo/other.zip", "/repo/other/-/other-1.0.0.tgz", "/repo/d/o/1.tgz"]
)
def test_a_listing_cannot_open_another_package(world, mirror, target):
    versions = {"1.0.0": {"dist": {"tarball": f"https://{HOST}{target}"}}}
    mirror.put("left", json.dumps({"name": "left", "versions": versions}).encode(), "application/json")
    sandbox = world.sandbox(policy("npm", "only: left"))
    assert sandbox.ask(HOST, "/repo/left").status == 200 and sandbox.ask(HOST, target).reason
    assert mirror.origin.targets == ["/repo/left"]
