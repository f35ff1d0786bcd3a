"""What the process that reads a sandbox's bytes has given up."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization

from world import isolation
from world.daemon import Daemon
from world.run import eventually
from world.sandbox import worker_of

SECRET = "made-up-" + "Qz7vK2mX9pLw4RtY" * 3
KEYED = "credentials: {api: {hosts: [h1.test, h2.test], env: KEY}}\nallow: [h1.test, h2.test]"


def serving_process(world, command):
    if command == "run":
        return world.sandbox(None).process
    if command == "serve":
        return Daemon(world).process
    isolation.system("ip", "netns", "add", "job")
    process = world.spawn([world.outgate_path, "attach", "--netns", "/run/netns/job"], stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    return process


@pytest.mark.parametrize("command", ["run", "attach", "serve"])
def test_every_thread_is_confined(world, command):
    folder = Path(f"/proc/{serving_process(world, command).pid}")
    filters = int(re.search(r"Seccomp_filters:\t(\d+)", Path("/proc/self/status").read_text())[1])
    for status in folder.glob("task/*/status"):
        assert "NoNewPrivs:\t1" in status.read_text() and f"Seccomp_filters:\t{filters + 1}" in status.read_text()
    assert re.search(r"Max core file size +[01] +[01] ", (folder / "limits").read_text())


def test_the_sandbox_can_look_into_none_of_outgates_processes(world, either_user):
    world.write("keys/key", SECRET)
    sandbox = world.sandbox("credentials: {api: {hosts: h1.test, env: KEY, from: {file: keys/key}, refresh: 1h}}")
    pid = sandbox.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    children = [one for one in children if Path(f"/proc/{one}/comm").read_text() != "python3\n"]  # The command.
    assert len(children) == 4  # The worker, the keeper, the witness and the NSS database's finisher.
    for one in [pid, *children]:
        attempts = f"cat /proc/{one}/environ /proc/{one}/maps; (exec 3</proc/{one}/mem); readlink -v /proc/{one}/cwd"
        assert sandbox.shell(attempts).count("Permission denied") == 4


def test_a_command_that_refreshes_a_secret_is_not_confined(world):
    world.write("source", "#!/bin/sh\ngrep -E 'NoNewPrivs|Seccomp' /proc/self/status >>status; echo made-up").chmod(
        0o755
    )
    world.sandbox("credentials: {api: {hosts: h1.test, env: KEY, from: {command: [./source]}, refresh: 50ms}}")
    eventually(lambda: (world.home / "status").read_text().count("NoNewPrivs") > 2)
    assert set((world.home / "status").read_text().splitlines()) <= set(
        Path("/proc/self/status").read_text().splitlines()
    )


def regions_with(pid, text):
    found = []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE):
            memory.seek(int(start, 16))
            found += [start] * memory.read(int(end, 16) - int(start, 16)).count(
                text if isinstance(text, bytes) else text.encode()
            )
    return found


@pytest.mark.release_only
def test_an_ended_session_leaves_no_copy_of_its_secret(world):
    h1, h2, daemon = world.origin("h1.test"), world.http2_origin("h2.test"), Daemon(world)
    sandbox = daemon.sandbox("job", KEYED, secrets={"api": SECRET})
    for host in ("h1.test", "h2.test"):
        assert (
            sandbox.ask(host, f"/?api_key={sandbox.env['KEY']}", fields=f"X-Api-Key: {sandbox.env['KEY']}").status
            == 200
        )
    assert h1.requests[0].header("X-Api-Key") == h2.requests[0]["x-api-key"] == SECRET
    worker = daemon.worker("job")
    assert regions_with(worker, SECRET[-32:])
    daemon.must("DELETE", "job")
    eventually(lambda: worker not in daemon.processes())
    assert [pid for pid in daemon.processes() if regions_with(pid, SECRET[-32:])] == []


@pytest.mark.release_only
@pytest.mark.parametrize("given", ["to the daemon", "with the session"])
def test_a_worker_holds_no_other_sessions_secret_and_no_lasting_key(world, given):
    origin, authority = world.origin("h1.test"), world.authority
    pem = Path(authority.key_file).read_text()
    flags, ca = ["--ca-cert", authority.certificate, "--ca-key", authority.key_file], None
    if given == "with the session":
        flags, ca = [], {"cert": Path(authority.certificate).read_text(), "key": pem}
    daemon, secrets = Daemon(world, *flags), {name: f"made-up-secret-of-{name}" for name in "abc"}
    sandboxes = [daemon.sandbox(name, KEYED, secrets={"api": secret}, ca=ca) for name, secret in secrets.items()]
    for sandbox, secret in zip(sandboxes, secrets.values()):
        assert sandbox.ask("h1.test", fields=f"X-Api-Key: {sandbox.env['KEY']}").status == 200
        assert (
            origin.requests[-1].header("X-Api-Key") == secret and sandbox.ca == Path(authority.certificate).read_text()
        )
    number = serialization.load_pem_private_key(pem.encode(), None).private_numbers().private_value
    keys = [number.to_bytes(32, "little"), number.to_bytes(32, "big"), pem.splitlines()[2]]
    assert any(regions_with(daemon.process.pid, key) for key in keys)
    assert [name for name, secret in secrets.items() if regions_with(daemon.worker("b"), secret)] == ["b"]
    for pid in daemon.processes() - {daemon.process.pid}:
        assert not any(regions_with(pid, key) for key in keys)


@pytest.mark.release_only
def test_the_worker_of_run_holds_no_lasting_key_and_no_other_variable(world):
    world.origin("h1.test")
    world.env |= {"KEY": SECRET, "UNRELATED": "made-up-and-none-of-this-sessions"}
    sandbox = world.sandbox(KEYED, "--ca-cert", world.authority.certificate, "--ca-key", world.authority.key_file)
    assert sandbox.ask("h1.test").status == 200 and regions_with(sandbox.worker, SECRET)
    pem = Path(world.authority.key_file).read_text()
    number = serialization.load_pem_private_key(pem.encode(), None).private_numbers().private_value
    for text in number.to_bytes(32, "little"), number.to_bytes(32, "big"), pem.splitlines()[2], world.env["UNRELATED"]:
        assert not regions_with(sandbox.worker, text)


@pytest.mark.parametrize("command", ["run", "attach"])
def test_the_worker_of_a_command_has_no_capability_and_no_file_but_its_log(world, command):
    folder = Path(f"/proc/{worker_of(serving_process(world, command).pid)}")
    status = (folder / "status").read_text()
    assert re.findall(r"Cap(?:Prm|Eff|Amb):\t(\w+)", status) == ["0" * 16] * 3 and "Seccomp:\t2" in status
    files = {os.readlink(link) for link in (folder / "fd").iterdir() if link.name != "2"}
    kinds = {Path(name).suffix or name for name in files if not name.startswith(("socket:", "anon_inode:"))}
    assert kinds == {"/dev/null", ".jsonl"}


def test_a_worker_has_no_capability_and_holds_no_file(world):
    daemon = Daemon(world)
    world.at_end(daemon.sandbox("job", "allow: []").end)
    folder = Path(f"/proc/{daemon.worker('job')}")
    status = (folder / "status").read_text()
    filters = int(re.search(r"Seccomp_filters:\t(\d+)", Path("/proc/self/status").read_text())[1])
    assert re.findall(r"Cap(?:Prm|Eff|Amb):\t(\w+)", status) == ["0" * 16] * 3
    assert "NoNewPrivs:\t1" in status and f"Seccomp_filters:\t{filters + 1}" in status
    # A world that an ordinary user has made has no other user than its root.
    can_change = Path("/proc/self/uid_map").read_text().split()[2] != "1"
    assert ("Uid:\t0\t" not in status, "sessions run as root" not in daemon.stderr.read_text()) == (can_change,) * 2
    files = {os.readlink(link) for link in (folder / "fd").iterdir() if link.name != "2"}
    assert {name for name in files if not name.startswith(("socket:", "anon_inode:"))} == {"/dev/null"}


def test_a_user_that_does_not_exist_is_named(world):
    run = world.outgate("serve", "--control", world.root / "c.sock", "--user", "no-such-user")
    assert run.status == 2 and "--user: there is no user `no-such-user`" in run.stderr


@pytest.mark.release_only
def test_the_binary_is_built_with_the_hardening_flags(world):
    text = world.execute(["readelf", "-W", "-l", "-d", "--dyn-syms", world.outgate_path]).stdout
    for sign in [r"Flags: NOW PIE", "GNU_RELRO", r"GNU_STACK.* RW ", "__stack_chk_fail", r"__\w+_chk@"]:
        assert re.search(sign, text), sign
