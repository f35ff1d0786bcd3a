"""With `serve --state`, sessions outlive the daemon."""

import json
import os
import shutil
import signal
import stat
import threading
from pathlib import Path

import pytest

from world.daemon import Daemon
from world.run import AuditLog, eventually

KEYED = "credentials: {api: {hosts: api.test, env: KEY}}\nallow: [api.test]"
SECRET = "made-up-secret-that-stays-in-its-worker"


class Lineage:
    """One daemon after another, on one state folder and one log."""

    def __init__(self, world, *flags):
        self.world, self.state, self.log = world, world.root / "state", AuditLog(world.logs / "shared.jsonl")
        self.flags = ["--state", self.state, "--audit", self.log.path, *flags]
        self.daemon = Daemon(world, *self.flags)

    def start(self):
        self.daemon = Daemon(self.world, *self.flags)
        return self.daemon

    def restart(self, number=signal.SIGKILL):
        assert self.daemon.stop(number) == (0 if number == signal.SIGUSR2 else -number)
        return self.start()

    def events(self, name):
        return [one for one in self.log.records if one["session"] == name and "event" in one]


@pytest.fixture
def line(world):
    return Lineage(world)


def has_exited(pid):
    return not Path(f"/proc/{pid}/exe").exists()


def test_twenty_restarts_under_load_break_nothing(world):
    line = Lineage(world, "--ca-cert", world.authority.certificate, "--ca-key", world.authority.key_file)
    streams = []
    api = world.origin("api.test", handler=lambda one: streams.append(one) if one.target == "/stream" else one.reply())
    sandboxes = [line.daemon.sandbox(name, KEYED, audit=None, secrets={"api": SECRET}) for name in "ab"]
    spent = line.daemon.sandbox("spent", "allow: [api.test]\nlimits: {upload: 2 KiB}", audit=None)
    held = line.daemon.sandbox("held", "allow: [api.test]", audit=None)
    assert spent.ask("api.test", "/spent", "POST", body=bytes(1500)).status == 200
    line.daemon.must("POST", "held/suspend")
    stream = sandboxes[0].tls("api.test")
    stream.send("GET /stream HTTP/1.1\r\nHost: api.test\r\n\r\n")
    eventually(lambda: streams)[0].wire.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
    parts = stream.body_parts(stream.read_head())

    stop, replies = threading.Event(), {}

    def ask_on(wire, name):
        for number in range(50_000):
            replies[f"/{name}/{number}"] = "cut off"
            replies[f"/{name}/{number}"] = wire.ask("api.test", f"/{name}/{number}").reason
            if stop.is_set():
                break

    clients = [threading.Thread(target=ask_on, args=[one.tls("api.test"), n]) for n, one in enumerate(sandboxes * 2)]
    world.at_end(stop.set)
    for client in clients:
        client.start()
    for turn in range(20):
        before = len(api.requests)
        eventually(lambda: len(api.requests) > before + 8)
        line.restart(signal.SIGUSR2 if turn % 5 == 4 else signal.SIGKILL)
        streams[0].wire.send_chunk(b"%d" % turn)
        assert next(parts) == b"%d" % turn
    stop.set()
    for client in clients:
        client.join(60)

    assert sandboxes[1].ask("api.test", fields=f"X-Api-Key: {sandboxes[1].env['KEY']}").status == 200
    assert api.requests[-1].header("X-Api-Key") == SECRET
    assert spent.ask("api.test", "/again", "POST", body=bytes(1500)).reason == "limit_exceeded"
    assert line.daemon.must("GET", "held")["state"] == "suspended" and held.lookup("api.test").addresses == []
    streams[0].wire.send_chunk(b"")
    assert list(parts) == [] and line.daemon.stop() == 0
    assert set(replies.values()) == {None}
    paths = [one["path"] for one in line.log.records if one.get("path") in replies]
    assert sorted(paths) == sorted(replies)
    assert set(replies) <= set(api.targets)
    assert "intact and closed" in world.outgate("audit", "verify", line.log.path).stdout
    assert list(line.state.iterdir()) == []


