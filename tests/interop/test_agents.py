"""Coding agents as people run them: in a terminal, from an empty home folder, with tool calls."""

import json

import pytest

import models
import terminal
from servers import AS_TESTER, HEAVY, INSTALLED, add_tester
from terminal import DOWN, ENTER, TASK, UP
from world.run import AuditLog

REAL = "made-up-0123456789-0123456789-0123456789"
FETCH = "curl -sS https://docs.test/by-shell -o fetched.txt"


def converse(world, provider, command, answers, more=""):
    """Gives the log."""
    add_tester(world)
    (world.home / "project").mkdir()
    log = AuditLog(world.logs / "run.jsonl")
    policy = world.write("policy.yaml", f"allow: [{{service: {provider}, {more}}}, GET docs.test]")
    rules = ["--credential", provider, "--policy", policy]
    words = [*AS_TESTER, world.outgate_path, "run", *world.reach, *rules, "--audit", log.path, "--", *command]
    terminal.converse(world, words, world.home / "project", answers)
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
