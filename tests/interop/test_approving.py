"""Approvals with the real Claude Code in tmux, and with the real Open Policy Agent."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import models
from servers import AS_TESTER, INSTALLED, add_tester
from world.approvals import Approver, Tmux

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_one_key_in_watch_lets_claude_code_go_on_in_the_same_turn(world):
    add_tester(world)
    world.launcher = AS_TESTER
    docs = world.origin("docs.test")
    call = ("Bash", {"command": "curl -sS https://docs.test/guide -o fetched.txt"})
    world.origin("api.anthropic.com", handler=models.stand_in(models.anthropic, call))
    world.env["ANTHROPIC_API_KEY"] = "sk-ant-api03-made-up-0123456789-0123456789"
    project = world.write("project/README", "").parent
    claude = next(INSTALLED.glob("npm/node_modules/@anthropic-ai/claude-code-linux-*/claude"))
    rules = ["--profile", "workspace", "--profile", "claude", "--unlisted", "ask", "--session", "agent"]
    tmux = Tmux(world)
    # One server holds both, so that they share a user namespace as they would on a desk.
    words = [
        world.outgate_path,
        "run",
        *world.reach,
        *rules,
        "--",
        claude,
        "--permission-mode=default",
        "--allowedTools=Bash",
    ]
    tmux.start("agent", *words, width=140, height=50, folder=project)
    tmux.start("watch", world.outgate_path, "watch")
    for question, keys in (
        ("text style", ["Enter"]),
        ("custom API key", ["Up", "Enter"]),
        ("Press Enter", ["Enter"]),
        ("trust this folder", ["Down", "Enter"]),
    ):
        tmux.wait_for("agent", question, 120)
        for key in keys:
            tmux.settle("agent")
            tmux.press("agent", key)
    tmux.wait_for("agent", "for shortcuts", 120)
    tmux.press("agent", "Do the task")
    tmux.settle("agent")
    tmux.press("agent", "Enter")
    tmux.wait_for("watch", "what   GET https://docs.test/guide", 120)
    assert docs.connections == [] and "docs.test" not in world.resolver.questions
    tmux.press("watch", "y")
    tmux.wait_for("agent", models.DONE, 120)
    assert (project / "fetched.txt").read_text() == "ok"


def test_open_policy_agent_allows_refuses_and_defers(world):
    origin = world.origin("docs.python.org")
    server = [INSTALLED / "bin/opa", "run", "--server", "--skip-version-check", "--addr", "127.0.0.1:8181"]
    world.daemon([*server, EXAMPLES / "decider.rego"], "127.0.0.1", 8181)
    sandbox = world.sandbox(None, "--policy", shutil.copy(EXAMPLES / "decider.yaml", world.home))
    assert sandbox.ask("docs.python.org").status == 200
    assert sandbox.ask("docs.python.org", method="DELETE").reason == "approval_denied"
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(sandbox.ask, "docs.python.org", method="PUT", body=b"text")
        assert Approver(world).answer("allow")["method"] == "PUT" and reply.result().status == 200
    assert [record["approval"]["by"] for record in sandbox.log.crossings()] == ["decider", "decider", "uid:0"]
    assert [request.method for request in origin.requests] == ["GET", "PUT"]
