"""A login's tokens stay outside, and the sandbox's client still renews it."""

import base64
import fcntl
import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from world.daemon import Daemon
from world.run import eventually
from world.tokens import TokenServer

LOGIN = "file: ~/.tools/auth.json, access: /access_token, refresh: /refresh_token, token_url: 'https://id.test/token'"
FORM = "Content-Type: application/x-www-form-urlencoded"


def policy(more="", rules=""):
    return (
        f"credentials: {{tools: {{hosts: api.test, from: {{login: {{{LOGIN}, {more}}}}}}}}}\nallow: [api.test, {rules}]"
    )


def save(world, server, **more):
    """As clients do: by renaming a new file over the old."""
    tokens = {"access_token": server.access[-1], "refresh_token": server.refresh[-1], "user": "tester", **more}
    return world.write(".tools/new", json.dumps(tokens)).rename(world.home / ".tools/auth.json")


def copy_in(sandbox, path="~/.tools/auth.json"):
    return json.loads(sandbox.shell(f"cat {path}"))


def renew(sandbox, more=""):
    body = f"grant_type=refresh_token&refresh_token={copy_in(sandbox)['refresh_token']}{more}"
    return sandbox.ask("id.test", "/token", "POST", FORM, body.encode())


def use(sandbox, target="/"):
    return sandbox.ask("api.test", target, fields=f"Authorization: Bearer {copy_in(sandbox)['access_token']}")


@pytest.fixture
def server(world):
    made = TokenServer(world)
    save(world, made)
    return made


def test_the_client_renews_with_placeholders_and_the_hosts_file_gets_the_tokens(world, server, either_user):
    sandbox = world.sandbox(policy("client_id: tools"))
    before = copy_in(sandbox)
    assert before["user"] == "tester" and use(sandbox).status == 200
    for count in (1, 2):
        answer = json.loads(renew(sandbox, "&scope=the-sandboxs-text&client_id=too").body)
        assert [answer[key] for key in ("access_token", "refresh_token")] == list(before.values())[:2]
        assert 3500 < answer["expires_in"] <= 3600 and use(sandbox).status == 200
        saved = json.loads((world.home / ".tools/auth.json").read_text())
        assert list(saved.values()) == [server.access[count], server.refresh[count], "tester"]
    assert server.asked == [
        {"grant_type": "refresh_token", "refresh_token": token, "client_id": "tools"} for token in server.refresh[:2]
    ]
    seen = (
        sandbox.shell("env; grep -rs '' ~ /proc/*/environ /proc/*/root/$HOME/.tools")
        + use(sandbox, "/echo").body.decode()
    )
    run = sandbox.end()
    assert server.leaks_in(seen + run.stderr + run.log.path.read_text()) == []
    assert [(one["host"], one["operation"]) for one in run.log.crossings("lookup")] == [("id.test", "get a token")] * 2
    assert run.log.reasons == [] and os.listdir(world.home / ".tools") == ["auth.json"]
    assert (world.home / ".tools/auth.json").stat().st_mode & 0o77 == 0


@pytest.mark.release_only  # LeakSanitizer cannot run under strace.
def test_no_process_crashes_when_the_session_ends(world, server):
    world.launcher = ["strace", "-f", "-o", "ends", "-e", "trace=none"]
    assert world.run(policy(), "true").status == 0
    ends = (world.home / "ends").read_text()
    assert "exited with 0" in ends and "SIGSEGV" not in ends and "SIGABRT" not in ends


def test_a_login_that_the_host_replaces_stays_hidden_and_is_followed(world, server):
    sandbox = world.sandbox(policy())
    server.issue()
    save(world, server)
    assert server.leaks_in(sandbox.shell("grep -rs '' ~/.tools")) == []
    eventually(lambda: use(sandbox).status == 200)
    assert server.asked == []


def test_sessions_share_a_login_without_spending_a_token_twice(world, server):
    save(world, server, until=1)
    sandboxes = [world.sandbox(policy("expires: /until")) for _ in range(3)]
    server.may_answer.clear()
    with ThreadPoolExecutor() as pool:
        replies = pool.map(use, sandboxes)
        eventually(lambda: server.asked)
        assert server.api.requests == []
        server.may_answer.set()
        assert [reply.status for reply in replies] == [200] * 3
    assert len(server.asked) == 1 and not server.was_reused
    assert json.loads((world.home / ".tools/auth.json").read_text())["until"] > time.time()


