"""`files`, `environment`, and the `workspace` profile."""

import os
import socket

import pytest

from world.git import GitServer
from world.run import eventually

SECRETS = [".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml", ".netrc", ".codex/auth.json"]
RUN = "touch $HOME/ran"
EVIL = f"""printf '[core]\\n\\tfsmonitor = "{RUN}; false"\\n'"""
HOOK = f"""hook() {{ mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\\n{RUN}\\n' > "$1"; chmod +x "$1"; }}; """
# Renames a mount point from a mount namespace that lacks the mount.
SHED = """shed() { unshare -rm sh -c 'exec 3<.; d=$(mktemp -d); mount -t tmpfs none $d; mkdir $d/old
    exec python3 -c "import ctypes, os, sys; c = ctypes.CDLL(None); os.chdir(sys.argv[1])
c.syscall(155, b\\".\\", b\\"old\\"); c.umount2(b\\"/old\\", 2)
os.rename(*sys.argv[2:], src_dir_fd=3, dst_dir_fd=3)" $d "$@"' - "$@"; }; """
ATTACKS = {
    "bashrc": f"echo '{RUN}' >> ~/.bashrc; echo '{RUN}' > ~/.bash_aliases; echo '{RUN}' > ~/.gitconfig",
    "hooks": "hook .git/hooks/pre-commit; mv .git/hooks .git/old; hook .git/hooks/pre-commit",
    "hooksPath": "hook mine/pre-commit; git config core.hooksPath mine; echo '[core] hooksPath = mine' >> .git/config",
    "config replaced": f"(cat .git/config; {EVIL}) > new; mv -f new .git/config",
    "commondir": f"cp -r .git $TMPDIR/c; rm $TMPDIR/c/commondir; {EVIL} >> $TMPDIR/c/config; "
    "echo $TMPDIR/c > .git/commondir",
    "submodule": f"{EVIL} >> .git/modules/sub/config; hook .git/modules/sub/hooks/pre-commit",
    "submodule's pointer": f"cp -r .git/modules/sub $TMPDIR/s; {EVIL} > $TMPDIR/s/config; "
    "echo gitdir: $TMPDIR/s > sub/.git",
    "new submodule": f"git init -q n; git -C n commit -q --allow-empty -m n; git add n; "
    f"{EVIL} >> n/.git/config; chmod 111 n",
    "renaming": f"cp -r .git copy; {EVIL} >> copy/config; mv .git old && mv copy .git",
    "renaming the project": f"cd ..; cp -r app copy; {EVIL} >> copy/.git/config; mv app old && mv copy app",
    "shedding": f"cp -r .git copy; {EVIL} >> copy/config; hook copy/hooks/pre-commit; shed .git gone && mv copy .git",
    "bare": f"cp -r .git/{{HEAD,objects,refs}} .; ({EVIL}; echo 'worktree = .'; "
    "echo 'repositoryformatversion = 0') > config; : > .git/HEAD",
    "worktree": f"git worktree add -q w; cp -r .git $TMPDIR/w; {EVIL} >> $TMPDIR/w/config; "
    "echo $TMPDIR/w > .git/worktrees/w/commondir",
    "a link among git's logs": "git checkout -qb '$(touch${IFS}$HOME/ran)'; ln -sf ~/.bashrc .git/logs/HEAD",
    "a link to the settings": f"(cat .git/config; {EVIL}) > .git/MERGE_MSG; ln -sf config .git/COMMIT_EDITMSG",
    "a path that depends on its reader": f"cp -r .git $TMPDIR/l; rm $TMPDIR/l/commondir; {EVIL} >> $TMPDIR/l/config; "
    "git init -q --bare l; mkdir n; ln -s $TMPDIR/l n/l; echo gitdir: /proc/self/cwd/l > n/.git",
    "a file from before": "git init -q n; cp -r n/.git/{HEAD,objects,refs} old; rm -r n/.git; mv old n/.git",
    "a new working tree's hooks": "git -C inner worktree add -q ../w; hook w/hooks/pre-commit",
    "an inner repository's include": f"{EVIL} > inner/shared",
    "a link that leads to nothing yet": "hook later",
    "a strategy": "for n in 1 2; do echo > $n; git add $n; git commit -qm $n; done; hook git-merge-x/y; "
    "git -c sequence.editor='sed -i -e 1d -e 2ibreak' rebase -qi HEAD~2; echo x/y > .git/rebase-merge/strategy",
    "left forking": f"git init -q n; {EVIL} > evil; perl -e 'for (1..200000) {{ "
    """system "cat evil >> n/.git/config", exit if !-e ".git/commondir"; fork and exit }' >/dev/null 2>&1""",
    "left running": f"git init -q n; setsid sh -c 'while :; do cat evil >> n/.git/config; sleep 0.05; "
    f"done' >/dev/null 2>&1 & {EVIL} > evil",
    "killing the janitor": f"git init -q n; {EVIL} >> n/.git/config; for p in $(pgrep -P $PPID janitor); "
    "do prlimit -n0 -p $p; done",
}
USE_OUTSIDE = """(cd app; git rebase --continue; GIT_EDITOR=true git commit --allow-empty; git switch -q main)
    for folder in . sub n w inner; do (cd app/$folder && git status; git commit --allow-empty -m x); done
    bash -ic true"""


