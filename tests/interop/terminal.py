"""A full-screen program in a terminal, with someone to answer it."""

import contextlib
import re
import time

import pexpect
import pyte

import models
from servers import INSTALLED

ENTER, UP, DOWN = "\r", "\x1b[A", "\x1b[B"
PATIENCE = 120
TASK = ["Do the task", ENTER]


def converse(world, words, folder, answers):
    """Types each answer once, when the screen shows its question, until the model is done."""
    env = world.env | {"TERM": "xterm-256color", "LANG": "C.UTF-8", "PATH": f"{INSTALLED}/bin:{world.env['PATH']}"}
    screen = pyte.Screen(140, 50)
    program = pexpect.spawn(words[0], list(map(str, words[1:])), env=env, cwd=folder, dimensions=(50, 140))
    screen.write_process_input = program.send
    screen.select_graphic_rendition = lambda *_, **__: None
    screen.report_device_status = lambda mode, **_: pyte.Screen.report_device_status(screen, mode)
    stream = pyte.ByteStream(screen)
    world.at_end(lambda: program.close(force=True))

    def settle():
        with contextlib.suppress(pexpect.TIMEOUT, pexpect.EOF):
            for _ in range(50):
                # The emulator lacks the keyboard protocol's sequences, and would print them.
                stream.feed(re.sub(rb"\x1b\[[<>=?][\d;]*[umq]", b"", program.read_nonblocking(1 << 16, 1)))
        return "\n".join(line.rstrip() for line in screen.display if line.strip())

    deadline, answers = time.monotonic() + PATIENCE, dict(answers)
    while models.DONE not in (shown := settle()):
        assert program.isalive() and time.monotonic() < deadline, shown
        question = next((question for question in answers if re.search(question, shown)), None)
        deadline = time.monotonic() + PATIENCE if question else deadline
        for keys in answers.pop(question, []):
            program.send(keys)
            settle()
    for keys in ("\x03", "\x03", "\x03"):
        with contextlib.suppress(OSError):
            program.send(keys)
        time.sleep(0.2)
    settle()
    program.terminate(force=True)
