"""`outgate check`, and the files of released formats that every later version must go on reading."""

import json
import re
import shutil
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures"
POLICY = FIXTURES / "policy-1.yaml"


@pytest.mark.parametrize(
    "request_line, who, first_line",
    [
        ("GET https://docs.example.test/3/library", None, "allow"),
        ("head docs.example.test/3/", None, "allow"),
        ("GET https://docs.example.test/2/", None, "deny request_not_allowed"),
        ("GET https://docs.example.test/3/?api_key=x", None, "deny foreign_credential"),
        ("GET https://docs.example.test/3/", "billing", "deny credential_misplaced"),
        ("POST https://api.corp.test/v2/invoices", "billing", "allow"),
        ("POST https://api.corp.test/v2/invoices", None, "deny credential_required"),
        ("POST https://api.corp.test/v2/invoices", "anyone", "deny foreign_credential"),
        ("DELETE https://api.corp.test/v2/invoices/1", "billing", "deny denied_by_rule"),
        ("GET https://search.corp.test/find?q=cats&page=2", None, "allow"),
        ("GET https://search.corp.test/find?q=cats&debug=1", None, "deny request_not_allowed"),
        ("GET https://registry.corp.test/@acme%2fwidget", None, "allow"),
        ("PUT http://model.internal:8080/", "anyone", "allow"),
        ("GET https://anything.example/", None, "allow"),
        ("PUT https://pinned.corp.test/", "anyone", "allow"),
        ("PUT https://reports.corp.test/", "corp:build-7", "allow"),
        ("GET https://api.github.com/", "github:Other", "deny account_not_allowed"),
        ("GET https://mirror.corp.test/", "anyone", "allow"),
        ("GET https://npm.corp.test/remote/left", None, "allow"),
        ("GET https://npm.corp.test/remote/other", None, "deny package_not_allowed"),
        ("GET https://git.corp.test/acme/app.git/info/refs?service=git-upload-pack", None, "allow"),
        ("POST https://api.anthropic.com/v1/files", None, "deny request_not_allowed"),
        ("GET https://no.test/", None, "deny host_not_allowed"),
    ],
)
def test_verdicts_of_the_policy_1_sample(world, request_line, who, first_line):
    run = world.outgate("check", POLICY, "--request", request_line, *(["--as", who] if who else []))
    assert run.stdout.splitlines()[0].split(":")[0] == first_line and run.status == (first_line != "allow")


def test_the_audit_1_sample_can_be_continued(world):
    log = shutil.copy(FIXTURES / "audit-1.jsonl", world.home)
    run = world.run(None, "true", "--audit", log)
    sample = [json.loads(line) for line in (FIXTURES / "audit-1.jsonl").read_text().splitlines()]
    assert run.log.records[:-2] == sample and {record["type"] for record in sample} == {
        "session",
        "crossing",
        "outcome",
    }


@pytest.mark.parametrize(
    "example", sorted((Path(__file__).parents[2] / "examples").glob("*.yaml")), ids=lambda path: path.name
)
def test_each_example_is_valid_without_warnings(world, example):
    run = world.outgate("check", example)
    assert run.status == 0 and "warning" not in run.stderr


def test_it_names_the_rule_and_reads_no_secret(world):
    world.write(
        "p.yaml",
        """
        credentials:
          api: {hosts: [api.test], from: {command: [touch, ran]}, env: KEY}
        allow:
          - other.test
          - GET api.test""",
    )
    assert world.outgate("check", "p.yaml").stdout == "valid: 2 allow rules, 0 deny rules, 1 credential\n"
    assert (
        world.outgate("check", "p.yaml", "--request", "GET api.test", "--as", "api").stdout
        == "allow\n  rule: p.yaml:5\n"
    )
    assert not (world.home / "ran").exists()


def test_it_warns_of_pointless_rules(world):
    world.write("p.yaml", "allow:\n- api.test\n- GET api.test/docs/**\n- old.test\ndeny: [old.test]")
    run = world.outgate("check", "p.yaml")
    assert run.status == 0 and run.stderr.splitlines() == [
        "warning: p.yaml:3: this rule narrows nothing, since p.yaml:2 allows all of it",
        "warning: p.yaml:4: this rule allows nothing, since p.yaml:5 denies all of it",
    ]


@pytest.mark.parametrize(
    "words, cause",
    [
        (["missing.yaml"], "No such file"),
        ([], "name a policy"),
        ([POLICY, "--request", "FETCH a.test"], "FETCH"),
        ([POLICY, "--request", "GET ftp://a.test"], "http or https"),
        ([POLICY, "--as", "billing"], "--request"),
        ([POLICY, "--request", "GET a.test", "--as", "biling"], "billing"),
        (["/etc/hosts"], "/etc/hosts:1:"),
    ],
)
def test_what_is_invalid_exits_2(world, words, cause):
    run = world.outgate("check", *words)
    assert run.status == 2 and cause in run.stderr


def test_each_policy_in_the_manual_is_valid(world):
    pages = (Path(__file__).parents[2] / "docs").glob("*.md")
    policies = [text for page in pages for text in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)]
    assert len(policies) > 5
    world.write("../team/base.yaml", "allow: [docs.test]")
    for text in policies:
        run = world.outgate("check", world.write("p.yaml", text))
        assert run.status == 0, text + run.stderr
