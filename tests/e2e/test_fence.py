"""Promise 1: there is no IP route but Outgate."""

import os
import select
import signal
import socket
import subprocess

import pytest

from world.run import eventually

ALLOW_API = "allow: [api.test]"


def test_a_client_with_no_proxy_settings_is_captured(world, either_user):
    api = world.origin("api.test")
    world.env |= {"https_proxy": "http://192.0.2.99:1", "ALL_PROXY": "socks5://192.0.2.99:1", "NO_PROXY": ".test"}
    run = world.run(None, "env | grep -i _proxy; curl -sS https://api.test/a", "--allow", "GET api.test")
    assert run.status == 0 and run.stdout.startswith("OUTGATE_PROXY=http://127.0.0.1:")
    assert run.stdout.splitlines()[1:] == ["ok"] and api.targets == ["/a"]


@pytest.mark.parametrize(
    "policy", [None, "", "allow: []", "allow:", "version: 1", "credentials: {api: {hosts: [api.test], env: KEY}}"]
)
def test_without_an_allow_rule_everything_is_denied(world, policy):
    api = world.origin("api.test")
    world.env["KEY"] = "made-up-secret"
    run = world.run(policy, f"curl -s https://api.test/; curl -sx $OUTGATE_PROXY api.test; curl -s {api.address}")
    assert run.refusal == "host_not_allowed"
    assert api.connections == [] and world.resolver.questions == []


@pytest.mark.parametrize("address", ["192.0.2.77", "2001:db8::77"])
def test_a_connection_by_number_does_not_get_round_the_name(world, address):
    api = world.origin("api.test", address=address)
    sandbox = world.sandbox(ALLOW_API)
    with sandbox.dial(address, 443).start_tls(sandbox.context(), "api.test") as wire:
        assert wire.ask("api.test").reason == "host_not_allowed"
    assert sandbox.log.crossings()[0]["host"] == address and api.connections == []


@pytest.mark.parametrize("family, address", [(socket.AF_INET, "192.0.2.77"), (socket.AF_INET6, "2001:db8::77")])
def test_other_packets_are_rejected_and_every_one_is_counted(world, family, address):
    with socket.socket(family, socket.SOCK_DGRAM) as recorder:
        recorder.bind((address, 443))
        sandbox = world.sandbox(ALLOW_API)
        with sandbox.open(family, socket.SOCK_DGRAM) as client:
            for _ in range(20000):
                with pytest.raises(PermissionError):
                    client.sendto(b"marker", (address, 443))
        records = sandbox.end().log.crossings("packet")
        with pytest.raises(BlockingIOError):
            recorder.recv(100, socket.MSG_DONTWAIT)
    assert sum(record.get("count", 1) for record in records) == 20000
    assert {key: records[0][key] for key in ("host", "port", "protocol", "reason")} == {
        "host": address,
        "port": 443,
        "protocol": "udp",
        "reason": "protocol_not_allowed",
    }


def test_packets_that_the_kernel_could_not_describe_are_still_counted(world):
    sandbox = world.sandbox(ALLOW_API)
    with sandbox.open(kind=socket.SOCK_DGRAM) as client:
        os.kill(sandbox.worker, signal.SIGSTOP)
        for _ in range(150000):
            try:
                client.sendto(b"", ("192.0.2.77", 9))
            except PermissionError:
                pass
        os.kill(sandbox.worker, signal.SIGCONT)
    records = sandbox.end().log.crossings("packet")
    assert sum(record.get("count", 1) for record in records) == 150000
    assert "unknown" in {record["protocol"] for record in records}


def test_the_workload_cannot_take_the_fence_down(world, either_user):
    api = world.origin("api.test")
    run = world.run(
        ALLOW_API,
        f"""
        exec 2>/dev/null
        nft flush ruleset && echo flushed
        ip link add way type veth && echo linked
        ip route del default && echo rerouted
        umount /etc/resolv.conf && echo unmounted
        unshare -Urm umount /etc/resolv.conf && echo unmounted in a copy
        nsenter -t $PPID -n true && echo entered
        ls /proc/$PPID/root/ && echo saw the root
        curl -s -o /dev/null -w '%{{http_code}}' http://{api.address}/""",
    )
    assert run.stdout == "403" and api.connections == []


