"""Kubernetes in the world: the API server, and a node with the real kubelet and containerd."""

import hashlib
import io
import json
import subprocess
import tarfile
from pathlib import Path

import engines
from servers import INSTALLED, run
from world import isolation
from world.run import eventually

PAUSE = "localhost/pause:1"


def api_server(world):
    """Gives kubectl's words."""
    world.daemon([INSTALLED / "bin/etcd", "--unsafe-no-fsync"], "127.0.0.1", 2379)
    certificate, key = world.authority.issue("127.0.0.1")
    flags = {
        "etcd-servers": "http://127.0.0.1:2379",
        "bind-address": "127.0.0.1",
        "advertise-address": "192.0.2.1",
        "service-cluster-ip-range": "198.51.100.0/24",
        "tls-cert-file": certificate,
        "tls-private-key-file": key,
        "service-account-issuer": "https://cluster.test",
        "service-account-key-file": certificate,
        "service-account-signing-key-file": key,
        "token-auth-file": world.write("tokens", "made-up,tester,1,system:masters"),
        "disable-admission-plugins": "ServiceAccount",
    }
    world.daemon(
        [INSTALLED / "bin/kube-apiserver", *(f"--{name}={value}" for name, value in flags.items())], "127.0.0.1", 6443
    )
    cluster = {"server": "https://127.0.0.1:6443", "certificate-authority": str(world.authority.certificate)}
    settings = {
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": "made-up"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    kubectl = [INSTALLED / "bin/kubectl", f"--kubeconfig={world.write('kubeconfig', json.dumps(settings))}"]
    eventually(lambda: world.execute([*kubectl, "get", "namespace", "default"]).status == 0, 120)
    return kubectl


def import_images(world, archive):
    run(world, "ctr", "-n", "k8s.io", "images", "import", "--snapshotter=native", archive)


def load_image(world, name, layer, **config):
    data = Path(layer).read_bytes()
    digests = {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(data).hexdigest()]}
    about = {"os": "linux", "architecture": "amd64", "rootfs": digests, "config": config}
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    with tarfile.open(world.root / "load.tar", "w") as archive:
        for file, content in (("config.json", about), ("manifest.json", manifest), ("layer.tar", data)):
            entry, content = tarfile.TarInfo(file), content if content is data else json.dumps(content).encode()
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    import_images(world, world.root / "load.tar")


def start_node(world, resolver):
    """The kubelet would change the machine's kernel settings, so it gets stand-ins for those."""
    engines.keep_state_in_the_world()
    isolation.system("mount", "-n", "-t", "tmpfs", "world", "/var/log")
    for folder in ("/proc/sys/vm", "/proc/sys/kernel"):
        isolation.system("mount", "-n", "--bind", "-o", "ro", folder, folder)
    for name, wanted in (("vm/overcommit_memory", 1), ("kernel/panic", 10), ("kernel/panic_on_oops", 1)):
        isolation.cover(f"/proc/sys/{name}", f"{wanted}\n")
    isolation.system("mount", "-n", "--make-rshared", "/var/lib")
    world.env["PATH"] = f"{engines.DOCKER}/bin:{world.env['PATH']}"
    addresses = {"type": "host-local", "subnet": "203.0.113.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
    network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": addresses}]}
    world.write("cni/pods.conflist", json.dumps(network))
    runtime = f"""
        version = 2
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{PAUSE}"
        restrict_oom_score_adj = true
        containerd.snapshotter = "native"
        cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{world.home}/cni"}}"""
    kubelet = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "oomScoreAdj": 0,
        "evictionHard": {"memory.available": "1Mi"},
        "syncFrequency": "2s",
        "resolvConf": str(world.write("resolv.conf", f"nameserver {resolver}")),
    }

    def start(program, *words):
        with (world.logs / f"{Path(program).name}.txt").open("w") as log:
            return world.spawn([program, *words], stdout=log, stderr=subprocess.STDOUT)

    start("containerd", "--config", world.write("containerd.toml", runtime))
    eventually(lambda: Path("/run/containerd/containerd.sock").exists(), 60)
    probe = engines.image_archive(world)
    load_image(world, PAUSE, probe, Entrypoint=["/bin/sleep", "3600"])
    load_image(world, engines.IMAGE + ":1", probe, Env=["PATH=/bin:/usr/bin"])
    access = f"--kubeconfig={world.home}/kubeconfig"
    start(INSTALLED / "bin/kube-controller-manager", access, "--controllers=job", "--leader-elect=0", "--secure-port=0")
    settings = world.write("kubelet.json", json.dumps(kubelet))
    node = start(
        INSTALLED / "bin/kubelet", access, "--config", settings, "--hostname-override=node", "--node-ip=192.0.2.1"
    )
    # A container's shim outlives containerd.
    stop = "for id in $(ctr -n k8s.io tasks ls -q); do ctr -n k8s.io tasks rm -f $id; done"
    world.at_end(lambda: (node.kill(), world.execute(["sh", "-c", stop])))