def test_while_no_daemon_runs_sessions_go_on_and_are_recorded(world, line):
    api = world.origin("api.test", "other.test")
    sandbox = line.daemon.sandbox("job", "allow: [GET api.test]", audit=None)
    line.daemon.stop(signal.SIGKILL)
    assert sandbox.ask("api.test", "/away").status == 200
    assert sandbox.ask("api.test", "/no", "PUT").reason == "request_not_allowed" and api.targets == ["/away"]
    assert [one["path"] for one in line.log.crossings()] == ["/away", "/no"]
    assert line.start().must("GET", "job")["counters"]["denied"] == 1


def test_the_next_daemon_follows_a_rotated_log(world, line):
    world.origin("api.test")
    sandbox = line.daemon.sandbox("job", "allow: [api.test]", audit=None)
    old = line.log.path.rename(world.logs / "old.jsonl")
    line.restart(signal.SIGUSR2)
    eventually(lambda: sandbox.ask("api.test", "/new").status == 200 and "/new" in line.log.path.read_text())
    line.daemon.must("DELETE", "job")
    assert world.outgate("audit", "verify", old, line.log.path).status == 0


def test_sessions_end_when_they_have_neither_a_daemon_nor_a_folder(world, line):
    api = world.origin("api.test")
    sandbox = line.daemon.sandbox("job", "allow: [api.test]", audit=None)
    left = [line.daemon.worker("job"), *line.daemon.processes("outgate-logs")]
    line.daemon.stop(signal.SIGKILL)
    shutil.rmtree(line.state)
    eventually(lambda: all(map(has_exited, left)))
    assert line.events("job")[-1]["event"] == "end"
    assert sandbox.shell("curl -sk -m 5 https://api.test/ || echo cut") == "cut\n" and api.connections == []


def test_without_a_daemon_or_a_writer_nothing_new_leaves_and_its_records_follow(world, line):
    api = world.origin("api.test")
    sandbox = line.daemon.sandbox("job", "allow: [api.test]", audit=None)
    with sandbox.tls("api.test") as wire:
        (writer,) = line.daemon.processes("outgate-logs")
        line.daemon.stop(signal.SIGKILL)
        os.kill(writer, signal.SIGKILL)
        eventually(lambda: has_exited(writer))
        assert wire.ask("api.test", "/away").reason == "audit_unavailable" and api.connections == []
    line.start()
    assert eventually(lambda: sandbox.ask("api.test", "/back").status == 200) and api.targets == ["/back"]
    away = next(one for one in line.log.records if one.get("path") == "/away")
    assert [one["reason"] for one in line.log.records if (one["type"], one.get("id")) == ("outcome", away["id"])] == [
        "audit_unavailable"
    ]


def test_what_ended_meanwhile_is_recorded_once_and_cleared_away(world, line):
    daemon, socket = line.daemon, world.root / "proxy.sock"
    left = daemon.sandbox("left", "", audit=None)
    daemon.create("died", "", audit=None, listen=str(socket), labels={"a": "b"})
    policy = daemon.must("PUT", "died/policy", "allow: [api.test]")["policy_sha256"]
    workers = {name: daemon.worker(name) for name in ("left", "died")}
    workers["timed"] = daemon.create("timed", "", audit=None, ttl=1)["pid"]
    daemon.stop(signal.SIGKILL)
    left.end()
    os.kill(workers["died"], signal.SIGKILL)
    eventually(lambda: has_exited(workers["died"]))
    daemon = line.start()
    eventually(lambda: daemon.must("GET") == {"sessions": []} and all(map(has_exited, workers.values())))
    # A session leaves the list when its process exits, and the folder once its log has been closed.
    eventually(lambda: [path.name for path in line.state.iterdir()] == ["_logs.door"])
    ends = {name: [one.get("cause") for one in line.events(name) if one["event"] == "end"] for name in workers}
    assert ends == {"left": [None], "died": ["its process died"], "timed": [None]}
    assert (line.events("died")[-1]["policy_sha256"], line.events("died")[-1]["labels"]) == (policy, {"a": "b"})
    assert not socket.exists()
    assert daemon.stop() == 0 and list(line.state.iterdir()) == []


