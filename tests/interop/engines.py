"""Podman and Docker in the world, each with an image that is made of this machine's busybox and curl."""

import re
import shutil
from pathlib import Path

import servers
from world import isolation
from world.run import eventually

IMAGE = "localhost/probe"
DOCKER = servers.INSTALLED / "docker/usr"


def image_archive(world):
    """It has no CA store. With `--entrypoint curl`, it needs no shell either."""
    root = world.root / "image"
    for path in ["/bin/busybox", "/usr/bin/curl", *re.findall(r"/\S+", servers.run(world, "ldd", "/usr/bin/curl"))]:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])
    for name in set(servers.run(world, "busybox", "--list").split()) - {"busybox"}:
        (root / "bin" / name).symlink_to("busybox")
    return shutil.make_archive(str(root), "tar", root)


def keep_state_in_the_world():
    for folder in ("/var/lib", "/dev/shm", "/opt", "/etc/cni"):
        if Path(folder).is_dir():
            isolation.system("mount", "-n", "-t", "tmpfs", "world", folder)


def podman(world):
    keep_state_in_the_world()
    settings = """
        [containers]
        default_ulimits = []
        [engine]
        runtime = "runc"
        cgroup_manager = "cgroupfs"
        events_logger = "file"
        """
    world.env |= {"CONTAINERS_CONF": str(world.write("containers.conf", settings)), "STORAGE_DRIVER": "vfs"}
    return "podman"


def rootless_podman(world):
    podman(world)
    servers.add_tester(world)
    for path in ("/etc/subuid", "/etc/subgid"):
        isolation.cover(path, "tester:100000:65536\n")
    isolation.system("mkdir", "-pm700", "/run/user/1000")
    isolation.system("chown", "-R", "1000:1000", str(world.root), "/run/user/1000")
    world.root.chmod(0o755)
    world.env["XDG_RUNTIME_DIR"] = "/run/user/1000"
    world.outgate_path = shutil.copy(world.outgate_path, world.root)
    world.launcher = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"]
    return "podman"


def docker(world):
    keep_state_in_the_world()
    world.env["PATH"] = f"{DOCKER}/bin:{DOCKER}/sbin:{world.env['PATH']}"
    options = "--iptables=false --ip6tables=false --ip-forward=false --bridge=none --storage-driver=vfs"
    with (world.logs / "dockerd.txt").open("w") as log:
        daemon = world.spawn(["dockerd", *options.split(), "--config-file", world.write("d.json", "{}")], stderr=log)
    world.at_end(lambda: (daemon.terminate(), daemon.wait(60)))
    eventually(lambda: daemon.poll() is not None or world.execute(["docker", "info"]).status == 0, 60)
    assert daemon.poll() is None, (world.logs / "dockerd.txt").read_text()
    return "docker"


def start(world, kind):
    """Gives the engine's program."""
    archive = image_archive(world)
    program = kind(world)
    servers.run(world, *world.launcher, program, "import", "--change", "ENV PATH=/bin:/usr/bin", archive, IMAGE)
    return program
