"""Runs a load on each contestant for the same stretch of time, letting only one of them run at any moment.

A shared machine's speed changes from second to second. Turns of 50 ms give every contestant the same machine.
"""

import contextlib
import itertools
import os
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Sequence

from contestants import Contestant
from world.run import eventually

TURN = 0.05


def send(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def take_turns(field: Sequence[Contestant], program: str, url: str) -> list[tuple[str, float]]:
    """Gives each one's output, and the CPU-seconds that it spent. The program must end by itself."""
    before = [one.cpu_seconds() for one in field]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(field)) as pool:
        files = [Path(folder) / str(number) for number in range(len(field))]
        loads = [
            pool.submit(one.load, f"""sh -c 'echo $$ >{file}; kill -STOP $$; exec "$@"' - {program}""", url)
            for one, file in zip(field, files)
        ]
        eventually(lambda: all(file.exists() and file.read_text() for file in files))
        for load, pid in itertools.cycle(zip(loads, (int(file.read_text()) for file in files))):
            if all(each.done() for each in loads):
                break
            if not load.done():
                send(pid, signal.SIGCONT)
                time.sleep(TURN)
                send(pid, signal.SIGSTOP)
    return [(load.result(), one.cpu_seconds() - start) for load, one, start in zip(loads, field, before)]