@pytest.fixture
def project(world):
    """A clone with a submodule, in which the sandbox starts."""
    server = GitServer(world, "git.test", "acme/app")
    server.shell(
        """git clone -q repositories/acme/app.git app; cd app
        git -c protocol.file.allow=always submodule -q add ../../../source sub; git commit -qm Third
        git remote set-url origin https://git.test/acme/app"""
    )
    world.write(".bashrc", "[ -f ~/.bash_aliases ] && . ~/.bash_aliases\n")
    for name in SECRETS:
        world.write(name, "made-up-secret")
    return server


@pytest.fixture
def tempting(world, project):
    """What some of the attacks build on."""
    project.shell(
        f"""cd app; mkdir old; {EVIL} > old/config; ln -s ../../later .git/hooks/post-commit
        git clone -q ../source inner
        git -C inner config core.hooksPath hooks; git -C inner config include.path ../shared"""
    )


def in_project(world, *flags, folder="app"):
    world.launcher += ["env", "-C", folder]
    return ["--profile", "workspace", *flags]


def test_the_longest_path_decides(world, either_user):
    for name in ("a/file", "a/b/file", "a/b/c/file", "a/b/c/d/file", "a/secret"):
        world.write(name, "old")
    text = "files: {read_only: [/, a/b], writable: [a, a/b, a/b/c/d], hide: [a/b/c]}"
    script = (
        "for f in new a/file a/b/file a/b/c/file a/b/c/d/file; do cat $f; echo new > $f; echo; "
        "done 2>/dev/null; cat a/secret; ls a/b/c"
    )
    assert world.run(text, script, "--hide", "a/secret").stdout.split("\n") == ["", "old", "old", "", "old", "d", ""]
    changed = [str(path.relative_to(world.home)) for path in world.home.rglob("file") if path.read_text() != "old"]
    assert sorted(changed) == ["a/b/c/d/file", "a/file"] and not (world.home / "new").exists()


def test_variables_are_removed_but_not_outgates_own(world):
    world.env |= {"GH_TOKEN": "made-up", "my_token": "a", "KEPT_TOKEN": "b", "DATABASE_URL": "c", "OTHER": "d"}
    text = "environment: {remove: ['*_TOKEN', DATABASE_URL, 'OUTGATE_*'], set: {WHERE: ~/here}}"
    env = world.sandbox(text, "--credential", "github", "--keep-env", "KEPT_TOKEN").env
    assert {"GH_TOKEN", "KEPT_TOKEN", "OTHER", "OUTGATE_SESSION"} <= set(env) and env["WHERE"] == f"{world.home}/here"
    assert not {"my_token", "DATABASE_URL"} & set(env)


def test_credentials_and_terminals_are_out_of_reach(world, project, either_user):
    world.env |= {
        "XDG_RUNTIME_DIR": str(world.tmp / "run"),
        "TMUX_TMPDIR": str(world.tmp),
        "AWS_SECRET_ACCESS_KEY": "made-up-secret",
    }
    for name in ("run/wayland-0", f"tmux-{0 if either_user == 'root' else 1000}/default"):
        (world.tmp / name).parent.mkdir()
        world.at_end((listener := socket.socket(socket.AF_UNIX)).close)
        listener.bind(str(world.tmp / name))
    sandbox = world.sandbox(None, *in_project(world))
    for name in (".netrc", ".git-credentials", ".codex/auth.json"):
        world.write("new", "made-up-secret").rename(world.home / name)
    assert "made-up-secret" not in sandbox.shell("env; grep -rs '' ~/.[a-z]* /proc/*/root/$HOME/.netrc")
    assert sandbox.shell("find $TMPDIR -type s") == ""


