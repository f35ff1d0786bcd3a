"""Real runtimes behind the fence, and the files in deploy/."""

import glob
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import cluster
from servers import INSTALLED, run
from world.daemon import Daemon
from world.manual import EXAMPLES, NEED_A_TAP, run_example
from world.run import eventually

DEPLOY = Path(__file__).parents[2] / "deploy"
POLICY = "allow: [api.test/ok]"
BOTH = "wget -qO- http://api.test/ok; wget -qO- http://api.test/no 2>&1"


def root_folder(world, folder="bundle/rootfs"):
    world.write(f"{folder}/etc/resolv.conf", "nameserver 192.0.2.53\n")
    (world.home / folder / "bin").mkdir()
    shutil.copy("/bin/busybox", world.home / folder / "bin")
    for name in run(world, "busybox", "--list").split():
        if name != "busybox":
            (world.home / folder / "bin" / name).symlink_to("busybox")
    return world.home / folder


def bundle(world, namespaces, **more):
    root_folder(world)
    process = {
        "args": ["/bin/sh", "-c", f"echo ran; {BOTH}"],
        "cwd": "/",
        "env": ["PATH=/bin"],
        "user": {"uid": 0, "gid": 0},
    }
    mounts = [{"destination": "/proc", "type": "proc", "source": "proc"}]
    linux = {"namespaces": [{"type": kind} for kind in namespaces.split()]}
    config = {
        "ociVersion": "1.0.2",
        "root": {"path": "rootfs"},
        "process": process,
        "mounts": mounts,
        "linux": linux,
        **more,
    }
    world.write("bundle/config.json", json.dumps(config))


def assert_fenced(output, api):
    assert "ok" in output and "403 Outgate: request_not_allowed" in output and api.targets == ["/ok"], output


@pytest.mark.parametrize("session", ["job", "unknown"])
def test_runc_starts_a_container_only_through_the_hook(world, session):
    api, daemon = world.origin("api.test"), Daemon(world)
    daemon.create("job", POLICY)
    shipped = json.loads((DEPLOY / "oci-hook.json").read_text())
    hook = {**shipped["hook"], "path": world.outgate_path, "env": [f"OUTGATE_CONTROL={daemon.path}"]}
    bundle(world, "network mount pid", hooks={shipped["stages"][0]: [hook]}, annotations={"outgate.session": session})
    done = world.execute(["runc", "--root", "state", "run", "--bundle", "bundle", world.root.name])
    if session == "unknown":
        assert done.status != 0 and "ran" not in done.stdout and "no session `unknown`" in done.stderr
    else:
        assert_fenced(done.stdout + done.stderr, api)
        eventually(lambda: daemon.call("GET", "job").status == 404)


def test_gvisor_inside_a_fenced_namespace(world):
    api, daemon = world.origin("api.test"), Daemon(world)
    # busybox's wget trips over a fault in this runsc's blocking reads.
    curl = ["curl", "-si", "http://api.test/ok", "http://api.test/no"]
    process = {"args": curl, "cwd": "/", "env": ["PATH=/usr/bin"], "user": {"uid": 0, "gid": 0}}
    bundle(world, "mount pid", root={"path": "/", "readonly": True}, process=process)
    runsc = "runsc --root state --network=host --ignore-cgroups run --bundle bundle job"
    assert_fenced(daemon.sandbox("job", POLICY).shell(runsc), api)


def test_a_qemu_guest_behind_a_tap(world):
    api, daemon = world.origin("api.test"), Daemon(world)
    kernel = sorted(glob.glob(f"{INSTALLED}/kernel/boot/vmlinuz-*"))[-1]
    root = root_folder(world, "guest")
    modules = (
        "virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci failover net_failover virtio_net"
    )
    for module in modules.split():
        for path in (INSTALLED / "kernel").rglob(f"{module}.ko"):
            shutil.copy(path, root)
    network = "ip link set eth0 up; ip address add 198.51.100.2/24 dev eth0; ip route add default via 198.51.100.1"
    world.write(
        "guest/init", f"#!/bin/sh\nfor m in {modules}; do insmod /$m.ko; done\n{network}\n{BOTH}\npoweroff -f"
    ).chmod(0o755)
    run(world, "sh", "-c", "cd guest; find . | busybox cpio -o -H newc > ../initrd")

    holder = world.agent(["unshare", "-n"])
    holder.shell("ip tuntap add tap0 mode tap; ip address add 198.51.100.1/24 dev tap0; ip link set tap0 up")
    daemon.create("vm", POLICY)
    daemon.must("POST", "vm/attach", {"pid": holder.process.pid, "guest": "tap0"})
    output = holder.shell(
        f"timeout 100 qemu-system-x86_64 -accel tcg -m 256 -nographic -no-reboot -kernel {kernel} -initrd initrd "
        "-append 'console=ttyS0 quiet panic=-1' -nic tap,ifname=tap0,script=no,model=virtio-net-pci"
    )
    assert_fenced(output, api)


def test_a_real_kube_apiserver_accepts_the_pod(world):
    kubectl = cluster.api_server(world)
    run(world, *kubectl, "apply", "--validate=strict", "-f", DEPLOY / "pod.yaml")
    sidecar = json.loads(run(world, *kubectl, "get", "pod", "agent", "-o", "json"))["spec"]["initContainers"][0]
    assert sidecar["restartPolicy"] == "Always"
    world.write(
        "policy.yaml",
        run(world, *kubectl, "get", "configmap", "outgate-policy", "-o", r"jsonpath={.data.policy\.yaml}"),
    )
    assert world.outgate("check", "policy.yaml").status == 0 and world.outgate(*sidecar["args"], "--help").status == 0


def test_promtool_accepts_the_alerts_and_the_metrics(world):
    assert "SUCCESS" in run(world, "promtool", "check", "rules", DEPLOY / "alerts.yaml")
    Daemon(world, "--metrics", "127.0.0.1:9464").sandbox("job", "").lookup("no.test")
    text = run(world, "curl", "-s", "127.0.0.1:9464/metrics")
    subprocess.run(["promtool", "check", "metrics"], input=text.encode(), env=world.env, check=True)
    used = set(re.findall(r"outgate_\w+", (DEPLOY / "alerts.yaml").read_text()))
    assert len(used) >= 2 and all(f"\n{name}" in text for name in used)


def test_the_manuals_example_of_a_microvm(world):
    (name,) = NEED_A_TAP
    run_example(world, EXAMPLES[name])
