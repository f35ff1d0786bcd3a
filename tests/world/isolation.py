"""Cuts the calling process off from the machine's network, resolver and sockets."""

import ctypes
import functools
import os
import subprocess
import tempfile
from pathlib import Path

CLONE_FS, CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x200, 0x20000, 0x10000000, 0x40000000
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
NETWORK, NETWORK6 = "192.0.2.0/24", "2001:db8::/64"


def unshare(flags: int) -> None:
    if ctypes.CDLL(None, use_errno=True).unshare(flags) != 0:
        raise OSError(ctypes.get_errno(), "cannot make the test world's namespaces; try `build/outgate doctor`")


def system(*command: str, stdin: str = "") -> None:
    subprocess.run(command, check=True, env={"PATH": PATH}, input=stdin, text=True, timeout=30)


def cover(path: str, content: str) -> None:
    """Replaces a file's content in this mount namespace alone."""
    source = Path(tempfile.mkdtemp(dir="/run")) / "content"
    source.write_text(content)
    target = Path(path).resolve()
    if not target.exists():  # A link into the /run that has been emptied.
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch()
    system("mount", "-n", "--bind", str(source), str(target))


def isolate() -> None:
    """Call once, before any thread starts. An ordinary user becomes root of a user namespace."""
    user, group = os.geteuid(), os.getegid()
    unshare(CLONE_NEWNS | CLONE_NEWNET | (CLONE_NEWUSER if user != 0 else 0))
    if user != 0:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {user} 1")
        Path("/proc/self/gid_map").write_text(f"0 {group} 1")
    system("mount", "-n", "--make-rprivate", "/")


@functools.cache
def first_mounts() -> int:
    """The mount namespace as it was before any world changed it."""
    return os.open("/proc/thread-self/ns/mnt", os.O_RDONLY)


def new_network() -> None:
    """Gives this thread, and what it starts from now on, a fresh network with only the world's addresses."""
    folder = os.getcwd()
    unshare(CLONE_FS)
    if ctypes.CDLL(None, use_errno=True).setns(first_mounts(), CLONE_NEWNS) != 0:
        raise OSError(ctypes.get_errno(), "cannot leave the last world's mounts")
    os.chdir(folder)
    unshare(CLONE_NEWNET | CLONE_NEWNS)
    system(
        "ip",
        "-batch",
        "-",
        stdin=f"link set lo up\naddress add 192.0.2.1/24 dev lo\n" f"route add local {NETWORK6} dev lo\n",
    )
    Path("/proc/sys/net/ipv6/ip_nonlocal_bind").write_text("1")
    Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")
    system("mount", "-n", "-t", "tmpfs", "-o", "mode=0755", "world", "/run")
    for sockets in ("/tmp/outgate-sessions-0", "/tmp/outgate-sessions-1000"):  # Root's, and the tests' ordinary user's.
        system("mount", "-n", "-t", "tmpfs", "-o", "mode=0700,X-mount.mkdir=0700", "world", sockets)
    cover("/etc/resolv.conf", "nameserver 127.0.0.1\n")
    cover("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n")
