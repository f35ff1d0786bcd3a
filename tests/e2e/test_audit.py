"""Promise 3: nothing leaves before its record."""

import hashlib
import os
import re
from pathlib import Path

from world import isolation
from world.run import AuditLog, eventually

ALLOW_API = "allow: [api.test]"


def test_the_record_is_in_the_log_before_the_lookup_and_the_request(world):
    api = world.origin(
        "api.test", handler=lambda request: request.reply(b"%d" % len(sandbox.log.select(path=request.target)))
    )
    sandbox = world.sandbox(ALLOW_API)
    at_lookup = []

    class Questions(list):
        def append(self, name):
            at_lookup.append(len(sandbox.log.crossings()))

    world.resolver.questions = Questions()
    with sandbox.tls("api.test") as wire:
        assert [wire.ask("api.test", f"/{n}").body for n in range(30)] == [b"1"] * 30
    assert at_lookup == [1, 1] and len(api.requests) == 30


def test_with_a_full_disk_nothing_leaves_and_service_returns(world):
    api = world.origin("api.test")
    disk = Path("/run/disk")
    disk.mkdir()
    isolation.system("mount", "-n", "-t", "tmpfs", "-o", "size=64k", "disk", str(disk))
    (disk / "ballast").write_bytes(b"x" * (56 << 10))
    sandbox = world.sandbox(ALLOW_API, "--audit", disk / "log")
    with sandbox.tls("api.test") as wire:
        replies = [wire.ask("api.test", f"/{n}") for n in range(40)]
        assert (replies[0].status, replies[-1].status, replies[-1].reason) == (200, 503, "audit_unavailable")
        assert api.targets == [record["path"] for record in sandbox.log.crossings()]
        (disk / "ballast").unlink()
        assert wire.ask("api.test").status == 200
    run = sandbox.end()
    assert run.log.select(event="records_lost")[0]["lost"] > 0 and "No space left" in run.stderr


def test_with_a_stalled_pipe_nothing_leaves_and_service_returns(world):
    api = world.origin("api.test")
    os.mkfifo(world.logs / "pipe")
    reader = os.open(world.logs / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    sandbox = world.sandbox(ALLOW_API, "--audit", world.logs / "pipe")
    with sandbox.tls("api.test") as wire:
        statuses = [wire.ask("api.test", "/" + "x" * 4000).status for _ in range(30)]
        assert statuses == sorted(statuses) and statuses[-1] == 503 and len(api.requests) == statuses.count(200)
        text = os.read(reader, 1 << 20)
        assert wire.ask("api.test").status == 200
    sandbox.end()
    (world.logs / "copy").write_bytes(text + os.read(reader, 1 << 20))
    os.close(reader)
    assert AuditLog(world.logs / "copy").records[-1]["event"] == "end"


def test_the_records_of_one_request(world):
    api = world.origin("api.test")
    world.env["KEY"] = "made-up-secret-that-is-longer-than-its-placeholder"
    sandbox = world.sandbox(
        "credentials: {api: {hosts: api.test, env: KEY, placeholder: ph-1}}\n" + ALLOW_API, "--session", "job-7"
    )
    sandbox.ask("api.test", "/up?a=1", "POST", "X-Api-Key: ph-1\nCookie: dropped=1", b"hello")
    run = sandbox.end()
    start, lookup, crossing, outcome, end = records = run.log.records
    assert sandbox.env["OUTGATE_SESSION"] == "job-7" and {record["session"] for record in records} == {"job-7"}
    assert all(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", record["time"]) for record in records)
    assert (start["event"], end["event"], lookup["kind"]) == ("start", "end", "dns")
    assert (
        crossing.items()
        >= {
            "type": "crossing",
            "kind": "http",
            "verdict": "allow",
            "rules": ["policy.yaml:2"],
            "host": "api.test",
            "port": 443,
            "method": "POST",
            "path": "/up",
            "identity": {"kind": "credential", "name": "api"},
            "policy": start["policy_sha256"][:12],
        }.items()
    )
    assert (
        outcome.items()
        >= {
            "type": "outcome",
            "id": crossing["id"],
            "result": "complete",
            "status": 200,
            "address": api.address,
            "sent": len("/up?a=1" "X-Api-Key" "ph-1" "hello"),
            "body_sent": 5,
            "received": 2,
            "body_sha256": hashlib.sha256(b"hello").hexdigest(),
        }.items()
    )
    assert run.stderr.split()[-1] == hashlib.sha256(run.log.path.read_bytes().splitlines()[-1]).hexdigest()


def test_each_kind_of_ending_has_its_own_record(world):
    slow = world.origin("slow.test", handler=lambda request: request.wire.some())
    world.origin("reset.test", handler=lambda request: request.wire.reset())
    world.resolver.silent.add("silent.test")
    sandbox = world.sandbox("allow: [slow.test, reset.test, silent.test]\ndeny: [DELETE slow.test]")
    sandbox.ask("slow.test", fields="Bad Name: x")
    sandbox.ask("slow.test", method="DELETE")
    for count, way in enumerate([sandbox.tls, sandbox.connect], 1):
        with way("slow.test") as wire:
            wire.send("GET / HTTP/1.1\r\nHost: slow.test\r\n\r\n")
            eventually(lambda: len(slow.requests) == count)
        sandbox.log.outcomes(count)
    assert [sandbox.ask(host).status for host in ("silent.test", "reset.test")] == [504, 502]
    with sandbox.tls("slow.test") as unfinished:
        unfinished.send("GET / HTTP/1.1\r\nHost: slow.test\r\n\r\n")
        eventually(lambda: len(slow.requests) == 3)
        log = sandbox.end().log

    outcomes = {outcome["id"]: (outcome["result"], outcome.get("reason")) for outcome in log.outcomes()}
    allowed = ("allow", None, ["policy.yaml:1"])
    assert [
        (record["verdict"], record.get("reason"), record["rules"], outcomes.get(record["id"]))
        for record in log.crossings()
    ] == [
        ("deny", "malformed_request", [], None),
        ("deny", "denied_by_rule", ["policy.yaml:2"], None),
        (*allowed, ("cancelled", None)),
        (*allowed, ("cancelled", None)),
        (*allowed, ("failed", "dns_timeout")),
        (*allowed, ("failed", "upstream_reset")),
        (*allowed, ("interrupted", None)),
    ]


def test_an_existing_log_is_continued_by_one_process_at_a_time(world):
    first = world.sandbox(None, "--audit", "shared.jsonl")
    second = world.run(None, "touch ran", "--audit", "shared.jsonl")
    assert second.status == 125 and "in use by another process" in second.stderr
    first.end()
    os.chmod(first.log.path, 0o644)
    run = world.run(None, "true", "--audit", "shared.jsonl")
    assert [record["event"] for record in run.log.records] == ["start", "end"] * 2
    assert run.log.path.stat().st_mode & 0o777 == 0o600


def test_a_file_that_is_not_a_log_is_left_alone(world):
    notes = world.write("notes.txt", "my notes\n")
    run = world.run(None, "true", "--audit", notes)
    assert run.status == 125 and "audit record" in run.stderr and notes.read_text() == "my notes\n"