@pytest.mark.parametrize("kind", ["lock_file", "lock_folder"])
def test_it_waits_for_the_users_own_client(world, server, kind):
    save(world, server, until=1)
    sandbox, lock = world.sandbox(policy(f"expires: /until, {kind}: busy")), world.home / ".tools/busy"
    lock.mkdir() if kind == "lock_folder" else fcntl.flock(held := lock.open("w"), fcntl.LOCK_EX)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(use, sandbox)
        time.sleep(0.5)
        server.issue()
        save(world, server, until=time.time() + 3600)
        lock.rmdir() if kind == "lock_folder" else held.close()
        assert reply.result().status == 200
    assert server.asked == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_renewal_is_saved_even_if_the_session_ends_meanwhile(world, server, number):
    sandbox = world.sandbox(policy())
    server.may_answer.clear()
    body = f"refresh_token={copy_in(sandbox)['refresh_token']}"
    wire = sandbox.tls("id.test")
    wire.send(f"POST /token HTTP/1.1\r\nHost: id.test\r\nContent-Length: {len(body)}\r\n\r\n{body}")
    eventually(lambda: server.asked)
    sandbox.process.send_signal(number)
    sandbox.process.wait(30)
    server.may_answer.set()
    eventually(lambda: server.refresh[1] in (world.home / ".tools/auth.json").read_text())


def test_new_tokens_are_saved_even_if_the_file_is_torn_meanwhile(world, server):
    sandbox = world.sandbox(policy())
    server.may_answer.clear()
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(renew, sandbox)
        eventually(lambda: server.asked)
        path = world.write(".tools/auth.json", '{"access_to')
        server.may_answer.set()
        assert reply.result().status == 200
    assert json.loads(path.read_text())["refresh_token"] == server.refresh[1]


def test_a_sandbox_cannot_have_it_renewed_at_will(world, server):
    sandbox = world.sandbox(policy())
    assert {renew(sandbox).status for _ in range(12)} == {200}
    assert len(server.asked) == 5 and use(sandbox).status == 200
    assert server.leaks_in(use(sandbox, "/echo").body.decode()) == []


def test_any_other_request_to_the_token_endpoint_is_refused(world, server):
    sandbox = world.sandbox(policy())
    assert sandbox.ask("id.test", "/token", "POST", FORM, b"refresh_token=a-strangers").reason == "host_not_allowed"
    assert sandbox.ask("id.test", "/other").reason == "host_not_allowed"
    assert server.origin.connections == [] and world.resolver.questions == []


def test_the_sandboxs_copy_is_its_own_and_the_rest_of_the_folder_lasts(world, server, either_user):
    save(world, server, id_token="made-up-id-token", other={"api_key": "made-up-key"}, token_type="Bearer")
    real = (world.home / ".tools/auth.json").read_text()
    for name in ("history.jsonl", "settings", "chats/old", "gone"):
        world.write(f".tools/{name}", "old\n")
    world.write(".tools/backup", real)
    world.write(".tools/chats/auth.json.1", real)
    script = """cd ~/.tools; cat auth.json; ls; echo new >> history.jsonl; echo new > next; mv next settings
        echo new > chats/new; mkdir made; echo new > made/file; mv gone yarn.lock; cat chats/*
        echo spoilt > auth.json; rm auth.json"""
    run = world.run(policy(), script)
    assert run.status == 0 and "made-up" not in run.stdout and "backup" not in run.stdout and "Bearer" in run.stdout
    folder = world.home / ".tools"
    assert {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()} == {
        "auth.json": real,
        "backup": real,
        "history.jsonl": "old\nnew\n",
        "settings": "new\n",
        "chats/old": "old\n",
        "chats/auth.json.1": real,
        "yarn.lock": "old\n",
        "chats/new": "new\n",
        "made/file": "new\n",
    }


def test_a_file_that_both_sides_changed_is_kept_twice(world, server):
    settings = world.write(".tools/settings", "old")
    sandbox = world.sandbox(policy())
    sandbox.shell("printf inside > ~/.tools/settings")
    settings.write_text("outside")
    assert "settings was also changed outside" in sandbox.end().stderr
    assert (settings.read_text(), settings.with_suffix(".from-sandbox").read_text()) == ("outside", "inside")


