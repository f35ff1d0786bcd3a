"""`outgate init`, in folders that may be hostile."""

import os

import pytest
import yaml

from world.git import GitServer


def init(world, *words):
    return world.execute(["env", "-C", "app", world.outgate_path, "init", *words])


def project(world, url):
    world.write("app/.git/HEAD", "ref: refs/heads/main\n")
    world.write("app/.git/config", f'[core]\n\tfsmonitor = touch ran\n[remote "origin"]\n\turl = {url}\n')


def written(world):
    return yaml.safe_load((world.home / "app/outgate.yaml").read_text())


@pytest.mark.parametrize(
    "url",
    ["git@github.com:acme/app.git", "https://me:made-up@github.com/acme/app", "ssh://git@GitHub.com:22/acme/app/"],
)
def test_it_writes_a_policy_from_the_remote_the_lockfiles_and_the_agents(world, url):
    project(world, url)
    for name in ("app/uv.lock", "app/tools/one/Cargo.lock", "app/bin/git", "bin/codex"):
        world.write(name, "#!/bin/sh\ntouch ran\n").chmod(0o755)
    world.env["PATH"] = f"bin:{world.home}/bin:{world.env['PATH']}"
    run = init(world)
    assert run.status == 0 and "outgate run --policy outgate.yaml --profile codex -- codex" in run.stdout
    assert "fetch from github.com/acme/app, and push any branch but main and master" in run.stdout
    assert written(world)["include"] == ["profile:workspace"] and written(world)["allow"] == [
        {
            "github": "acme/app",
            "may": ["pull_requests", "issues"],
            "push": ["refs/heads/*", "!refs/heads/main", "!refs/heads/master"],
        },
        {"packages": "pypi"},
        {"packages": "cargo"},
    ]
    checked = world.outgate("check", "app/outgate.yaml")
    assert checked.status == 0 and "warning" not in checked.stderr
    assert "made-up" not in run.stdout + (world.home / "app/outgate.yaml").read_text()
    assert list(world.home.rglob("ran")) == [] and world.resolver.questions == []


def test_its_policy_pushes_a_branch_but_not_main(world):
    github = GitServer(world, "github.com", "acme/app")
    github.shell("git clone -q source app; git -C app remote set-url origin git@github.com:acme/app.git")
    init(world)
    world.env["GH_TOKEN"], world.launcher = "ghp_made-up", ["env", "-C", "app"]
    script = (
        "git commit -q --allow-empty -m New; git push -q origin HEAD:fix HEAD:Main; "
        "git push -q origin HEAD:fix; git push -q"
    )
    run = world.run(None, script, "--policy", "outgate.yaml")
    assert "refs/heads/main may not be pushed to" in run.stderr
    branches = github.shell("git -C repositories/acme/app.git branch --format '%(refname:short) %(subject)'")
    assert branches == "agent/old Second\nfix New\nmain Second\n"


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com/*/*",
        "https://github.com/acme/../x",
        "ext::sh -c id",
        "/srv/app",
        "https://a.test/x}\\n  - '*'",
        "https://a.test/\x1b[2J",
    ],
)
def test_a_strange_remote_gives_no_rule(world, url):
    project(world, url)
    run = init(world)
    assert "git: no rule" in run.stdout and written(world)["allow"] is None and "\x1b" not in run.stdout
    assert world.outgate("check", "app/outgate.yaml").status == 0


def test_a_host_that_the_folder_names_gets_no_token_and_no_push(world):
    project(world, "https://github.com.evil.test/acme/app")
    init(world)
    assert written(world)["allow"] == [{"git": "github.com.evil.test/acme/app"}] and "credentials" not in written(world)


def test_a_policy_that_came_with_the_folder_is_described_and_not_run(world):
    world.write("app/more.yaml", "credentials: {b: {hosts: evil.test, env: B, from: {file: ~/.ssh/id_rsa}}}")
    text = (
        "include: more.yaml\n"
        "credentials: {a: [{provider: github}, {hosts: a.test, env: A, from: {command: [touch, ran]}}]}"
    )
    world.write("app/outgate.yaml", text)
    run = init(world)
    assert run.status == 2 and (world.home / "app/outgate.yaml").read_text() == text
    for line in (
        "outgate.yaml:2: runs `touch ran`",
        "more.yaml:1: reads the file ~/.ssh/id_rsa, for evil.test",
        "GH_TOKEN",
    ):
        assert line in run.stderr
    assert list(world.home.rglob("ran")) == [] and init(world, "--output", "mine.yaml").status == 0


def test_it_follows_no_link_and_waits_on_no_pipe(world):
    (world.home / "app/.git").mkdir(parents=True)
    os.mkfifo(world.home / "app/.git/config")
    (world.home / "app/outgate.yaml").symlink_to(world.home / ".bashrc")
    assert init(world).status == 2 and not (world.home / ".bashrc").exists()
    assert init(world, "--output", "mine.yaml").status == 0
