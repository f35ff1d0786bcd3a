"""`attach`: fencing a sandbox that something else made."""

import json
import socket
import subprocess

import pytest

from world.dns import Resolver
from world.run import AuditLog, eventually

BOTH = "curl -s https://api.test/; curl -s -X PUT https://api.test/ | grep -o request_not_allowed"


def sh(world, script):
    run = world.execute(["sh", "-ec", script])
    assert run.status == 0, run.stderr
    return run.stdout


def attach(world, *flags, prefix=()):
    words = [*prefix, world.outgate_path, "attach", *world.reach, "--allow", "GET api.test", "--audit", "log"]
    process = world.spawn([*words, "--env-file", "env", "--ca-out", "ca.pem", *flags], stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    return process, AuditLog(world.home / "log")


def fetch(sandbox, script=BOTH):
    return sandbox.shell(f"set -a; . ./env; {script}")


def test_bubblewrap_as_any_user(world, either_user):
    api = world.origin("api.test")
    run = world.execute(
        [
            *world.launcher,
            "bash",
            "-c",
            f"""mkfifo go up ready
            bwrap --dev-bind / / --unshare-all --info-fd 4 sh -c "echo >up; read _ <go; set -a; . ./env; $0" 4>info &
            read -r _ <up; pid=$(grep child-pid info | tr -dc 0-9)
            {world.outgate_path} attach --pid $pid {' '.join(world.reach)} --allow 'GET api.test' --audit log \\
                --env-file env --ca-out ca.pem >ready &
            read word <ready; echo >go; wait""",
            BOTH,
        ]
    )
    assert run.stdout == "okrequest_not_allowed\n" and len(api.requests) == 1, run.stderr
    assert "1 allowed, 1 refused" in run.stderr and AuditLog(world.home / "log").records[-1]["event"] == "end"


@pytest.mark.parametrize("state", ["up", "down"])
def test_a_namespace_with_another_way_out_is_refused_and_unchanged(world, state):
    inside = world.agent(["unshare", "-n"])
    sh(world, f"ip link add outer type veth peer name side0 netns {inside.process.pid}")
    before = inside.shell(f"ip link set side0 {state}; ip -4 address; nft list ruleset")
    run = world.outgate("attach", "--pid", str(inside.process.pid), "--env-file", "env")
    assert run.status == 2 and "another way out, the interface `side0`" in run.stderr and run.stdout == ""
    assert inside.shell("ip -4 address; nft list ruleset") == before and not (world.home / "env").exists()
    assert (
        "no interface `side0` with an IPv4"
        in world.outgate("attach", "--pid", str(inside.process.pid), "--guest", "side0").stderr
    )


def link(world, near, far):
    """Joins two namespaces. The far one routes through the near one."""
    sh(world, f"ip link add near netns {near} type veth peer name eth0 netns {far}")
    sh(world, f"nsenter -t {near} -n sh -ec 'ip address add 198.51.100.1/24 dev near; ip link set near up'")
    up = "ip link set lo up; ip address add 198.51.100.2/24 dev eth0; ip link set eth0 up"
    sh(world, f"nsenter -t {far} -n sh -ec '{up}; ip route add default via 198.51.100.1'")


def test_a_guest_behind_a_veth(world):
    api = world.origin("api.test")
    world.write("resolv.conf", "nameserver 198.51.100.1")
    holder = world.agent(["unshare", "-n"])
    guest = world.agent(["unshare", "-nm", "sh", "-c", 'mount --bind resolv.conf /etc/resolv.conf; exec "$@"', "sh"])
    link(world, holder.process.pid, guest.process.pid)
    process, log = attach(world, "--pid", str(holder.process.pid), "--guest", "near")
    assert fetch(guest, f"{BOTH}; curl -s -x $OUTGATE_PROXY https://api.test/") == "okrequest_not_allowed\nok"
    assert "NXDOMAIN" in guest.shell("dig @192.0.2.53 no.test") and "NOERROR" in guest.shell(
        "dig +tcp @192.0.2.53 api.test"
    )
    assert guest.dial(api.address, 80).ask("api.test").reason == "host_not_allowed"
    with guest.open(kind=socket.SOCK_DGRAM) as udp:
        udp.sendto(b"x", (api.address, 999))
    assert eventually(lambda: log.crossings("packet"))[0]["port"] == 999
    assert len(api.requests) == 2 and "no.test" not in world.resolver.questions
    holder.end()
    assert process.wait(30) == 0


def test_a_pod_whose_namespace_outgate_shares(world):
    api = world.origin("api.test")
    workload = world.agent(["unshare", "-n", "setpriv", "--bounding-set=-net_admin,-net_raw"])
    pod = workload.process.pid
    node = world.agent([])
    link(world, node.process.pid, pod)
    cluster = Resolver("192.0.2.53")
    cluster.zone = world.resolver.zone
    world.at_end(cluster.close)
    direct = f"curl -s -m 20 http://{api.address}/"
    assert workload.shell(direct) == "ok"  # Before the fence, the way is open.
    api.requests.clear()
    with workload.open() as listening:
        listening.bind(("0.0.0.0", 8080))
        listening.listen()
        flags = ["--pod", "--resolver", "192.0.2.53", "--metrics", "0.0.0.0:9464"]
        process, log = attach(world, *flags, prefix=["nsenter", "-t", str(pod), "-n"])
        assert fetch(workload) == "okrequest_not_allowed\n" and "host_not_allowed" in workload.shell(direct)
        assert fetch(workload, "curl -s -x $OUTGATE_PROXY http://outgate.internal/ca.pem").startswith("-----BEGIN")
        assert "NXDOMAIN" in workload.shell("dig @192.0.2.53 no.test") and "no.test" not in cluster.questions
        assert sh(world, "curl -s 198.51.100.2:9464/healthz") == "ok\n"
        with pytest.raises((TimeoutError, ConnectionRefusedError)):  # The fence may drop the packet or reject it.
            socket.create_connection(("198.51.100.2", 8080), timeout=0.3)
    with workload.open(kind=socket.SOCK_DGRAM) as udp, pytest.raises(PermissionError):
        udp.sendto(b"x", (api.address, 999))
    with workload.open(kind=socket.SOCK_DGRAM) as udp, pytest.raises(PermissionError):
        udp.sendto(b"x", ("192.0.0.8", 999))  # The fence's own address, which a pod does not have.
    with workload.open(kind=socket.SOCK_DGRAM) as udp, socket.socket(type=socket.SOCK_DGRAM) as outside:
        udp.bind(("0.0.0.0", 7000))
        udp.settimeout(0.3)
        outside.sendto(b"x", ("198.51.100.2", 7000))
        with pytest.raises(TimeoutError):
            udp.recv(9)
    assert "not permitted" in workload.shell("nft flush ruleset")
    process.kill()
    process.wait()
    assert workload.shell(direct) == "" and len(api.requests) == 1 and log.reasons[0] == "request_not_allowed"


def test_the_log_can_go_to_stdout(world):
    inside = world.agent(["unshare", "-n"])
    process = world.spawn(
        [world.outgate_path, "attach", "--pid", str(inside.process.pid), "--audit", "-"], stdout=subprocess.PIPE
    )
    assert json.loads(process.stdout.readline())["event"] == "start" and process.stdout.readline() == b"ready\n"
    process.terminate()
    assert json.loads(process.stdout.readline())["event"] == "end" and process.wait(30) == 0


def test_an_uplink_cannot_pass_for_a_guest(world):
    inside = world.agent(["unshare", "-n"])
    node = world.agent([])
    link(world, node.process.pid, inside.process.pid)
    run = world.outgate("attach", "--pid", str(inside.process.pid), "--guest", "eth0")
    assert run.status == 2 and "has a route to a gateway" in run.stderr and run.stdout == ""


def test_a_planted_link_does_not_choose_which_file_is_written(world):
    world.write("mine.txt", "precious")
    (world.home / "env").symlink_to("mine.txt")
    inside = world.agent(["unshare", "-n"])
    attach(world, "--pid", str(inside.process.pid))
    assert (world.home / "mine.txt").read_text() == "precious" and "OUTGATE_SESSION" in (world.home / "env").read_text()


def test_a_followed_policy_takes_each_valid_change_and_keeps_its_secrets(world):
    api, start = world.origin("api.test"), "credentials: {api: {hosts: api.test, env: KEY}}\nallow: "
    world.env["KEY"] = "made-up-secret"
    sandbox, errors = world.agent(["unshare", "-n"]), world.logs / "errors"
    words = ["attach", "--pid", str(sandbox.process.pid), "--policy", world.write("p.yaml", start + "[api.test/a]")]
    with errors.open("w") as file:
        words += ["--follow-policy", "--env-file", "env", *world.reach]
        process = world.spawn([world.outgate_path, *words], stdout=subprocess.PIPE, stderr=file)
    assert process.stdout.readline() == b"ready\n"
    key = "Authorization: Bearer " + (world.home / "env").read_text().split("KEY=")[1].split()[0]
    world.write("p.yaml", start + "[api.test/b]")
    eventually(lambda: sandbox.ask("api.test", "/b", fields=key).status == 200)
    world.write("p.yaml", "alow: [api.test]")
    eventually(lambda: "the old one stays in force" in errors.read_text())
    assert [sandbox.ask("api.test", path, fields=key).status for path in ("/a", "/b")] == [403, 200]
    assert {request.header("Authorization") for request in api.requests} == {"Bearer made-up-secret"}
