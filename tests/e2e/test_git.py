"""`git` rules, with real git and git-lfs against git's own backend."""

import base64
import gzip
import itertools

import pytest

from world.git import GitServer

REAL = "made-up-git-token-0123456789"
URL = "https://git.test/acme/app.git"
OLD, NEW, NONE = "a" * 40, "b" * 40, "0" * 40


def policy(more="push: refs/heads/agent/*"):
    credentials = "credentials: {forge: {hosts: git.test, from: {file: secret/token}}}"
    return f"{credentials}\nallow: [{{git: git.test/acme/app, {more}}}]"


@pytest.fixture
def forge(world):
    server = GitServer(world, "git.test", "acme/app", "stranger/app")
    server.authorization = "Basic " + base64.b64encode(f"x-access-token:{REAL}".encode()).decode()
    world.write("secret/token", REAL)
    server.shell("git lfs install --skip-repo")
    return server


@pytest.mark.parametrize("version, url", [(0, URL), (2, URL), (2, "https://git.test/ACME/App")])
def test_clone_and_shallow_fetch_need_no_credential_inside(world, forge, version, url):
    git = f"git -c protocol.version={version}"
    run = world.run(
        policy(""),
        f"{git} clone -q --depth 1 {url} app && cd app && {git} fetch -q --deepen 1 && git log --format=%s; env",
    )
    assert run.stdout.startswith("Second\nFirst\n") and run.refusal is None and REAL not in run.stdout, run.stderr
    assert {record["operation"] for record in run.log.crossings()} == {"git fetch"}


def test_a_large_push_from_a_shallow_clone_streams(world, forge):
    world.env["ASAN_OPTIONS"] = "quarantine_size_mb=1"
    sandbox = world.sandbox(policy())
    output = sandbox.shell(f"git clone -q --depth 1 {URL} app && cd app && head -c 50M /dev/urandom > big && echo made")
    before = sandbox.memory()
    output += sandbox.shell(
        "cd app; git -c core.compression=0 add big; git commit -qm Big; "
        "git -c pack.compression=0 push origin HEAD:agent/x"
    )
    assert "new branch" in output and sandbox.memory() - before < 16 * 1024, output
    assert forge.shell("git -C repositories/acme/app.git cat-file -s agent/x:big") == f"{50 << 20}\n"
    assert sandbox.log.crossings()[-1]["operation"] == "git push refs/heads/agent/x"


@pytest.mark.parametrize(
    "more, push, says",
    [
        (None, "origin HEAD:main", "refs/heads/main may not be pushed to"),
        (None, "origin :agent/old", "refs/heads/agent/old may not be deleted"),
        (None, "origin HEAD:agent/x HEAD:main", "refs/heads/main may not be pushed to"),
        (None, "origin HEAD:refs/tags/agent/x", "may not be pushed to"),
        (None, "https://git.test/stranger/app.git HEAD:agent/x", "no rule allows this repository"),
        (None, "-o merge origin HEAD:agent/x", "push options are not allowed"),
        ("push: '*', upload: 1MB", "origin HEAD:agent/x", "upload limit"),
        ("", "origin HEAD:agent/x", "may be fetched, but not pushed to"),
    ],
)
def test_a_refused_push_changes_nothing_and_git_says_why(world, forge, more, push, says):
    forge.shell("git -C repositories/acme/app.git config receive.advertisePushOptions true")
    before = forge.state()
    run = world.run(
        policy() if more is None else policy(more),
        f"git clone -q {URL} app; cd app; head -c 3M /dev/urandom > new; "
        f"git add new; git commit -qm New; git push {push}",
        "--quiet",
    )
    assert run.status != 0 and says in run.stderr and "up-to-date" not in run.stderr, run.stderr
    assert forge.state() == before and "stranger" not in str(forge.origin.targets)


def test_deleting_needs_its_key(world, forge):
    run = world.run(
        policy("push: refs/heads/agent/*, delete: true"), f"git clone -q {URL} app; git -C app push origin :agent/old"
    )
    assert run.status == 0 and "agent" not in forge.shell("git -C repositories/acme/app.git branch")


