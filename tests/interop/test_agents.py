"""Coding agents as people run them: in a terminal, from an empty home folder, with tool calls."""

import contextlib
import json
import re
import time

import pexpect
import pyte
import pytest

import models
from servers import AS_TESTER, HEAVY, INSTALLED, add_tester
from world.run import AuditLog

REAL = "made-up-0123456789-0123456789-0123456789"
FETCH = "curl -sS https://docs.test/by-shell -o fetched.txt"
ENTER, UP, DOWN = "\r", "\x1b[A", "\x1b[B"
PATIENCE = 120
TASK = ["Do the task", ENTER]


def converse(world, provider, command, answers, more=""):
    """Types each answer once, when the screen shows its question, until the model is done. Gives the log."""
    add_tester(world)
    (world.home / "project").mkdir()
    log = AuditLog(world.logs / "run.jsonl")
    policy = world.write("policy.yaml", f"allow: [{{service: {provider}, {more}}}, GET docs.test]")
    rules = ["--credential", provider, "--policy", policy]
    words = [*AS_TESTER, world.outgate_path, "run", *world.reach, *rules, "--audit", log.path, "--", *command]
    env = world.env | {"TERM": "xterm-256color", "LANG": "C.UTF-8", "PATH": f"{INSTALLED}/bin:{world.env['PATH']}"}
    screen = pyte.Screen(140, 50)
    program = pexpect.spawn(
        words[0], list(map(str, words[1:])), env=env, cwd=world.home / "project", dimensions=(50, 140)
    )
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
    program.terminate(force=True)
    return log


def check(world, log, api):
    assert (world.home / "project/fetched.txt").read_text() == "ok"
    assert all(REAL in str(request.fields) for request in api.requests)
    assert not [reason for reason in log.reasons if reason != "host_not_allowed"]
    (session,) = json.loads(world.outgate("audit", "report", "--format=json", log.path).stdout)["sessions"]
    assert session["findings"] == []


@pytest.fixture(autouse=True)
def docs(world):
    return world.origin("docs.test")


def test_claude_code(world, docs):
    calls = ("Bash", {"command": FETCH}), ("WebFetch", {"url": "https://docs.test/by-tool", "prompt": "Read it"})
    api = world.origin("api.anthropic.com", handler=models.stand_in(models.anthropic, *calls))
    world.env["ANTHROPIC_API_KEY"] = "sk-ant-api03-" + REAL
    answers = {
        "text style": [ENTER],
        "custom API key": [UP, ENTER],
        "Press Enter to continue": [ENTER],
        "trust this folder": [DOWN, ENTER],
        "for shortcuts|shift.tab": TASK,
    }
    program = next(INSTALLED.glob("npm/node_modules/@anthropic-ai/claude-code-linux-*/claude"))
    check(
        world,
        converse(world, "anthropic", [program, "--permission-mode=default", "--allowedTools=Bash,WebFetch"], answers),
        api,
    )
    assert docs.targets == ["/by-shell", "/by-tool"]


def test_codex(world):
    api = world.origin("api.openai.com", handler=models.stand_in(models.openai, ("exec_command", {"cmd": FETCH})))
    world.env["OPENAI_API_KEY"] = "sk-" + REAL
    answers = {
        "Sign in another way": ["3"],
        "own API key|> 1. .*API key": [ENTER],
        "Paste or type": [ENTER],
        "[Tt]rust": [ENTER],
        "for shortcuts": TASK,
    }
    program = [INSTALLED / "npm/node_modules/.bin/codex", "--sandbox=danger-full-access"]
    check(world, converse(world, "openai", program, answers, "server_fetch: [web_search]"), api)


@pytest.mark.heavy
def test_gemini_cli(world):
    handler = models.stand_in(models.google, ("run_shell_command", {"command": FETCH}))
    api = world.origin("generativelanguage.googleapis.com", handler=handler)
    world.env["GEMINI_API_KEY"] = "AIza" + REAL
    answers = {
        "trust the files": [ENTER],
        "authenticate": [ENTER],
        "Enter Gemini API Key": [ENTER],
        "Allow once": [ENTER],
        "Type your message": TASK,
    }
    check(world, converse(world, "google", [HEAVY / "npm/node_modules/.bin/gemini"], answers), api)


@pytest.mark.heavy
def test_opencode(world):
    handler = models.stand_in(models.anthropic, ("bash", {"command": FETCH, "description": "Fetch"}))
    api = world.origin("api.anthropic.com", handler=handler)
    world.env["ANTHROPIC_API_KEY"] = "sk-ant-api03-" + REAL
    program = sorted(HEAVY.glob("npm/node_modules/opencode-linux-*/bin/opencode"), key=lambda path: len(str(path)))[0]
    check(world, converse(world, "anthropic", [program], {"Ask anything": TASK}), api)