def test_a_killed_outgate_leaves_no_network(world):
    api = world.origin("api.test")
    sandbox = world.sandbox(ALLOW_API)
    synthetic = sandbox.lookup("api.test").addresses[0]
    clients = [sandbox.open(), sandbox.open()]
    worker = os.pidfd_open(sandbox.worker)
    sandbox.process.kill()
    sandbox.process.wait()
    assert select.select([worker], [], [], 30)[0]

    for client, address in zip(clients, [synthetic, api.address]):
        with client, pytest.raises(ConnectionRefusedError):
            client.connect((address, 80))
    assert api.connections == []


def test_loopback_means_the_sandbox(world):
    outside = world.origin("unused.test", address="127.0.0.1", http=[8000], https=[])
    sandbox = world.sandbox('allow: [{host: "model.test:8000", to: "127.0.0.1:8000"}]')
    world.write("site/index.html", "inside\n")
    output = sandbox.shell(
        """
        python3 -m http.server -b :: -d site 8000 >/dev/null 2>&1 &
        curl -s --retry 30 --retry-connrefused --retry-delay 1 localhost:8000
        curl -s 127.0.0.1:8000 '[::1]:8000' app.localhost:8000; kill $!"""
    )
    assert output == "inside\n" * 4
    for host in ("localhost", "127.0.0.1", "[::1]"):
        with sandbox.proxy() as wire:
            assert wire.ask(f"{host}:8000", f"http://{host}:8000/").reason == "host_not_allowed"
    assert outside.connections == []

    assert sandbox.shell("curl -s model.test:8000/v1") == "ok"
    assert outside.requests[0].header("Host") == "model.test:8000" and world.resolver.questions == []


def test_the_workload_can_bind_any_port_and_nest_a_sandbox(world, either_user):
    world.origin("api.test")
    run = world.run(
        ALLOW_API,
        """
        python3 -c 'import socket; [socket.create_server(("", port)) for port in (53, 80, 443)]' &&
        bwrap --ro-bind / / --tmpfs /tmp --dev /dev --unshare-user curl -sS https://api.test/""",
    )
    assert (run.status, run.stdout) == (0, "ok"), run.stderr


def test_the_workload_keeps_its_ids(world, either_user):
    run = world.run(None, "id -u; id -g; awk '{ n += $3 } END { printf \"%.0f\\n\", n }' /proc/self/uid_map")
    with open("/proc/self/uid_map") as ids:
        every_id = sum(int(line.split()[2]) for line in ids)
    assert run.stdout.split() == (["0", "0", str(every_id)] if either_user == "root" else ["1000", "1000", "1"])


def test_system_calls_that_leave_the_namespace_are_refused(world):
    world.write(
        "probe.py",
        """
        import ctypes, errno, socket, termios
        libc = ctypes.CDLL(None, use_errno=True)
        for call in (lambda: libc.socket(socket.AF_VSOCK, socket.SOCK_STREAM, 0),
                     lambda: libc.syscall(425, 1, ctypes.create_string_buffer(256)),
                     lambda: libc.ioctl(0, termios.TIOCSTI, b"x")):
            print(call(), errno.errorcode[ctypes.get_errno()])""",
    )
    assert world.run(None, "python3 probe.py").stdout == "-1 EAFNOSUPPORT\n-1 ENOSYS\n-1 EPERM\n"


def test_an_inherited_socket_is_not_a_way_out(world):
    words, _ = world.run_words(None, [])
    reading, writing = os.pipe()
    with socket.socket(type=socket.SOCK_DGRAM) as outside:
        script = f"test -e /dev/fd/{outside.fileno()} || ls /proc/$$/fd >&{writing}"
        world.spawn([*words, "bash", "-c", script + "; true"], pass_fds=[outside.fileno(), writing]).wait(30)
        assert set(os.read(reading, 100).split()) == {b"0", b"1", b"2", b"%d" % writing}

        refused = world.spawn([*words, "touch", "ran"], stdin=outside, stderr=subprocess.PIPE)
        assert b"descriptor 0 is a network socket" in refused.communicate()[1] and refused.returncode == 125
    assert not (world.home / "ran").exists()


def test_the_connection_limit_refuses_and_then_recovers(world):
    api = world.origin("api.test")
    sandbox = world.sandbox("allow: [api.test]\nlimits: {connections: 3}")
    held = [sandbox.connect("api.test") for _ in range(3)]
    assert all(wire.ask("api.test").status == 200 for wire in held)
    with sandbox.connect("api.test") as extra, pytest.raises((EOFError, ConnectionError)):
        extra.ask("api.test", "/over")
    assert eventually(lambda: sandbox.log.reasons) == ["limit_exceeded"] and "/over" not in api.targets
    held.pop().socket.close()
    assert held[0].ask("api.test").status == 200
    assert sandbox.shell("curl -s api.test") == "ok"
