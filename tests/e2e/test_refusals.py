"""A refusal says what happened, to the client and to the person outside. Promise 2: explaining sends nothing."""

import json

import pytest

from world.authority import Authority


@pytest.mark.parametrize("way", ["", "-x $OUTGATE_PROXY"])
def test_each_kind_of_failure_can_be_told_from_the_others(world, way):
    world.origin("api.test", handler=lambda request: request.reply(b"theirs", "403 Forbidden"))
    world.origin("forged.test", tls=world.server_context("forged.test", authority=Authority(world.root, "stranger")))
    world.host("down.test")
    sandbox = world.sandbox("allow: [api.test/ok, forged.test, down.test]")

    def fetch(url):
        return sandbox.shell(f"curl -sSi --suppress-connect-headers {way} https://{url}")

    assert ("CONNECT tunnel failed, response 403" if way else "Could not resolve host") in fetch("no.test")
    assert "Outgate" not in fetch("api.test/ok")
    for url, status, reason in [
        ("api.test/no", 403, "request_not_allowed"),
        ("forged.test", 502, "upstream_certificate"),
        ("down.test", 502, "upstream_unreachable"),
    ]:
        output = fetch(url)
        number = sandbox.log.crossings()[-1]["id"]
        for part in (
            f" {status} ",
            f"outgate-reason: {reason}\n",
            f"outgate-id: {number}\n",
            "proxy-status: outgate; error=",
            f"(reason: {reason}, id: {number})",
        ):
            assert part in output.lower(), output

    why = sandbox.shell(f"curl -s {way} http://outgate.internal/why")
    assert [line.split()[1] for line in why.splitlines() if line.startswith("#")] == [
        "host_not_allowed:",
        "request_not_allowed:",
        "upstream_certificate:",
        "upstream_unreachable:",
    ]


def test_a_client_that_speaks_json_gets_json(world):
    sandbox = world.sandbox("allow: [api.test]")
    reply = sandbox.ask("api.test", '/v1/"files\\?a=b', "POST", "Accept: application/json\nX-Api-Key: someone-elses")
    assert reply.start[2] == "Outgate: foreign_credential" and reply.header("Content-Type") == "application/json"
    assert json.loads(reply.body) == {
        "reason": "foreign_credential",
        "id": sandbox.log.crossings()[0]["id"],
        "error": "Outgate's network policy refused POST api.test/v1/\"files\\: the credential is not one of this "
        "session's. The service was not contacted.",
    }


def test_explaining_a_denial_looks_nothing_up(world):
    server = world.origin("marker.no.test", "api.test")
    run = world.run(
        "allow: [api.test/ok]",
        """
        curl -s -x $OUTGATE_PROXY https://marker.no.test/; curl -s https://api.test/no outgate.internal/why""",
    )
    assert "--allow 'marker.no.test:443'" in run.stdout and "--allow 'marker.no.test:443'" in run.stderr
    assert world.outgate("check", "policy.yaml", "--request", "GET https://marker.no.test/").status == 1
    assert world.outgate("check", "policy.yaml", "--request", "GET https://api.test/ok").status == 0
    assert world.resolver.questions == [] and server.connections == []


@pytest.mark.parametrize("path", ["/v1/items", "/it's/*/$(id)/%2a", "/a%20b"])
def test_the_suggested_rule_allows_just_that_request(world, path):
    world.origin("api.test")
    sandbox = world.sandbox("allow: [GET api.test]")
    for _ in range(3):
        sandbox.ask("api.test", path, "PUT")
    lines = sandbox.end().stderr.splitlines()
    assert lines[0] == f"outgate: refused PUT api.test{path}: no rule allows PUT on this host (request_not_allowed)"
    assert lines[2] == "outgate: 0 allowed, 3 refused; sent 0 bytes, received 0 bytes" and len(lines) == 5

    _, rule, _ = lines[1].split("'")
    again = world.sandbox(None, "--allow", rule)
    assert [again.ask("api.test", target, "PUT").status for target in (path, path.replace("*", "x") + "y")] == [
        200,
        403,
    ]


def test_notices_are_bounded_and_can_be_turned_off(world):
    sandbox = world.sandbox(None)
    for n in range(150):
        sandbox.lookup(f"{n}.no.test")
    run = sandbox.end()
    assert run.stderr.count("refused the lookup") == 100 and "150 refused" in run.stderr
    assert len(run.log.crossings("dns")) == 150
    assert world.run(None, "getent hosts no.test", "--quiet").stderr == ""