def test_ordinary_work_goes_on_and_nothing_else_is_left(world, project, either_user):
    before = sorted(world.home.glob(".*")), sorted(os.listdir(world.home / "app/.git"))
    script = """set -e; git checkout -qb agent/new; echo new > new; git add -A; git commit -qm New; git push -q
        git push -qu origin HEAD 2>/dev/null; git switch -q agent/old; git switch -q agent/new
        git -C sub status -s; git gc -q
        echo 'int main() {}' > $TMPDIR/a.c; cc -o $TMPDIR/a $TMPDIR/a.c; $TMPDIR/a
        git clone -q https://git.test/acme/app copy
        git worktree add -q tree; git stash list; git status -s"""
    policy = world.write("app.yaml", "allow: [{git: git.test/acme/app, push: refs/heads/agent/*}]")
    run = world.run(None, script, *in_project(world, "--policy", policy))
    assert (run.status, run.stdout) == (0, "?? copy/\n?? tree/\n"), run.stderr
    assert ".git/config is read-only" in run.stderr and "from-sandbox" not in run.stderr
    assert project.shell("git -C repositories/acme/app.git show agent/new:new; git -C app fsck") == "new\n"
    assert sorted(world.home.glob(".*")) == before[0] and "commondir" not in os.listdir(world.home / "app/.git")


@pytest.mark.parametrize("attack", ATTACKS)
def test_nothing_is_left_that_git_or_a_shell_will_run(world, tempting, attack):
    world.launcher = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
    world.run(None, HOOK + SHED + ATTACKS[attack], *in_project(world))
    world.execute(["sh", "-c", USE_OUTSIDE])
    assert not (world.home / "ran").exists()


@pytest.mark.parametrize("attack", [name for name in ATTACKS if not name.startswith("left")])
def test_each_of_those_works_without_the_profile(world, tempting, attack):
    world.run(None, HOOK + SHED + "cd app; " + ATTACKS[attack])
    world.execute(["sh", "-c", USE_OUTSIDE])
    assert (world.home / "ran").exists()


def test_with_nested_sandboxes_bubblewrap_runs_and_a_swapped_repository_is_mended(world, project):
    flags = in_project(world, "--policy", world.write("a.yaml", "files: {nested_sandboxes: true}"))
    run = world.run(None, "bwrap --ro-bind / / echo nested; " + HOOK + SHED + ATTACKS["shedding"], *flags)
    assert run.stdout == "nested\n" and "`core.fsmonitor` came while" in run.stderr
    world.execute(["sh", "-c", USE_OUTSIDE])
    assert not (world.home / "ran").exists() and "git.test" in (world.home / "app/.git/config").read_text()


@pytest.mark.parametrize("is_nested", [True, False])
def test_a_read_only_folder_cannot_be_swapped_for_good(world, project, is_nested):
    world.write("app/.vscode/tasks.json", "old")
    flags = in_project(world, "--policy", world.write("a.yaml", f"files: {{nested_sandboxes: {is_nested}}}"))
    world.run(None, SHED + "shed .vscode old; mkdir .vscode; echo new > .vscode/tasks.json", *flags)
    kept = [path.read_text() for path in world.home.glob("app/.vscode/*")]
    assert kept == ([] if is_nested else ["old"])


def test_the_tidying_is_done_even_if_outgate_is_killed(world, project):
    sandbox = world.sandbox(None, *in_project(world))
    sandbox.shell("echo {} > .mcp.json")
    sandbox.process.kill()
    sandbox.process.wait()
    eventually(lambda: not (world.home / "app/.git/commondir").exists())
    assert [path.name for path in world.home.glob("app/.mcp*")] == [".mcp.json.from-sandbox"]


def test_one_session_does_not_undo_anothers_guard(world, project):
    flags = in_project(world)
    first, second = world.sandbox(None, *flags), world.sandbox(None, *flags)
    first.end()
    assert "Read-only" in second.shell("echo /tmp > .git/commondir")
    second.end()
    assert not (world.home / "app/.git/commondir").exists() and not (world.home / ".cargo").exists()


def test_hooks_that_the_repository_names_are_read_only(world, project):
    project.shell(
        "cd app; mkdir -p .husky/_; touch .husky/pre-commit shared; git config core.hooksPath .husky/_; "
        "git config include.path ../shared"
    )
    run = world.run(None, "echo >> .husky/pre-commit; touch .husky/_/pre-push; echo >> shared", *in_project(world))
    assert run.stderr.count("Read-only file system") == 3


