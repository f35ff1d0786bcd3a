"""Servers on the host, refusals that a client can read, and ssh remotes."""

import pytest

from world.daemon import Daemon
from world.dns import NXDOMAIN
from world.git import GitServer

REAL = "made-up-secret-0123456789"


@pytest.mark.parametrize("listens", ["127.0.0.1", "::1"])
def test_a_forwarded_port_leads_to_the_host_as_a_recorded_tunnel(world, either_user, listens):
    local = world.origin(address=listens, http=(3000, 3001), https=())
    script = "for to in localhost:8080 127.0.0.1:8080 [::1]:8080 localhost:3001; do curl -gs $to; echo $?; done"
    run = world.run(None, script, "--forward", "8080:3000")
    assert run.stdout.split() == ["ok0"] * 3 + ["7"] and local.connections == [3000] * 3
    assert [(r["verdict"], r["port"], r["rules"]) for r in run.log.crossings("tunnel")] == [
        ("allow", 8080, ["--forward 8080:3000"])
    ] * 3


def test_the_proxy_leads_to_no_other_port_of_the_host(world):
    local = world.origin(address="127.0.0.1", http=(3000, 3001), https=())
    script = (
        "for how in '' -p; do for port in 3000 3001; do curl -fs $how -x $OUTGATE_PROXY localhost:$port; done; done"
    )
    assert world.run("forward: [3000]", script).stdout == "okok" and local.connections == [3000] * 2
    assert world.run("forward: 3000\ndeny: [127.0.0.0/8]", "curl -s localhost:3000").refusal == "denied_by_rule"
    assert len(local.connections) == 2


def test_a_daemons_session_forwards_until_its_policy_changes(world):
    local = world.origin(address="127.0.0.1", http=(3000,), https=())
    daemon = Daemon(world)
    sandbox = daemon.sandbox("a", {"forward": [3000]})
    assert sandbox.shell("curl -fs localhost:3000") == "ok"
    assert b"only if it was when the sandbox was attached" in daemon.call("PUT", "a/policy", "forward: [3001]").body
    assert daemon.must("PUT", "a/policy", "allow: []")["dropped"] == ["forward 3000"]
    assert sandbox.shell("curl -fs localhost:3000") == "" and local.connections == [3000]


@pytest.mark.parametrize("text", ["0", "http", "53", "1:2:3", "70000", "[80:81, 80:82]"])
def test_a_bad_forward_is_named(world, text):
    done = world.outgate("check", world.write("policy.yaml", f"forward: {text}"))
    assert done.status == 2 and "policy.yaml:1" in done.stderr


def gateway(hosts="'http://llm.internal:4000'", rules="{host: 'llm.internal:4000', to: '127.0.0.1:4000'}"):
    return f"credentials: {{llm: {{hosts: [{hosts}], env: KEY}}}}\nallow: [{rules}]"


def test_a_gateway_on_the_host_gets_its_secret_over_plain_http(world):
    world.env["KEY"] = REAL
    local = world.origin(
        address="127.0.0.1", http=(4000,), https=(), handler=lambda r: r.reply(r.header("Authorization").encode())
    )
    script = 'curl -s -H "Authorization: Bearer $KEY" http://llm.internal:4000/'
    run = world.run(gateway(), script)
    assert local.requests[0].header("Authorization") == f"Bearer {REAL}" and run.stdout and REAL not in run.stdout
    assert world.run(gateway("llm.internal:4000"), script).refusal == "credential_misplaced"
    assert len(local.requests) == 1


@pytest.mark.parametrize(
    "rules",
    [
        "'llm.internal:4000'",
        "{host: 'llm.internal:4000', to: '192.0.2.1:4000'}",
        "{host: 'llm.internal:4000', paths: /a, to: '127.0.0.1:4000'}, 'llm.internal:4000/b'",
        "{host: 'llm.internal:4000', to: '127.0.0.1:4000'}, {host: a.test, redirects_to: 'llm.internal:4000'}",
        "",
    ],
)
def test_plain_http_that_could_leave_the_machine_is_a_load_error(world, rules):
    done = world.outgate("check", world.write("policy.yaml", gateway(rules=rules)))
    assert done.status == 2 and "loopback `to`" in done.stderr


def test_with_explain_a_client_reads_why_and_nobody_is_asked(world):
    other = world.origin("other.test")
    sandbox = world.sandbox("unlisted: explain\ndeny: [never.test]")
    assert "no rule allows this host" in sandbox.shell("curl -sS https://other.test/page")
    assert sandbox.lookup("never.test").code == NXDOMAIN
    assert other.connections == [] and world.resolver.questions == []
    assert {record["verdict"] for record in sandbox.log.select(type="crossing")} == {"deny"}
    assert world.sandbox("unlisted: explain", "--unlisted", "deny").lookup("other.test").code == NXDOMAIN


@pytest.mark.parametrize("remote", ["git@git.test:acme/app.git", "ssh://git@git.test/acme/app.git"])
def test_an_ssh_remote_is_judged_as_https_and_stays_as_written(world, remote):
    forge = GitServer(world, "git.test", "acme/app")
    script = f"""git clone -q {remote} app && cd app && git commit -q --allow-empty -m Work
        for branch in agent/a main; do git push -q origin HEAD:$branch; echo $?; done"""
    run = world.run("allow: [{git: git.test/acme/app, push: refs/heads/agent/*}]", script)
    assert run.stdout.split() == ["0", "1"] and run.refusal == "operation_not_allowed"
    assert forge.shell("git -C app config remote.origin.url") == remote + "\n"


def test_a_tunnel_keeps_ssh_as_it_is(world):
    policy = "allow: ['git:git.test/acme/app', {host: 'git.test:22', tunnel: tcp}]"
    assert "GIT_CONFIG_PARAMETERS" not in world.sandbox(policy).env


def test_a_port_cannot_be_both_forwarded_and_published(world):
    done = world.outgate("run", "--forward", "3000", "--publish", "3000", "--", "true")
    assert done.status == 125 and "is forwarded to the host" in done.stderr
