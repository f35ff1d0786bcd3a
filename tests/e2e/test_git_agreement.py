"""Outgate and git's own server read generated pushes alike."""

import hashlib
import random

from world.git import GitServer

REFS = [
    *["refs/heads/agent/{}"] * 12,
    *"refs/heads/{} refs/tags/agent/{} refs/heads/agent{} refs/heads/agent/../{} refs/heads/Agent/{} agent/{}".split(),
    *[
        "refs/heads/{}\0refs/heads/agent/a",
        "refs/heads/agent/{}\nrefs/heads/b",
        " refs/heads/{}",
        "refs/heads/agent/{}\r",
    ],
]
EMPTY_PACK = b"PACK\0\0\0\2\0\0\0\0"


def generate(pick, commit, name):
    def packet(text):
        size = len(text) + 4 + pick([0] * 40 + [-1, 1])
        return pick(["%04x"] * 12 + ["%04X", "%4x"]) % size + text

    def update(number):
        new = pick([commit] * 12 + [commit.upper(), "0" * 40])
        end = pick(["", "", "\n", "\0report-status", "\0 atomic\n"])
        return packet(f"{'0' * 40}{pick(' ' * 30 + chr(9))}{new} {pick(REFS).format(f'{name}-{number}')}{end}")

    extras = ["0000", "0001", "0004", packet("push-cert\0"), packet("push-cert-end\n"), packet(f"shallow {commit}")]
    lines = [pick([update(number)] * 8 + [pick(extras)]) for number in range(pick([1, 2, 3]))]
    return ("".join(lines) + "0000").encode() + EMPTY_PACK + hashlib.sha1(EMPTY_PACK).digest()


def test_git_updates_only_the_refs_that_were_judged(world):
    forge = GitServer(world, "git.test", "acme/app")
    git = "git -C repositories/acme/app.git"
    commit, before = forge.shell(f"{git} rev-parse main").strip(), forge.shell(f"{git} for-each-ref").splitlines()
    sandbox, pick = (
        world.sandbox("allow: [{git: git.test/acme/app, push: refs/heads/agent/*}]"),
        random.Random(1).choice,
    )
    fields = "Content-Type: application/x-git-receive-pack-request"
    for name in range(300):
        sandbox.ask("git.test", "/acme/app.git/git-receive-pack", "POST", fields, generate(pick, commit, name))
    made = {line.split("\t")[1] for line in forge.shell(f"{git} for-each-ref").splitlines() if line not in before}
    judged = {
        ref for record in sandbox.log.select(kind="http", verdict="allow") for ref in record["operation"].split()[2:]
    }
    assert len(made) > 50 and len(sandbox.log.reasons) > 50
    assert made <= judged and all(ref.startswith("refs/heads/agent/") for ref in judged)
