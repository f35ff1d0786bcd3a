"""What needs a whole machine, in Debian guests that have no network card."""

import re
import shutil

import pytest

from servers import INSTALLED, PROGRAMS, run

BUILD = INSTALLED.parent


@pytest.mark.heavy
@pytest.mark.parametrize("release, parts", [("bookworm", ["unit", "tarball"]), ("trixie", ["profile", "tarball"])])
def test_the_package_with_systemd_and_the_tarball_with_apparmor(world, release, parts):
    guest, payload = BUILD / "guests" / release, world.home / "payload"
    payload.mkdir()
    for path in [PROGRAMS / "guest.sh", *BUILD.glob("outgate_*.deb"), *BUILD.glob("outgate-*.tar.gz")]:
        shutil.copy(path, payload)
    run(world, "mkfs.ext4", "-q", "-d", payload, "payload.img", "100M")
    job = "mount /dev/vdb /mnt; cd /mnt; bash guest.sh >/dev/ttyS0 2>&1"
    kernel = f"""root=/dev/vda rw console=ttyS0 quiet panic=-1 systemd.run="sh -c '{job}'" """
    kernel += " ".join(f"systemd.run_{end}_action=poweroff-immediate" for end in ("success", "failure"))
    words = "qemu-system-x86_64 -accel tcg -cpu max -m 1024 -nographic -no-reboot -nic none -snapshot".split()
    for disk in (guest / "disk", "payload.img"):
        words += ["-drive", f"file={disk},format=raw,if=virtio"]
    said = run(world, *words, "-kernel", guest / "vmlinuz", "-initrd", guest / "initrd.img", "-append", kernel)
    assert re.findall(r"^PASSED the (\w+)", said, re.MULTILINE) == parts, said[-4000:]
