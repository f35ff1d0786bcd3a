"""catalog/github.yaml against the schemas that GitHub publishes."""

import json
import re
from pathlib import Path

import pytest
import yaml

import servers
from world.github import ALL, GitHub

CATALOG_FILE = Path(__file__).parents[2] / "catalog/github.yaml"

# Written out here, so that a wider pattern in the catalog, or a new route under an old one, fails the test.
WRITES = """
    POST pulls; PATCH pulls/N; POST pulls/N/comments; POST pulls/N/comments/N/replies; PATCH pulls/comments/N;
    DELETE pulls/comments/N; POST pulls/comments/N/reactions; POST pulls/N/requested_reviewers;
    DELETE pulls/N/requested_reviewers; POST pulls/N/reviews; PUT pulls/N/reviews/N; DELETE pulls/N/reviews/N;
    POST pulls/N/reviews/N/events; PUT pulls/N/merge; PUT pulls/N/update-branch;
    POST issues; PATCH issues/N; POST issues/N/comments; POST issues/N/assignees; DELETE issues/N/assignees;
    POST issues/N/labels; PUT issues/N/labels; DELETE issues/N/labels; DELETE issues/N/labels/N;
    POST issues/N/reactions; PATCH issues/comments/N; DELETE issues/comments/N; POST issues/comments/N/reactions;
    POST releases; POST releases/generate-notes; PATCH releases/N; DELETE releases/N; PATCH releases/assets/N;
    DELETE releases/assets/N; POST actions/workflows/N/dispatches; POST actions/runs/N/cancel;
    POST actions/runs/N/force-cancel; POST actions/runs/N/rerun; POST actions/runs/N/rerun-failed-jobs;
    POST actions/jobs/N/rerun; POST git/blobs; POST git/trees; POST git/commits; POST git/tags; POST git/refs;
    PATCH git/refs/N; DELETE git/refs/N; PUT contents/N; DELETE contents/N; POST merges"""
OWN_TYPES = """
    Repository Issue PullRequest IssueComment PullRequestReview PullRequestReviewComment PullRequestReviewThread Label
    Milestone Release Ref""".split()


@pytest.fixture
def schemas(world):
    servers.run(world, *servers.node_program(world, "github_schemas.mjs"))
    return json.loads((world.home / "schemas.json").read_text())


@pytest.fixture
def catalog():
    return yaml.safe_load(CATALOG_FILE.read_text())["github"]


def passing_routes(world, routes, repository):
    github = GitHub(world)
    sandbox = github.sandbox(ALL, "--quiet")
    passed = set()
    for route in routes:
        method, path = route.replace("{owner}/{repo}", repository).split()
        path = re.sub(r"\{.*?\}", "7", path.replace("git/refs/{ref}", "git/refs/heads/agent/7"))
        fields = {"branch": "agent/7", "base": "agent/7"} | ({} if "refs/" in path else {"ref": "refs/heads/agent/7"})
        if not github.rest(sandbox, method, path, None if method == "GET" else fields).reason:
            passed.add(re.sub(r"\{.*?\}", "N", route.replace("/repos/{owner}/{repo}/", "")))
    assert len(github.api.requests) == len(passed)
    return passed


def test_only_the_listed_write_routes_pass(world, schemas):
    routes = [route for route in schemas["routes"] if not route.startswith("GET")]
    assert len(routes) > 500
    assert passing_routes(world, routes, "acme/app") == {route.strip() for route in WRITES.split(";")}


def test_no_route_passes_for_another_repository(world, schemas):
    assert passing_routes(world, schemas["routes"], "acme/secret") == {
        "GET /",
        "GET /user",
        "GET /meta",
        "GET /rate_limit",
    }


def test_no_read_is_of_settings_or_of_linked_issues(world, schemas):
    passed = passing_routes(
        world, [route for route in schemas["routes"] if route.startswith("GET /repos/")], "acme/app"
    )
    barred = "hooks|keys|secret|variables|collaborators|forks|protection|timeline|sub_issue|parent|dependenc|relates"
    assert len(passed) > 60 and [route for route in passed if re.search(barred, route)] == []


def test_only_the_listed_mutations_pass_and_only_with_own_ids(world, schemas, catalog):
    github = GitHub(world)
    sandbox = github.sandbox(ALL, "--quiet")
    listed = {name for names in catalog["mutations"].values() for name in names}

    def passes(name, given):
        query = f"mutation($input: Any) {{ {name}(input: $input) {{ clientMutationId }} }}"
        return not github.graphql(sandbox, query, input=given).reason

    def with_ids(fields):
        given = {
            key: "acme/app/Ref" for key, kind in fields.items() if kind == "ID" and key in catalog["inputs"]["ids"]
        }
        given |= {key: value for key, value in [("name", "refs/heads/agent/a"), ("base", "agent/a")] if key in fields}
        return given | ({"branch": {"id": "acme/app/Ref"}} if fields.get("branch") == "CommittableBranch" else {})

    def places_of_ids(fields):
        for key, kind in fields.items():
            inner = schemas["types"].get(kind, {"fields": {}})["fields"]
            yield from [[key]] if kind == "ID" else ([key, *rest] for rest in places_of_ids(inner))

    inputs = {name: schemas["types"][kind]["fields"] for name, kind in schemas["inputs"].items()}
    assert len(inputs) > 200 and {name for name in inputs if passes(name, with_ids(inputs[name]))} == listed
    for name in listed:
        for place in places_of_ids(inputs[name]):
            other = "stranger/loot/Ref"
            for key in reversed(place):
                other = {key: other}
            assert place[-1] in catalog["inputs"]["people"] or not passes(name, with_ids(inputs[name]) | other), place
    assert not [name for name in listed if re.search("Repository|Hook|Key|Secret|Collab|Fork|ransfer|Gist|Rule", name)]


def test_the_view_of_a_repository_leads_only_to_its_own_parts(schemas, catalog):
    """Views go by a field's name alone, so each name must be harmless on every type that can be reached."""
    payloads = [
        schemas["types"]["Mutation"]["fields"][name] for names in catalog["mutations"].values() for name in names
    ]
    steps, seen, waiting = set(), set(), OWN_TYPES + payloads
    while waiting:
        name = waiting.pop()
        if name in seen or name not in schemas["types"]:
            continue
        seen.add(name)
        members, fields = schemas["types"][name]["members"], schemas["types"][name]["fields"]
        # What a mutation gives back as its subject is what it was given.
        waiting += [
            member for member in members if name not in ("Node", "Reactable", "Labelable") or member in OWN_TYPES
        ]
        for field in set(fields) & set(catalog["views"]["own"]["own"]):
            steps.add((name, field, fields[field]))
            waiting.append(fields[field])
    strangers = "User|Organization|Team|Enterprise|Bot|Project|Gist|Timeline|CrossRef|Deploy|Discussion"
    assert len(seen) > 100 and [name for name in seen if re.search(strangers, name)] == []
    assert [step for step in steps if re.fullmatch("Repository(Connection)?", step[2])] == []
    assert [step for step in steps if step[1] in schemas["types"][step[0]]["takes_id"]] == []
