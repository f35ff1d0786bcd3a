"""What a sandbox sees of the host's files and sockets."""

import os
import socket
from pathlib import Path

import pytest

from world import isolation

SOCKETS = [
    "/run/docker.sock",
    "/run/nscd/socket",
    "/run/systemd/resolve/io.systemd.Resolve",
    "/run/dbus/system_bus_socket",
    "/run/avahi-daemon/socket",
    "/run/podman/podman.sock",
    "/run/containerd/containerd.sock",
    "/run/user/7/bus",
    "/run/user/7/systemd/private",
    "/run/agent/ssh",
]

PROBE = """
    import socket, sys
    for path in sys.argv[1:]:
        if socket.socket(socket.AF_UNIX).connect_ex(path) == 0:
            print(path)"""


@pytest.fixture
def host_sockets(world):
    listeners = []
    for path in SOCKETS:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        listeners.append(socket.socket(socket.AF_UNIX))
        listeners[-1].bind(path)
        listeners[-1].listen()
    world.env |= {"XDG_RUNTIME_DIR": "/run/user/7", "SSH_AUTH_SOCK": "/run/agent/ssh"}
    world.write("probe.py", PROBE)
    yield "python3 -IS probe.py " + " ".join(SOCKETS)
    for listener in listeners:
        listener.close()


def test_sockets_that_act_on_the_host_are_hidden(world, host_sockets, either_user):
    assert world.execute(host_sockets.split()).stdout.split() == SOCKETS
    run = world.run(None, host_sockets)
    assert (run.status, run.stdout) == (0, "")


def test_keep_socket_leaves_just_that_one(world, host_sockets, either_user):
    kept = ["/run/dbus/system_bus_socket", "/run/agent/ssh"]
    run = world.run(None, host_sockets, "--keep-socket", kept[0], "--keep-socket", kept[1])
    assert run.stdout.split() == kept


def test_secrets_and_the_log_are_hidden_and_the_policy_is_read_only(world, either_user):
    world.write("project/keys/token", "made-up-secret\n")
    policy = world.write("project/policy.yaml", "credentials: {a: {hosts: [a.test], from: {file: keys/token}, env: A}}")
    before = policy.read_text()
    run = world.run(
        None,
        """
        exec 2>/dev/null
        cat project/keys/token project/audit.jsonl
        echo forged >> project/audit.jsonl && echo wrote the log
        echo 'allow: [evil.test]' >> project/policy.yaml && echo wrote the policy
        rm project/policy.yaml && echo removed the policy
        mv project moved && echo moved its folder
        ln project/keys/token copy && cat copy
        echo work > project/file && cat project/file""",
        "--policy",
        policy,
        "--audit",
        "project/audit.jsonl",
    )
    assert run.stdout == "work\n" and policy.read_text() == before
    assert [record["event"] for record in run.log.records] == ["start", "end"]


def test_a_link_on_the_way_to_the_policy_or_a_secret_cannot_be_replaced(world, either_user):
    world.write("real/policy.yaml", "credentials: {a: {hosts: [a.test], from: {file: ../current}, env: A}}")
    world.write("keys/token", "made-up-secret")
    for link, target in [("conf", "real"), ("current", "middle/token"), ("middle", "keys")]:
        (world.home / link).symlink_to(target)
    run = world.run(
        None,
        """
        for step in conf real current middle keys; do mv $step moved 2>/dev/null && echo moved $step; done
        cat current 2>/dev/null; readlink conf; ls conf/""",
        "--policy",
        "conf/policy.yaml",
    )
    assert run.stdout == "real\npolicy.yaml\n", run.stderr


