"""Warnings for likely slips, and hints that work when they are followed as printed."""

import re

import pytest

from world.daemon import Daemon
from world.git import GitServer


@pytest.mark.parametrize(
    "flags, advice",
    [
        (["--allow", "npm"], "did you mean `packages:npm`"),
        (["--allow", "anthropic"], "did you mean `service:anthropic`"),
        (["--allow", "git.test:22"], "git:HOST/OWNER/REPO"),
        (["--allow", "db.test:5432"], "tunnel: tcp"),
        (["--allow", "service:openai"], "no credential is bound"),
        (["--credential", "github"], "no rule allows a host of `github`"),
    ],
)
def test_a_likely_slip_is_warned_of_at_the_start(world, flags, advice):
    world.env["GH_TOKEN"] = "ghp_made-up"
    run = world.run(None, "true", *flags)
    assert run.status == 0 and re.search("warning: .*" + re.escape(advice), run.stderr), run.stderr


def test_the_advice_for_a_push_that_is_written_wrongly_loads(world):
    done = world.outgate("check", "--allow", "git:git.test/acme/app push")
    rule = re.search(r"as in (\{.*\})", done.stderr)[1]
    assert world.outgate("check", world.write("policy.yaml", f"allow: [{rule}]")).status == 0
    done = world.outgate("check", world.write("policy.yaml", "allow: [{git: git.test/acme/app, push: true}]"))
    assert done.status == 2 and "write `refs/heads/*`" in done.stderr


def test_the_hint_for_a_refused_push_allows_the_push(world):
    GitServer(world, "git.test", "acme/app", "acme/other")
    push = "git -C source push -q https://git.test/acme/other.git HEAD:new"
    rule = re.search(r"add (\{git.*\}) to", world.run("allow: ['git:git.test/acme/app']", push).stderr)[1]
    assert world.run(f"allow: [{rule}]", push).status == 0


def test_the_hint_for_ssh_names_the_git_rule_first(world):
    run = world.run("allow: [git.test]", "exec 3<>/dev/tcp/git.test/22; echo SSH-2.0-x >&3; cat <&3")
    assert re.search("for git, --allow 'git:git.test/OWNER/REPO'.*tunnel", run.stderr), run.stderr


def test_an_update_says_what_it_dropped(world):
    daemon = Daemon(world)
    daemon.create("a", "allow: [old.test, kept.test]\ndeny: ['DELETE kept.test']")
    done = world.outgate("session", "update", "a", "--control", daemon.path, "--allow", "kept.test")
    assert re.findall("drops: (.*)", done.stderr) == ["deny DELETE kept.test", "allow old.test"]


def test_every_mistake_of_a_policy_is_shown(world):
    text = "credentials:\n  a: {}\nallow:\n  - {hosts: a.test}\n  - fine.test\n  - GTE b.test\nlimits: {idle: soon}\n"
    done = world.outgate("check", world.write("policy.yaml", text))
    assert done.status == 2 and re.findall(r"policy.yaml:(\d+)", done.stderr) == ["2", "4", "6", "7"]
    done = world.outgate("check", world.write("policy.yaml", "allow:\n" + "".join(f"- G{n} a\n" for n in range(99))))
    assert len(done.stderr.splitlines()) == 21