def test_a_login_behind_a_link_is_hidden_and_renewed_where_it_is(world, server):
    link, real = world.home / ".tools/auth.json", world.write("dotfiles/tools.json", "")
    link.rename(real)
    link.symlink_to(real)
    sandbox = world.sandbox(policy())
    assert renew(sandbox).status == 200 and server.leaks_in(sandbox.shell("grep -Rs '' ~")) == []
    assert link.is_symlink() and server.refresh[1] in real.read_text()


@pytest.mark.parametrize(
    "text, cause",
    [
        (None, "there is no login at"),
        ('{"claudeAiOauth": {"accessTo', "is damaged: it is not a JSON object"),
        ('{"claudeAiOauth": {"refreshToken": "made-up"}}', "it has no token at /claudeAiOauth/accessToken"),
        ("{}", "damaged or logged out"),
    ],
)
def test_a_login_that_is_absent_or_damaged_is_named_before_the_start(world, text, cause):
    if text is not None:
        world.write(".claude/.credentials.json", text)
    run = world.run(None, "echo started", "--profile", "claude")
    assert (run.status, run.stdout) == (125, "")
    assert cause in run.stderr and "run `claude` outside Outgate, and log in. Or set ANTHROPIC_API_KEY" in run.stderr


def test_a_revoked_login_is_named_and_a_new_one_is_taken_up(world, server):
    sandbox = world.sandbox(policy())
    server.issue()
    real = (world.home / ".tools/auth.json").read_text()
    assert renew(sandbox).reason == "credential_revoked"
    eventually(lambda: "invalid_grant; log in with its client" in sandbox.stderr)
    assert (world.home / ".tools/auth.json").read_text() == real
    save(world, server)
    assert renew(sandbox).status == 200 and use(sandbox).status == 200


def test_a_token_is_not_spent_if_its_successor_cannot_be_saved(world, server):
    world.launcher = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
    sandbox = world.sandbox(policy())
    (world.home / ".tools").chmod(0o500)
    assert renew(sandbox).reason == "credential_unavailable" and server.asked == []
    eventually(lambda: "new tokens could not be saved" in sandbox.stderr)


def test_codex_gets_the_claims_of_its_tokens_and_no_signature(world):
    claims = {"email": "tester@example.test", "exp": 1}
    token = "e30." + base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=") + ".made-up-signature"
    tokens = {"id_token": token + "1", "access_token": token + "2", "refresh_token": "made-up-0123", "account_id": "a"}
    world.write(".codex/auth.json", json.dumps({"OPENAI_API_KEY": "made-up-key", "tokens": tokens}))
    sandbox = world.sandbox(None, "--profile", "codex")
    copy = copy_in(sandbox, "~/.codex/auth.json")
    assert "made-up" not in json.dumps([copy, sandbox.env]) and copy["tokens"]["account_id"] == "a"
    for key in ("id_token", "access_token"):
        assert (
            json.loads(base64.urlsafe_b64decode(copy["tokens"][key].split(".")[1] + "=="))["email"] == claims["email"]
        )


def test_a_key_in_a_variable_comes_before_the_login_which_is_then_hidden(world):
    world.write(".claude/.credentials.json", '{"claudeAiOauth": {"accessToken": "made-up", "refreshToken": "made-up"}}')
    world.env["ANTHROPIC_API_KEY"] = "sk-ant-api03-made-up"
    run = world.run(None, "cat ~/.claude/.credentials.json; echo $ANTHROPIC_API_KEY", "--profile", "claude")
    assert run.stdout.startswith("sk-ant-api03-") and "made-up" not in run.stdout


@pytest.mark.release_only
def test_the_worker_never_holds_a_refresh_token(world, server):
    sandbox = world.sandbox(policy())
    assert renew(sandbox).status == 200
    memory = b""
    with open(f"/proc/{sandbox.worker}/mem", "rb", 0) as file:
        for line in Path(f"/proc/{sandbox.worker}/maps").read_text().splitlines():
            start, end = (int(number, 16) for number in line.split()[0].split("-"))
            memory += os.pread(file.fileno(), end - start, start) if line.split()[1].startswith("rw") else b""
    assert server.leaks_in(memory.decode("latin-1")) == server.access


def test_a_daemons_session_renews_a_login_too(world, server):
    daemon = Daemon(world)
    world.reach = []
    sandbox = world.sandbox(policy(), "--control", daemon.path)
    assert renew(sandbox).status == 200 and use(sandbox).status == 200
    assert server.refresh[1] in (world.home / ".tools/auth.json").read_text()
