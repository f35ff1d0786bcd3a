import glob
import os

import pytest

from world import isolation


class Clock:
    """Outgate's clocks, which a test can move."""

    def __init__(self, world):
        # libfaketime keeps files there, which a confined process cannot remove.
        isolation.system("mount", "-n", "-t", "tmpfs", "clock", "/dev/shm")
        self.file = world.root / "clock"
        self.file.write_text("+0")
        world.env |= {
            "LD_PRELOAD": glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")[0],
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_TIMESTAMP_FILE": str(self.file),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }
        self.seconds = 0

    def set(self, seconds):
        self.seconds = seconds
        new = self.file.with_suffix(".new")
        new.write_text(f"{self.seconds:+}")
        os.replace(new, self.file)

    def advance(self, sandbox, seconds):
        self.set(self.seconds + seconds)
        # Each lookup makes Outgate's loop take a turn, in which it sees the new time.
        sandbox.lookup("localhost")
        sandbox.lookup("localhost")


@pytest.fixture
def clock(world):
    return Clock(world)


@pytest.fixture(params=["root", "ordinary user"])
def either_user(request, world):
    """Runs a test twice: with the world's root, and with no capability at all."""
    if request.param != "root":
        world.launcher = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
    return request.param
