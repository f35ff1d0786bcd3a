"""Each session of a daemon is a process, and what befalls one disturbs no other."""

import json
import os
import signal
from pathlib import Path

import pytest

from world import isolation
from world.daemon import Daemon
from world.run import AuditLog, eventually
from world.wire import CUT_OFF


@pytest.fixture
def shared(world):
    return AuditLog(world.logs / "shared.jsonl")


@pytest.fixture
def daemon(world, shared):
    return Daemon(world, "--audit", shared.path)


def pair(daemon):
    return (daemon.sandbox(name, "allow: [api.test]", audit=None, labels={"of": name}) for name in ("ill", "well"))


def end_of(log, name):
    return next((one for one in log.records if (one["session"], one.get("event")) == (name, "end")), None)


def test_a_worker_that_is_killed_takes_only_its_own_session(world, daemon, shared):
    api = world.origin("api.test")
    ill, well = pair(daemon)
    policy = daemon.must("GET", "ill")["policy_sha256"]
    with ill.tls("api.test") as lost, well.tls("api.test") as kept:
        assert lost.ask("api.test").status == kept.ask("api.test").status == 200
        os.kill(daemon.worker("ill"), signal.SIGKILL)
        end = eventually(lambda: end_of(shared, "ill"))
        with pytest.raises(CUT_OFF):
            lost.ask("api.test", "/after")
        assert kept.ask("api.test").status == 200 and "/after" not in api.targets
    assert (end["cause"], end["labels"], end["policy_sha256"]) == ("its process died", {"of": "ill"}, policy)
    assert "`ill` has ended: its process died" in daemon.stderr.read_text()
    assert [one["name"] for one in daemon.must("GET")["sessions"]] == ["well"]
    daemon.create("ill", "")
    assert daemon.stop() == 0 and "cause" not in end_of(shared, "well")
    assert world.outgate("audit", "verify", shared.path).status == 0


def test_a_worker_that_is_stopped_holds_nobody_up_and_can_be_ended(world, daemon, shared):
    world.origin("api.test")
    ill, well = pair(daemon)
    pid = daemon.worker("ill")
    os.kill(pid, signal.SIGSTOP)
    assert well.ask("api.test").status == 200 and daemon.must("POST", "well/suspend")["state"] == "suspended"
    listed = daemon.must("GET")["sessions"]
    assert [one["name"] for one in listed] == ["ill", "well"] and "env" not in listed[0]
    assert daemon.must("DELETE", "ill")["state"] == "ended"
    assert "did not end when it was told to" in end_of(shared, "ill")["cause"]
    eventually(lambda: pid not in daemon.processes())


def test_workers_die_with_the_daemon(world, daemon):
    sandboxes = list(pair(daemon))
    everyone = daemon.processes()
    assert len(daemon.processes("outgate-session")) == len(sandboxes)
    daemon.stop(signal.SIGKILL)
    eventually(lambda: not any(Path(f"/proc/{pid}/exe").exists() for pid in everyone))


def test_a_refused_request_leaves_no_process(world, daemon):
    daemon.create("a", "")
    assert daemon.call("POST", "", {"name": "a", "policy": ""}).status == 409
    assert daemon.call("POST", "", {"name": "b", "policy": "alow: []"}).status == 400
    assert daemon.call("POST", "", {"name": "c", "policy": "", "audit": "/no/such/log"}).status == 400
    eventually(lambda: daemon.processes("outgate-session") == {daemon.worker("a")})


def test_a_long_policy_is_taken_or_refused_whole(world, daemon):
    world.origin("api.test")
    sandbox = daemon.sandbox("job", "allow: []")
    rules = "allow:\n" + "".join(f"- GET api.test/repos/{n}/**\n" for n in range(2000))
    assert "2002" in json.loads(daemon.call("PUT", "job/policy", rules + "- GOT api.test").body)["error"]
    assert sandbox.lookup("api.test").addresses == []
    daemon.must("PUT", "job/policy", rules)
    assert [sandbox.ask("api.test", f"/repos/{n}/a").status for n in (1999, 2000)] == [200, 403]


def test_a_worker_follows_the_hosts_resolver_although_it_cannot_read_its_settings(world):
    api = world.origin("api.test")
    sandbox = Daemon(world).sandbox("job", "allow: [api.test]")
    isolation.cover("/etc/resolv.conf", "nameserver 127.0.0.2\n")
    assert sandbox.ask("api.test").reason == "dns_failed" and api.connections == []
    isolation.cover("/etc/resolv.conf", "nameserver ::1\nnameserver 127.0.0.1\n")
    eventually(lambda: sandbox.ask("api.test").status == 200)


def test_under_run_a_worker_that_dies_leaves_no_network_and_a_closed_log(world):
    api = world.origin("api.test")
    sandbox = world.sandbox("allow: [api.test]")
    with sandbox.tls("api.test") as wire:
        assert wire.ask("api.test").status == 200
        os.kill(sandbox.worker, signal.SIGKILL)
        eventually(lambda: "the sandbox has no network: its process died" in sandbox.stderr)
        with pytest.raises(CUT_OFF):
            wire.ask("api.test", "/after")
    assert sandbox.shell("curl -s https://api.test/after || echo failed") == "failed\n" and api.targets == ["/"]
    assert sandbox.end().status == 0 and sandbox.log.records[-1]["cause"] == "its process died"
    assert world.outgate("audit", "verify", sandbox.log.path).status == 0


@pytest.mark.parametrize("turns", [1, 3])
def test_a_writer_of_logs_that_dies_is_replaced_and_the_chain_goes_on(world, daemon, shared, turns):
    api = world.origin("api.test")
    sandboxes = list(pair(daemon))
    for _ in range(turns):
        os.kill(eventually(lambda: daemon.processes("outgate-logs")).pop(), signal.SIGKILL)
        assert [one.ask("api.test").status for one in sandboxes] == [200, 200]
    assert daemon.stderr.read_text().count("writes logs has died") == turns
    assert daemon.stop() == 0 and len(shared.crossings()) == len(api.requests) == 2 * turns
    assert "intact and closed" in world.outgate("audit", "verify", shared.path).stdout


def test_sessions_together_stay_under_the_daemons_memory(world):
    daemon = Daemon(world, "--max-memory", "256 MiB")

    def with_memory(mib):
        return f"limits: {{memory: {mib} MiB}}"

    daemon.create("a", with_memory(128))
    daemon.create("b", with_memory(64))
    for reply in daemon.call("POST", "", {"policy": with_memory(65)}), daemon.call("PUT", "b/policy", with_memory(129)):
        assert (reply.status, json.loads(reply.body)["reason"]) == (429, "limit_exceeded")
        assert b"--max-memory" in reply.body
    daemon.must("PUT", "a/policy", with_memory(64))
    daemon.create("c", with_memory(128))
    daemon.must("DELETE", "c")
    daemon.must("PUT", "b/policy", with_memory(192))
