"""Promise 15: signed checkpoints, and `--audit-sync`."""

import hashlib
import json
import re
import signal

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from world.daemon import Daemon
from world.run import eventually

POLICY, JOB = "allow: [api.test]", "curl -s https://api.test/first; curl -s https://api.test/second"


@pytest.fixture(autouse=True)
def keys(world):
    world.origin("api.test")
    script = "for k in key other; do openssl genpkey -algorithm ed25519 | tee $k | openssl pkey -pubout > $k.pub; done"
    assert world.execute(["sh", "-ec", script]).status == 0


def verify(world, *files, key="key.pub"):
    return world.outgate("audit", "verify", "--key", key, *files)


def signed_lines(world, *flags):
    return world.run(POLICY, JOB, "--audit-key", "key", *flags).log.path.read_text().splitlines()


def rechained(lines):
    previous = "0" * 64
    for seq, line in enumerate(lines, 1):
        line = re.sub(r'"prev":"\w+"', f'"prev":"{previous}"', re.sub(r'"seq":\d+', f'"seq":{seq}', line))
        previous = hashlib.sha256(line.encode()).hexdigest()
        yield line


def test_a_signature_is_as_the_manual_says_and_only_its_key_verifies(world):
    lines = signed_lines(world)
    record = json.loads(lines[-1])
    assert (record["type"], record["first"]) == ("checkpoint", 1)
    signed = lines[-1].replace(f',"signature":"{record["signature"]}"', "").encode()
    load_pem_public_key((world.home / "key.pub").read_bytes()).verify(bytes.fromhex(record["signature"]), signed)
    world.write("log", "\n".join(lines) + "\n")
    assert verify(world, "log").stdout.startswith("intact and closed, and signed by " + record["key"])
    wrong = verify(world, "log", key="other.pub")
    assert wrong.status == 1 and f"log:{len(lines)}: this checkpoint is of the key {record['key']}" in wrong.stdout


FORGERIES = {
    "edited": (lambda own, other: rechained(line.replace("/second", "/other") for line in own), "signature is wrong"),
    "thinned": (lambda own, other: rechained(line for line in own if "/first" not in line), "signature is wrong"),
    "without checkpoints": (lambda own, other: own[:-1], "log:1: no signature covers"),
    "cut short": (lambda own, other: own[:3], "log:1: no signature covers"),
    "spliced": (lambda own, other: rechained(own[:3] + other[3:]), "signature is wrong"),
    "joined": (lambda own, other: own + other, "two were joined"),
    "continued": (lambda own, other: rechained(own + other[:-1]), "no signature covers the records from here on"),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_forged_log_fails_and_the_place_is_named(world, forgery):
    forge, message = FORGERIES[forgery]
    world.write("log", "".join(line + "\n" for line in forge(signed_lines(world), signed_lines(world))))
    done = verify(world, "log")
    assert done.status == 1 and message in done.stdout and re.match(r"log:\d+: ", done.stdout), done.stdout


def test_a_later_run_does_not_sign_what_it_finds(world):
    world.run(POLICY, JOB, "--audit", "log")
    signed_lines(world, "--audit", "log")
    assert "log:1: no signature covers records 1 to" in verify(world, "log").stdout
    for _ in range(2):
        signed_lines(world, "--audit", "both")
    assert verify(world, "both").status == 0


def test_a_daemon_signs_while_a_session_runs_and_through_a_rotation(world):
    daemon = Daemon(world, "--audit-key", "key", "--audit-sync")
    sandbox = daemon.sandbox("s", POLICY)
    sandbox.ask("api.test")
    eventually(lambda: sandbox.log.select(type="checkpoint"))
    sandbox.ask("api.test")
    old = sandbox.log.path.rename(world.logs / "old")
    daemon.process.send_signal(signal.SIGHUP)
    eventually(sandbox.log.path.exists)
    sandbox.ask("api.test")
    daemon.must("DELETE", "s")
    assert [verify(world, *files).status for files in ([sandbox.log.path, old], [old], [sandbox.log.path])] == [0, 1, 1]


def test_a_run_signs_while_it_runs_and_the_sandbox_cannot_read_the_key(world):
    sandbox = world.sandbox(POLICY, "--audit-key", "key")
    assert "PRIVATE" not in sandbox.shell("cat key; cat /proc/*/root$HOME/key")
    sandbox.shell("echo spoiled > key; mv key gone")
    eventually(lambda: sandbox.log.select(type="checkpoint"))
    sandbox.end()
    assert "PRIVATE" in (world.home / "key").read_text() and verify(world, sandbox.log.path).status == 0


def test_a_key_that_will_not_do_is_named_before_anything_runs(world):
    world.execute(["openssl", "genpkey", "-algorithm", "ed448", "-out", "ed448"])
    world.execute(["openssl", "pkey", "-in", "key", "-aes256", "-passout", "pass:made-up", "-out", "locked"])
    for name, cause in [
        ("missing", "missing: No such file"),
        ("key.pub", "key.pub is a public key"),
        ("ed448", "ed448 is not an Ed25519 key"),
        ("locked", "locked has a passphrase"),
        ("policy.yaml", "policy.yaml is not a private key"),
    ]:
        done = world.run(POLICY, "echo ran", "--audit-key", name)
        assert done.status == 125 and cause in done.stderr and done.stdout == "", done.stderr
    done = verify(world, world.write("log", "\n".join(signed_lines(world)) + "\n"), key="key")
    assert done.status == 2 and "key is a private key" in done.stderr


@pytest.mark.release_only  # LeakSanitizer cannot run under strace.
def test_with_sync_a_record_is_on_the_disk_before_its_request_leaves(world):
    world.launcher = ["strace", "-fqq", "-o", "calls", "-s", "300", "-e", "trace=write,fdatasync,connect"]
    assert world.run(POLICY, "curl -s http://api.test/first", "--audit-sync").stdout == "ok"
    calls = (world.home / "calls").read_text().split('/first\\"', 1)[1]
    assert 0 < calls.index("fdatasync") < calls.index("htons(80)")


def test_sync_needs_a_file(world):
    done = world.run(POLICY, "echo ran", "--audit-sync", "--audit", "/dev/null")
    assert done.status == 125 and "needs a log that is a file" in done.stderr
