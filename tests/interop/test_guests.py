"""What needs a whole machine, in Debian guests that have no network card. tools/other_systems.sh makes them."""

import re
import shutil
import subprocess

import pytest

from servers import INSTALLED, PROGRAMS, SYSTEMS, run

BUILD = INSTALLED.parent
pytestmark = pytest.mark.heavy


def boot(world, qemu, guest, options, kernel_options):
    """Gives what the guest's console showed."""
    words = f"{qemu} {options} -accel tcg -nographic -no-reboot -nic none".split()
    words += ["-kernel", SYSTEMS / guest / "vmlinuz", "-initrd", SYSTEMS / guest / "initrd.img"]
    machine = world.spawn([*words, "-append", f"quiet panic=-1 {kernel_options}"], stdout=subprocess.PIPE)
    return machine.communicate(timeout=900)[0].decode(errors="replace")


@pytest.mark.parametrize(
    "release, steps",
    [("bookworm", ["remedies", "unit", "tarball", "clone"]), ("trixie", ["remedies", "profile", "tarball", "clone"])],
)
def test_the_unit_the_profile_and_the_readmes_first_command(world, release, steps):
    payload = world.home / "payload"
    payload.mkdir()
    for path in [PROGRAMS / "guest.sh", *BUILD.glob("outgate_*.deb"), *BUILD.glob("outgate-*.tar.gz")]:
        shutil.copy(path, payload)
    shutil.copy(SYSTEMS / f"built-on-{release}.tar.gz", payload / "from-a-clone.tar.gz")
    run(world, "mkfs.ext4", "-q", "-d", payload, "payload.img", "100M")
    job = f"mount /dev/vdb /mnt; cd /mnt; bash guest.sh {' '.join(steps)} >/dev/ttyS0 2>&1"
    kernel = f"""root=/dev/vda rw console=ttyS0 systemd.run="sh -c '{job}'" """
    kernel += " ".join(f"systemd.run_{end}_action=poweroff-immediate" for end in ("success", "failure"))
    disks = (SYSTEMS / f"guest-{release}/disk", "payload.img")
    options = "-m 1024 -snapshot " + " ".join(f"-drive file={disk},format=raw,if=virtio" for disk in disks)
    said = boot(world, "qemu-system-x86_64", f"guest-{release}", options, kernel)
    assert re.findall(r"^PASSED the (\w+)", said, re.MULTILINE) == steps, said[-4000:]


def test_the_demo_on_arm64(world):
    said = boot(world, "qemu-system-aarch64", "guest-arm64", "-M virt -cpu cortex-a72 -m 2048", "console=ttyAMA0")
    assert "aarch64" in said and "nothing else left" in said and "the demo's status is 0" in said, said[-4000:]
