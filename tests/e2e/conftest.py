import struct
import subprocess
from pathlib import Path

import pytest

from world.approvals import Approver


class Clock:
    """Outgate's clocks, which a test can move."""

    def __init__(self, world, library):
        self.file = world.root / "clock"
        self.file.write_bytes(bytes(16))
        world.env |= {"LD_PRELOAD": str(library), "CLOCK_FILE": str(self.file)}
        world.env["ASAN_OPTIONS"] = "verify_asan_link_order=0"
        self.seconds, self.moves_wall_alone = 0, False

    def set(self, seconds):
        self.seconds = seconds
        with self.file.open("r+b") as file:
            file.write(struct.pack("qq", seconds, 0 if self.moves_wall_alone else seconds))

    def advance(self, sandbox, seconds):
        self.set(self.seconds + seconds)
        # Each lookup makes Outgate's loop take a turn, in which it sees the new time.
        sandbox.lookup("localhost")
        sandbox.lookup("localhost")


@pytest.fixture(scope="session")
def clock_library(tmp_path_factory):
    library = tmp_path_factory.mktemp("clock") / "clock.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("clock.c")], check=True)
    return library


@pytest.fixture
def clock(world, clock_library):
    return Clock(world, clock_library)


@pytest.fixture
def person(world):
    return Approver(world)


@pytest.fixture(params=["root", "ordinary user"])
def either_user(request, world):
    """Runs a test twice: with the world's root, and with no capability at all."""
    if request.param != "root":
        world.launcher = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
    return request.param
