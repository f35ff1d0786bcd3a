"""A daemon says when it is ill, mends what it can, and stays in control."""

import contextlib
import json
import os
import signal
from pathlib import Path

import pytest

from world import isolation
from world.daemon import Daemon
from world.run import AuditLog, eventually

KEYED = "credentials: {api: {hosts: api.test, env: KEY}}\nallow: [GET api.test]"


@pytest.fixture
def daemon(world):
    return Daemon(world, "--metrics", "127.0.0.1:9464")


def health(world):
    said = world.execute(["curl", "-s", "-w", "%{http_code}\n", "127.0.0.1:9464/healthz", "127.0.0.1:9464/metrics"])
    lines = said.stdout.splitlines()
    return int(lines[1]), lines[0], next(line for line in lines if line.startswith("outgate_faults "))


HELPERS = {"outgate-fencer": "no sandbox can be attached", "outgate-spawner": "no session can be created"}


def twins(daemon, name):
    """What one has just forked has its name too, for a moment."""
    return eventually(lambda: len(found := daemon.processes(name)) == 2 and found)


@pytest.mark.parametrize("name", HELPERS)
def test_a_helper_that_dies_is_replaced(world, daemon, name):
    api = world.origin("api.test")
    for turn, choose in enumerate([min, max, min], 1):
        os.kill(choose(twins(daemon, name)), signal.SIGKILL)
        eventually(lambda: daemon.stderr.read_text().count("has been replaced") == turn)
        assert daemon.sandbox(f"job-{turn}", "allow: [api.test]").ask("api.test").status == 200
    assert health(world) == (200, "ok", "outgate_faults 0") and len(api.requests) == 3
    left = daemon.processes()
    assert daemon.stop() == 0
    eventually(lambda: not any(Path(f"/proc/{pid}/exe").exists() for pid in left))


@pytest.mark.parametrize("name", HELPERS)
def test_without_a_helper_it_says_so_and_sessions_go_on(world, daemon, name):
    world.origin("api.test")
    sandbox = daemon.sandbox("job", "allow: [api.test]")
    both = twins(daemon, name)
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in both:
            os.kill(pid, number)
    eventually(lambda: HELPERS[name] in daemon.stderr.read_text())
    status, why, metric = health(world)
    assert (status, metric) == (503, "outgate_faults 1") and "restart the daemon" in why
    assert sandbox.ask("api.test").status == 200


def test_on_a_full_disk_it_says_so_and_only_takes_access_away(world, daemon):
    world.origin("api.test")
    disk = Path("/run/small")
    disk.mkdir()
    isolation.system("mount", "-n", "-t", "tmpfs", "-o", "size=1m", "disk", str(disk))
    sandbox = daemon.sandbox("job", KEYED, audit=str(disk / "log"), secrets={"api": "made-up-1"})
    before = daemon.must("GET", "job")["policy_sha256"]
    with pytest.raises(OSError, match="No space left"):
        (disk / "ballast").write_bytes(bytes(2 << 20))
    # What is left of the log's last page is spent first.
    eventually(lambda: daemon.must("POST", "job/suspend") and daemon.call("POST", "job/resume").status == 503)

    status, why, metric = health(world)
    assert (status, metric) == (503, "outgate_faults 1") and "cannot be written: No space left" in why
    assert daemon.stderr.read_text().count("cannot be written") == 1
    for route, body in [("policy", KEYED.replace("GET ", "")), ("secrets/api", "made-up-2")]:
        reply = daemon.call("PUT", f"job/{route}", body)
        assert (reply.status, json.loads(reply.body)["reason"]) == (503, "audit_unavailable")
    state = daemon.must("DELETE", "job/secrets/api")
    assert (state["state"], state["policy_sha256"]) == ("suspended", before)
    assert daemon.must("PUT", "job/policy", KEYED + "\ndeny: [api.test/private]")["policy_sha256"] != before
    assert daemon.call("PUT", "job/policy", KEYED).status == 503

    (disk / "ballast").unlink()
    daemon.must("POST", "job/resume")
    assert health(world) == (200, "ok", "outgate_faults 0") and "works again" in daemon.stderr.read_text()
    assert sandbox.ask("api.test", method="PUT").reason == "request_not_allowed"
    assert not {"policy", "rotate"} & {record.get("event") for record in AuditLog(disk / "log").records}


def test_one_session_cannot_take_the_descriptors_of_all(world):
    world.origin("api.test")
    world.launcher = ["prlimit", "--nofile=512:512", *world.launcher]
    daemon = Daemon(world)
    greedy, other = (daemon.sandbox(name, "allow: [api.test]") for name in ("greedy", "other"))
    address = greedy.lookup("api.test").addresses[0]
    with contextlib.ExitStack() as held:
        for _ in range(600):
            held.enter_context(greedy.dial(address, 443))
        eventually(lambda: daemon.usage("greedy") == 512)
        assert other.ask("api.test").status == 200
        assert daemon.must("DELETE", "greedy")["state"] == "ended"


def test_a_log_that_cannot_be_opened_again_is_a_fault_and_no_change_passes(world, daemon):
    (folder := world.root / "moving").mkdir()
    daemon.create("job", "allow: [api.test]", audit=str(folder / "log"))
    folder.rename(world.root / "moved")
    (writer,) = daemon.processes("outgate-logs")
    os.kill(writer, signal.SIGKILL)
    eventually(lambda: "is being replaced" in daemon.stderr.read_text())
    assert daemon.call("PUT", "job/policy", "allow: [api.test, other.test]").status == 503
    assert "out of reach" in health(world)[1]
    (world.root / "moved").rename(folder)
    daemon.must("PUT", "job/policy", "allow: [api.test, other.test]")
    assert health(world)[0] == 200


def test_a_session_with_no_daemon_reports_a_full_disk_too(world):
    (disk := Path("/run/small")).mkdir()
    isolation.system("mount", "-n", "-t", "tmpfs", "-o", "size=1m", "disk", str(disk))
    sandbox = world.sandbox("allow: [api.test]", "--metrics", "127.0.0.1:9464", "--audit", disk / "log")
    with pytest.raises(OSError, match="No space left"):
        (disk / "ballast").write_bytes(bytes(2 << 20))
    eventually(lambda: sandbox.lookup("api.test") and health(world)[0] == 503)
