"""Includes, profiles and repeated --policy."""

import json

import pytest
import yaml

from world.daemon import Daemon

PROFILES = ["claude", "codex", "gemini", "opencode", "workspace"]


def test_rules_are_united_and_a_deny_anywhere_wins(world):
    world.write("team/base.yaml", "include: [more/deny.yaml]\nallow: [a.test]")
    world.write("team/more/deny.yaml", "deny: [b.test/private/**]")
    world.write("mine.yaml", "include: [team/base.yaml, team/../team/more/deny.yaml]\nallow: [b.test]")
    world.write("other.yaml", "allow: [c.test]")
    origin = world.origin("a.test", "b.test", "c.test")
    script = (
        "for url in a.test/ b.test/ b.test/private/x c.test/; do curl -s https://$url; done; "
        "echo >> team/more/deny.yaml"
    )
    run = world.run(None, script, "--policy", "mine.yaml", "--policy", "other.yaml")
    assert origin.targets == ["/"] * 3 and "Read-only file system" in run.stderr
    assert [record["rules"] for record in run.log.select(reason="denied_by_rule")] == [["team/more/deny.yaml:1"]]


def test_the_hash_covers_every_part(world):
    hashes = set()
    for text in ("allow: [a.test]", "allow: [b.test]"):
        world.write("part.yaml", text)
        hashes.add(world.run("include: part.yaml", "true").log.records[0]["policy_sha256"])
    assert len(hashes) == 2


def test_a_path_starts_at_the_file_that_names_it(world):
    api = world.origin("api.test")
    world.write("team/token", "made-up-team-token")
    world.write("team/keys.yaml", "credentials: {api: {hosts: api.test, from: {file: token}}}")
    run = world.run(
        "include: team/keys.yaml\nallow: [{host: api.test, credential: api}]",
        "cat team/token; curl -s https://api.test",
    )
    assert run.stdout == "ok" and api.requests[0].header("Authorization") == "Bearer made-up-team-token"


def test_the_stricter_value_holds_and_print_shows_where_it_is_from(world):
    world.write(
        "a.yaml", "limits: {upload: none, idle: 1h, connections: 5}\nunlisted: deny\nallow: ['GET a.test/x/**']"
    )
    world.write("b.yaml", "include: a.yaml\nlimits: {upload: 1 MB, idle: 2h}\nfiles: {hide: ['~/x y']}")
    run = world.outgate(
        "check", "b.yaml", "--profile", "claude", "--unlisted", "explain", "--deny", "c.test", "--print"
    )
    merged = yaml.safe_load(run.stdout)
    assert merged["limits"] == {"upload": "1 MB", "idle": "1h", "connections": 5} and merged["unlisted"] == "deny"
    assert merged["credentials"] == {"claude": {"provider": "anthropic", "from": {"login": "claude"}}}
    for line in ("- GET a.test/x/**  # a.yaml:3", "idle: 1h  # a.yaml:1", "- c.test  # --deny", "# profile:claude:"):
        assert line in run.stdout
    again = world.outgate("check", world.write("merged.yaml", run.stdout), "--print")
    assert yaml.safe_load(again.stdout) == merged


@pytest.mark.parametrize(
    "text, message",
    [
        ("include: [gone.yaml]", "a.yaml:1: there is no file gone.yaml to include"),
        ("include: [workspace]", "For the profile, write `profile:workspace`"),
        ("include: [profile:cluade]", "a.yaml:1: `cluade` is not a profile; did you mean `claude`?"),
        ("include: [profile: claude]", "write `profile:NAME` with no space"),
        ("include: [https://a.test/p.yaml]", "a policy is never fetched"),
        (
            "include: [circle.yaml]",
            "circle.yaml:1: these files include each other in a circle: a.yaml, circle.yaml, a.yaml",
        ),
        ("include: [/dev/zero]", "there is no file /dev/zero"),
        (
            "include: keys.yaml\ncredentials: {api: {hosts: b.test, env: A}}",
            "a.yaml:2: `api` is defined in another way at keys.yaml:1",
        ),
        (
            "include: profile:claude\ncredentials: {claude: {hosts: b.test, env: A}}",
            "is defined in another way at a.yaml:2",
        ),
        ("providers: {github: {hosts: a.test}}", "`github` is defined already, at catalog/providers.yaml"),
        ("files: {read_only: [~]}", 'write "~" in quotes'),
    ],
)
def test_a_mistake_is_named_with_its_remedy(world, text, message):
    world.write("circle.yaml", "include: ./a.yaml")
    world.write("keys.yaml", "credentials: {api: {hosts: a.test, env: A}}")
    run = world.outgate("check", world.write("a.yaml", text).name)
    assert run.status == 2 and message in run.stderr


