"""`outgate watch`, in tmux."""

import time

import pytest

from test_approvals import ASK, start
from world.approvals import Tmux
from world.run import eventually


@pytest.fixture
def tmux(world):
    return Tmux(world)


@pytest.fixture
def api(world):
    return world.origin("api.test")


def test_each_key_answers_what_is_shown(world, api, tmux):
    sandbox = world.sandbox(ASK, "--session", "job")
    tmux.start("w", world.outgate_path, "watch")
    for key, status, span in (("y", 200, "once"), ("s", 200, "session"), ("w", 200, "session"), ("n", 403, "once")):
        wire = start(sandbox, f"/{key}", "POST", "\x1b]0;title\x07\x1b[2J")
        screen = tmux.wait_for("w", f"what   POST https://api.test/{key}")
        assert "anonymous, in the session job" in screen and "\\x1b]0;title\\x07" in screen
        tmux.press("w", key)
        assert wire.read_reply().status == status and sandbox.log.crossings()[-1]["approval"]["for"] == span
    assert "POST api.test/w" in (world.home / "policy.yaml").read_text()
    screen = tmux.wait_for("w", "POST api.test/n: approval_denied")
    assert "3 allowed, 1 refused" in screen and "in  api.test" in screen
    tmux.press("w", "q")
    eventually(lambda: world.execute(["tmux", "has-session", "-t", "w"]).status != 0)


def test_a_list_that_shifts_approves_nothing_else(world, api, tmux, person):
    sandbox = world.sandbox(ASK)
    wires = [start(sandbox, "/first")]
    tmux.start("w", world.outgate_path, "watch")
    tmux.wait_for("w", "what   GET https://api.test/first")
    wires.append(start(sandbox, "/second"))
    tmux.wait_for("w", "/second")
    person.answer("deny")
    tmux.wait_for("w", "has gone")
    tmux.press("w", "y")
    time.sleep(0.2)
    tmux.press("w", "Down")
    tmux.wait_for("w", "what   GET https://api.test/second")
    tmux.press("w", "-l", "pasted, by mistake")
    time.sleep(0.2)
    assert len(person.held()) == 1 and api.connections == []
    tmux.press("w", "y")
    assert wires[1].read_reply().status == 200


def test_a_refusal_becomes_a_rule(world, api, tmux):
    sandbox = world.sandbox("allow: [GET api.test/a]  # Mine")
    assert sandbox.ask("api.test", "/b").status == 403
    tmux.start("w", world.outgate_path, "watch")
    tmux.wait_for("w", "GET api.test/b: request_not_allowed")
    tmux.press("w", "Down")
    tmux.wait_for("w", "rule   GET api.test/b")
    tmux.press("w", "w")
    tmux.wait_for("w", "and saved in")
    assert sandbox.ask("api.test", "/b").status == 200
    assert world.outgate("check", "policy.yaml", "--request", "api.test/b").status == 0


@pytest.mark.parametrize("variables, is_coloured", [([], True), (["NO_COLOR=1"], False)])
def test_it_fits_any_size_and_heeds_no_color(world, api, tmux, variables, is_coloured):
    sandbox = world.sandbox(ASK)
    with start(sandbox, "/" + "long" * 200):
        tmux.start("w", "env", *variables, world.outgate_path, "watch")
        tmux.wait_for("w", "y allow once")
        for width, height, text in ((40, 10, "more with space"), (12, 3, "Too small"), (120, 40, "Sessions")):
            tmux("resize-window", "-t", "w", "-x", str(width), "-y", str(height))
            tmux.wait_for("w", text)
        with start(sandbox, "/next"):
            tmux.wait_for("w", "/next")
            assert ("\x1b[33m" in tmux.screen("w", "-e")) == is_coloured


def test_it_needs_a_terminal(world):
    run = world.outgate("watch")
    assert run.status == 2 and "needs a terminal" in run.stderr