@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda text: text[:40], "it is damaged"),
        (lambda text: json.dumps({**json.loads(text), "log": None}), "it is damaged"),
        (lambda text: json.dumps({**json.loads(text), "format": 2}), "it is from a newer version"),
    ],
)
def test_a_bad_file_is_named_and_the_other_sessions_are_taken_up(world, line, spoil, cause):
    for name in ("bad", "good"):
        line.daemon.create(name, "", audit=None)
    line.daemon.stop(signal.SIGUSR2)
    file = line.state / "bad.json"
    text = file.read_text()
    file.write_text(spoil(text))
    daemon = line.start()
    assert f"{file} cannot be taken up: {cause}" in daemon.stderr.read_text()
    assert [one["name"] for one in daemon.must("GET")["sessions"]] == ["good"]
    assert daemon.call("POST", "", {"name": "bad", "policy": ""}).status == 409
    file.write_text(text)
    assert [one["name"] for one in line.restart().must("GET")["sessions"]] == ["bad", "good"]


def test_the_folder_holds_no_secret_and_is_one_daemons(world, line):
    sandbox = line.daemon.sandbox("job", KEYED, audit=None, secrets={"api": SECRET}, listen="127.0.0.1:0")
    proxy = line.daemon.must("GET", "job")["proxy"]
    saved = (line.state / "job.json").read_text()
    assert not any(text in saved for text in (SECRET, sandbox.env["KEY"], proxy.split(":")[2].split("@")[0]))
    assert stat.S_IMODE(line.state.stat().st_mode) == 0o700
    run = world.outgate("serve", "--control", world.root / "other.sock", "--state", line.state)
    assert run.status == 2 and "in use by another daemon" in run.stderr
    ca = {"cert": Path(world.authority.certificate).read_text(), "key": Path(world.authority.key_file).read_text()}
    assert b"would not outlive" in line.daemon.call("POST", "", {"policy": "", "ca": ca}).body


def test_a_sandbox_can_pose_neither_as_the_next_daemon_nor_as_its_controller(world, line):
    sandbox = line.daemon.sandbox("job", "", audit=None)
    script = f"""
import socket
door = socket.socket(socket.AF_UNIX)
door.connect('{line.state}/job.door')
pairs = [socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(2)]
try:
    socket.send_fds(door, [b'0 resume '], [theirs.fileno() for _, theirs in pairs])
except BrokenPipeError:
    pass
pairs[0][1].close()
print('heard', pairs[0][0].recv(100))
"""
    assert sandbox.shell(f"python3 {world.write('pose.py', script)}").strip() == "heard b''"
    line.flags.append("--trust-other-namespaces")
    daemon = line.restart()
    assert "a sandbox may not" in sandbox.shell(f"curl -s --unix-socket {daemon.path} http://outgate/v1/sessions")


def test_a_session_is_not_taken_up_without_its_ca(world):
    line = Lineage(world, "--ca-cert", world.authority.certificate, "--ca-key", world.authority.key_file)
    line.daemon.create("job", "", audit=None)
    line.daemon.stop(signal.SIGUSR2)
    other = Daemon(world, "--state", line.state)
    assert "`job` cannot be taken up: it needs the --ca-cert" in other.stderr.read_text()
    assert other.stop() == 0 and line.start().must("GET", "job")["state"] == "active"


def test_a_session_with_no_daemon_ends_when_its_files_are_removed(world, line):
    line.daemon.create("job", "", audit=str(world.logs / "job.jsonl"))
    line.daemon.stop(signal.SIGUSR2)
    for file in line.state.glob("job.*"):
        file.unlink()
    eventually(lambda: line.daemon.log("job").select(event="end"))