def test_one_definition_may_stand_twice(world):
    world.write("keys.yaml", "credentials: {api: {hosts: [a.test], env: A}}")
    world.write("a.yaml", "include: keys.yaml\ncredentials: {api: {env: A, hosts: a.test}}\nallow: [a.test]")
    assert "1 credential" in world.outgate("check", "a.yaml").stdout


def test_each_profile_is_an_ordinary_policy(world):
    assert [line.split()[0] for line in world.outgate("profile", "list").stdout.splitlines()] == PROFILES
    for name in PROFILES:
        copy = world.write("copy.yaml", world.outgate("profile", "show", name).stdout)
        assert world.outgate("check", copy).stdout == world.outgate("check", "--profile", name).stdout != ""
    together = world.outgate("check", *(f"--profile={name}" for name in PROFILES))
    assert (together.status, together.stderr) == (0, "")
    assert world.outgate("profile", "show", "codx").stderr.endswith("did you mean `codex`?\n")


def test_a_profiles_credential_yields_to_the_users_own(world):
    run = world.outgate("check", "--profile", "claude", "--credential", "anthropic", "--print")
    assert yaml.safe_load(run.stdout)["credentials"] == {"anthropic": {"provider": "anthropic"}}


def test_a_quiet_refusal_is_recorded_and_not_printed(world):
    text = "deny: [{host: a.test, quiet: true}, {host: b.test, paths: /ping, quiet: true}]"
    run = world.run(text, "curl -s https://a.test; curl -s https://b.test/ping")
    assert "outgate: refused" not in run.stderr and run.log.reasons == [] and world.resolver.questions == []
    assert {record["host"] for record in run.log.select(reason="denied_by_rule")} == {"a.test", "b.test"}
    assert "refused GET b.test/other" in world.run(text, "curl -s https://b.test/other").stderr


def test_the_command_line_resolves_includes_for_the_daemon(world):
    daemon = Daemon(world)
    world.env |= {"OUTGATE_CONTROL": str(daemon.path), "OPENAI_API_KEY": "sk-made-up"}
    world.write("part.yaml", "allow: [a.test]")
    flags = ["--policy", world.write("a.yaml", "include: part.yaml").name, "--profile", "codex"]
    made = world.outgate("session", "create", *flags)
    assert "profile:codex: its `files` and `environment` are skipped" in made.stderr
    assert json.loads(made.stdout)["policy_sha256"] == world.run(None, "true", *flags).log.records[0]["policy_sha256"]
    assert b"no file is read here" in daemon.call("POST", "", {"policy": "include: part.yaml"}).body
    assert daemon.create("b", "include: profile:claude", secrets={"claude": "made-up"})["env"]["ANTHROPIC_API_KEY"]


def test_files_are_an_error_where_the_runtime_owns_them(world):
    daemon = Daemon(world)
    path = world.write("a.yaml", "allow: []\nenvironment: {remove: [A]}")
    for words in (["session", "create", "--control", daemon.path], ["attach", "--netns", "/proc/self/ns/net"]):
        assert "a.yaml:2: `files` and `environment` work only under" in world.outgate(*words, "--policy", path).stderr
    assert b"work only under" in daemon.call("POST", "", {"policy": "files: {hide: /etc}"}).body
