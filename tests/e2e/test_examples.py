"""Each policy in examples/ does the job that it describes, and no more."""

import shutil
from pathlib import Path

from world.git import GitServer
from world.registries import Mirror

EXAMPLES = Path(__file__).parents[2] / "examples"
ASK = 'curl -fsS -H "X-Api-Key: $ANTHROPIC_API_KEY" -d {} https://api.anthropic.com/v1/messages'
CLONE = "cd $TMPDIR && git clone -q https://github.com/acme/app && cd app && git commit -q --allow-empty -m Work"


def attempts(world, example, *commands):
    """Whether each succeeds."""
    world.env |= {"ANTHROPIC_API_KEY": "sk-ant-api03-made-up", "GH_TOKEN": "ghp_made-up"}
    sandbox = world.sandbox(None, "--policy", shutil.copy(EXAMPLES / example, world.home))
    return [sandbox.shell(f"({command}) >/dev/null 2>&1; echo $?") == "0\n" for command in commands]


def wheels(world):
    index, store = Mirror(world, "pypi.org", "/"), Mirror(world, "files.pythonhosted.org", "/")
    return [f"curl -fsS {index.pypi('requests', version, store=store)}" for version in ("2.32.3", "2.0.0")]


def test_the_coding_agent(world):
    world.origin("api.anthropic.com")
    GitServer(world, "github.com", "acme/app")
    allowed = [ASK, CLONE, "git -C $TMPDIR/app push origin HEAD:agent/fix", wheels(world)[0]]
    refused = ["git -C $TMPDIR/app push origin HEAD:main", ASK.replace("messages", "files")]
    assert attempts(world, "coding-agent.yaml", *allowed, *refused) == [True] * 4 + [False] * 2


def test_the_ci_build(world):
    GitServer(world, "github.com", "acme/app")
    shutil.copy(EXAMPLES / "requirements.txt", world.home)
    pinned, other = wheels(world)
    assert attempts(world, "ci-build.yaml", CLONE, pinned, other, "git -C $TMPDIR/app push") == [
        True,
        True,
        False,
        False,
    ]


def test_the_research_agent(world):
    world.origin("api.anthropic.com", "docs.python.org", "api.github.com")
    graphql = 'curl -fsS -H "Authorization: token $GH_TOKEN" https://api.github.com/graphql --json '
    allowed = [ASK, "curl -fsS https://docs.python.org/3/", graphql + """'{"query": "{ viewer { login } }"}'"""]
    refused = ["curl -fsS -d x https://docs.python.org/3/", graphql + """'{"query": "mutation { createIssue }"}'"""]
    assert attempts(world, "research-agent.yaml", *allowed, *refused) == [True] * 3 + [False] * 2