@pytest.mark.parametrize("elsewhere", [False, True])
def test_lfs_downloads_go_with_fetch_and_uploads_with_push(world, forge, elsewhere):
    more = "redirects_to: store.test," if elsewhere else ""
    if elsewhere:
        store, forge.storage = world.origin("store.test", handler=forge.store), "store.test/bucket"
    add = "git lfs track -q '*.bin' 2>/dev/null || git lfs track '*.bin'; "
    add += "echo $RANDOM large > a.bin; git add .; git commit -qm Large"
    pushing = policy(more + "push: refs/heads/agent/*")
    run = world.run(pushing, f"git clone -q {URL} a; cd a; {add}; git push origin HEAD:main")
    assert run.status != 0 and forge.objects == {}
    run = world.run(pushing, "cd a; git push origin HEAD:agent/x")
    assert run.status == 0 and len(forge.objects) == 1, run.stderr

    run = world.run(
        policy(more), f"git clone -q -b agent/x {URL} b; cd b; cat a.bin; {add}; git lfs push origin agent/x", "--quiet"
    )
    assert " large\n" in run.stdout and "not pushed to" in run.stderr and len(forge.objects) == 1, run.stderr
    if elsewhere:
        assert [request.method for request in store.requests] == ["PUT", "GET"] and REAL not in str(store.requests)
        assert world.sandbox(pushing).ask("store.test", store.targets[0], "PUT", body=b"x").status == 403


def lines(*texts):
    return b"".join(b"%04x%s" % (len(text) + 4, text.encode()) for text in texts) + b"0000"


@pytest.mark.parametrize(
    "body, fields, reason",
    [
        (b"0000", "", None),
        (lines(f"{OLD} {NEW} refs/heads/agent/x\0a\tpush-options=1") + lines("merge"), "", "operation_not_allowed"),
        (lines(f"{OLD} {NEW} refs/heads/agent/x\0push-options") + b"0004" + lines("a"), "", "operation_not_allowed"),
        (lines(f"{OLD} {NEW} refs/heads/agent/x\0push-options") + b"0000PACK", "", None),
        (lines(*[f"{OLD} {NEW} refs/heads/agent/x"] * 20001), "", "limit_exceeded"),
        (gzip.compress(lines(f"shallow {OLD}", f"{OLD} {NEW} refs/heads/agent/x\n")), "Content-Encoding: gzip", None),
        (gzip.compress(lines(f"{OLD} {NEW} refs/heads/main")), "Content-Encoding: gzip", "operation_not_allowed"),
        (lines(f"{OLD} {NONE} refs/heads/agent/x\0report-status"), "", "operation_not_allowed"),
        (lines(f"{OLD} {NEW} refs/heads/agent/../main"), "", "body_not_judgeable"),
        (lines(f"{OLD} {NEW} refs/heads/agent/x\n{OLD} {NEW} refs/heads/main"), "", "body_not_judgeable"),
        (lines("push-cert\0", f"{OLD} {NEW} refs/heads/main\n", "push-cert-end\n"), "", "body_not_judgeable"),
        (lines(f"{OLD} {NEW} refs/heads/agent/x")[:-4] + b"0001", "", "body_not_judgeable"),
        (lines(f"{OLD} {NEW} refs/heads/agent/x")[:-9], "", "body_not_judgeable"),
        (b"0000", "Content-Encoding: br", "encoding_not_supported"),
    ],
    ids=itertools.count(),
)
def test_every_ref_update_is_judged_before_any_leaves(world, body, fields, reason):
    origin = world.origin("git.test")
    sandbox = world.sandbox("allow: [{git: git.test/acme/*, push: refs/heads/agent/*}]")
    assert sandbox.ask("git.test", "/acme/app/git-receive-pack", "POST", fields, body).reason == reason
    assert [request.body for request in origin.requests] == ([] if reason else [body])


def test_nothing_else_on_the_host_is_open(world):
    origin = world.origin("git.test")
    sandbox = world.sandbox(None, "--allow", "git:git.test/acme/app")
    fetch = "info/refs?service=git-upload-pack"
    with sandbox.connect("git.test", 443).start_tls(sandbox.context("h2", "http/1.1"), "git.test") as wire:
        assert wire.socket.selected_alpn_protocol() == "http/1.1"
    for method, target in [
        ("GET", f"/acme/app/../../stranger/app/{fetch}"),
        ("GET", f"/acme/app%2f..%2f..%2fstranger/app/{fetch}"),
        ("GET", f"/acme/app.wiki.git/{fetch}"),
        ("GET", f"/acme/app/{fetch}&service=git-receive-pack"),
        ("GET", "/acme/app/issues/new"),
        ("GET", "/acme/app/info/refs-other/more.git/info/lfs/locks"),
        ("POST", "/acme/app/git-upload-pack?x"),
        ("POST", "/acme/app.git/info/lfs/locks"),
        ("PUT", "/acme/app.git/info/lfs/objects/" + "0" * 64),
        ("GET", f"/stranger/app.git/{fetch}"),
    ]:
        assert sandbox.ask("git.test", target, method).status == 403, target
    assert origin.connections == [] and "--allow 'git:git.test/stranger/app'" in sandbox.end().stderr
