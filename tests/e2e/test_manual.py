"""Every shell example in the README and docs/ works. Those that need a tap are in tests/interop."""

import re

import pytest

from world.git import GitServer
from world.manual import EXAMPLES, NEED_A_TAP, ROOT, run_example


@pytest.mark.parametrize("name", [name for name in EXAMPLES if name not in NEED_A_TAP])
def test_an_example(world, name):
    run_example(world, EXAMPLES[name])


def test_getting_started(world):
    github = GitServer(world, "github.com", "acme/app")
    github.shell("git clone -q source app; git -C app remote set-url origin git@github.com:acme/app.git")
    world.write("app/package.json", "{}")
    world.write(".ssh/id_ed25519", "made-up")
    world.env["GH_TOKEN"] = "ghp_made-up"
    page = (ROOT / "docs/getting-started.md").read_text()
    run = run_example(world, "".join(re.findall(r"```sh\n(?!\./dev)(.*?)```", page, re.DOTALL)))
    # What the page shows in plain blocks is what the commands print.
    for line in "".join(re.findall(r"```text\n(.*?)```", page, re.DOTALL)).splitlines():
        assert line.replace("…", "") in run.stdout + run.stderr
    assert "id_ed25519" not in run.stdout and "agent/first" in github.shell("git -C repositories/acme/app.git branch")