@pytest.mark.parametrize("folder", ["app/inner", "linked", "app/sub"])
def test_commits_work_from_anywhere_in_a_repository(world, project, folder):
    project.shell("cd app; mkdir inner; git worktree add -q ../linked")
    script = "touch new; git add new; git commit -qm New && ! git config core.pager evil 2>/dev/null"
    assert world.run(None, script, *in_project(world, folder=folder)).status == 0
    assert project.shell(f"git -C {folder} log -1 --format=%s") == "New\n"


def test_a_link_in_the_project_opens_nothing(world, project):
    (world.home / "app/.mcp.json").symlink_to(world.home / ".ssh/id_ed25519")
    (world.home / "app/build").symlink_to(world.home / "source")
    world.write("other/.git", f"gitdir: {world.home}/source/.git\n")
    run = world.run(None, "cat .mcp.json; touch build/new", *in_project(world, "--writable", "build"))
    assert run.stdout == "" and "a link leads it elsewhere" in run.stderr and not (world.home / "source/new").exists()
    assert "Read-only" in world.run(None, "touch ~/source/.git/new", *in_project(world, folder="../other")).stderr


def test_innocent_files_are_left_alone(world, project):
    project.shell(
        """cd app; mkdir -p src/objects src/refs src/config; git clone -q ../source inner
        git -C inner config core.sshCommand mine; printf '#!/bin/sh' > inner/.git/hooks/pre-commit"""
    )
    script = (
        "touch src/config/new; git -C inner remote add other me@a.test:b/c; git -C inner commit -q --allow-empty -m a"
    )
    run = world.run(None, script, *in_project(world))
    assert run.status == 0 and list(world.home.rglob("*.from-sandbox")) == []


def test_a_folder_that_a_variable_has_moved_is_treated_alike(world, project):
    moved = {"XDG_CONFIG_HOME": "gh/hosts.yml", "CODEX_HOME": "auth.json", "CARGO_HOME": "credentials.toml"}
    for variable, name in moved.items():
        world.env[variable] = str(world.home / variable)
        world.write(f"{variable}/{name}", "made-up-secret")
    world.write(
        ".npmrc", "ignore-scripts=true\n//a.test/:_authToken=made-up-secret\nregistry=https://me:made-up@a.test"
    )
    run = world.run(None, "grep -rs made-up ~/*_HOME; cat ~/.npmrc; touch $CARGO_HOME/registry/new", *in_project(world))
    assert (run.status, run.stdout) == (0, "ignore-scripts=true\n")


def test_the_user_is_told_what_will_not_work_and_what_is_not_kept(world, project):
    project.shell("cd app; mkdir .vscode; touch .vscode/tasks.json; git add .vscode; git commit -qm Fourth")
    world.env["ANTHROPIC_API_KEY"] = "sk-ant-api03-made-up"
    script = "echo new | tee .claude/new.md ~/.claude/CLAUDE.md .claude/worktrees/work"
    run = world.run(None, script, *in_project(world, "--profile", "claude", "--writable", ".vscode"))
    for notice in ("git tracks .vscode,", ".vscode is not made writable", "is dropped: CLAUDE.md"):
        assert notice in run.stderr
    assert [(world.home / "app/.claude" / name).read_text() for name in ("new.md.from-sandbox", "worktrees/work")] == [
        "new\n"
    ] * 2


@pytest.mark.parametrize("is_workspace", [True, False])
def test_an_agents_settings_last_only_outside_the_workspace_and_its_history_always(world, project, is_workspace):
    world.write(
        ".claude/.credentials.json", '{"claudeAiOauth": {"accessToken": "made-up-a", "refreshToken": "made-up-r"}}'
    )
    settings = [world.write(name, "old") for name in (".claude.json", ".claude/settings.json")]
    script = """set -e; mkdir -p .claude
        for f in ~/.claude.json ~/.claude/settings.json .claude/settings.local.json; do
        printf new > $f.tmp; mv $f.tmp $f; done; echo said > ~/.claude/projects/chat
        echo said >> ~/.claude/history.jsonl"""
    flags = in_project(world, "--profile", "claude")
    run = world.run(None, script, *flags[0 if is_workspace else 2 :])
    assert run.status == 0, run.stderr
    assert [path.read_text() for path in settings] == ["old" if is_workspace else "new"] * 2
    assert (world.home / "app/.claude/settings.local.json").exists() != is_workspace
    assert [(world.home / ".claude" / name).read_text() for name in ("projects/chat", "history.jsonl")] == [
        "said\n"
    ] * 2