def test_the_descriptor_of_a_secret_or_the_log_is_not_passed_on(world):
    world.write("token", "made-up-secret")
    policy = "credentials: {a: {hosts: [a.test], from: {file: %s}, env: A}}"
    world.launcher = ["sh", "-c", 'exec "$@" 3<token 4>>log', "-"]
    run = world.run(policy % "/dev/fd/3", "cat <&3; cat token; echo forged >&4", "--audit", "/dev/fd/4")
    assert run.stdout == "" and run.stderr.count("Bad file descriptor") == 2
    assert "forged" not in (world.home / "log").read_text()

    world.launcher = ["sh", "-c", 'exec "$@" <token', "-"]
    run = world.run(policy % "/dev/stdin", "cat /dev/stdin")
    assert (run.status, run.stdout) == (125, "") and "descriptor 0 is a secret file" in run.stderr


def test_the_logs_of_other_sessions_are_hidden(world):
    first = world.outgate("run", "--session", "first", "--", "true")
    second = world.outgate("run", "--", "ls", "-A", ".local/state/outgate")
    assert (first.status, second.status, second.stdout) == (0, 0, "")
    assert len(os.listdir(world.home / ".local/state/outgate")) == 2
    assert (world.home / ".local/state/outgate/first.jsonl").stat().st_mode & 0o777 == 0o600
    assert os.listdir(world.tmp) == []


@pytest.mark.parametrize("dangling", [False, True])
def test_a_resolver_file_that_points_nowhere_is_replaced(world, dangling):
    world.origin("api.test")
    # A scratch /etc, in which resolv.conf is a link.
    scratch = Path("/run/etc")
    (scratch / "ssl/certs").mkdir(parents=True)
    (scratch / "nsswitch.conf").write_text("hosts: files dns\n")
    (scratch / "resolv.conf").symlink_to("/run/stub.conf")
    if not dangling:
        Path("/run/stub.conf").write_text("nameserver 127.0.0.99\nsearch corp.test\n")
    isolation.system("mount", "-n", "--bind", str(scratch), "/etc")
    try:
        run = world.run("allow: [api.test]", "cat /etc/resolv.conf; curl -sS https://api.test", "--resolver=127.0.0.1")
        assert run.stdout.endswith("nameserver 127.0.0.1\noptions ndots:0\nok"), run.stderr
        assert os.readlink("/etc/resolv.conf") == "/run/stub.conf"
        assert dangling != Path("/run/stub.conf").exists()
    finally:
        isolation.system("umount", "-n", "/etc")


def test_the_hosts_file_is_used_outside_and_not_inside(world):
    mirror = world.origin("mirror.test")
    isolation.cover("/etc/hosts", f"127.0.0.1 localhost mine\n{mirror.address} mirror.test other.test\n")
    run = world.run("allow: [mirror.test]", "getent hosts mine other.test; curl -sS https://mirror.test/")
    assert run.stdout.split() == ["127.0.0.1", "mine", "ok"] and world.resolver.questions == []


def test_what_is_pinned_gains_no_mount_boundary(world, either_user):
    world.write("project/policy.yaml", "allow: []")
    world.write(".local/share/store/file", "content")
    script = """ln .local/share/store/file project/linked && stat -c %m . .local .local/share project | uniq | wc -l
        for step in .local .local/state project; do mv $step moved 2>/dev/null && echo moved $step; done
        find $TMPDIR -path '*.pins/*'"""
    run = world.outgate("run", "--policy", "project/policy.yaml", "--", "sh", "-c", script)
    assert run.stdout == "1\n", run.stderr


def test_git_can_add_a_folder_that_holds_the_log(world, either_user):
    world.execute(["sh", "-c", "git init -q; echo 'allow: []' > policy.yaml; git add policy.yaml"])
    run = world.run("allow: []", "git add -A && git show :run.jsonl", "--audit", "run.jsonl")
    assert (run.status, run.stdout) == (0, "") and len(run.log.records) == 2
    assert "policy.yaml is read-only in the sandbox" in run.stderr


def test_a_policy_that_is_replaced_from_a_nested_namespace_is_named_at_exit(world, either_user):
    world.write("project/policy.yaml", "allow: []")
    nested = "bwrap --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 --bind . /w --chdir /w"
    run = world.run(None, f"{nested} /usr/bin/mv project moved", "--policy", "project/policy.yaml", "--quiet")
    assert "project/policy.yaml was replaced while the sandbox ran" in run.stderr
