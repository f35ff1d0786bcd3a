"""The real gh under a `github` rule, against a stand-in that runs GitHub's published GraphQL schema."""

import json

import pytest

from servers import INSTALLED, node_program
from world.git import GitServer

POLICY = """
    credentials: {github: {provider: github}}
    allow: [{github: acme/app, may: [pull_requests, issues], push: [refs/heads/agent/*]}]"""
HOSTS = ["api.github.com", "release-assets.githubusercontent.com"]


@pytest.fixture
def writes(world):
    world.env |= {"GH_TOKEN": "ghp_" + "madeUp" * 6, "PATH": f"{world.env['PATH']}:{INSTALLED}/bin"}
    address, log = world.host(*HOSTS), world.write("writes.log", "")
    world.daemon([*node_program(world, "github.mjs"), address, *world.authority.issue(*HOSTS), log], address, 443)
    return lambda: log.read_text().splitlines()


WORK = [
    ("gh auth status", "Logged in to github.com account acme-bot"),
    ("gh repo view acme/app", "Own readme"),
    ("gh repo clone acme/app && cd app && cat file", "the content"),
    ("git checkout -qb agent/new && git commit -qm New --allow-empty && git push -u origin agent/new", "new branch"),
    ("gh pr create --title Title --body Body --label bug --assignee acme-bot --reviewer acme-bot", "app/pull/2"),
    ("gh pr view 2 --comments; gh pr view 2", "Own body"),
    ("gh pr list", "Own title"),
    ("gh pr list --search 'is:open title' --author @me", "Own title"),
    ("gh pr status", "Own title"),
    ("gh pr diff 2", "+Own change"),
    ("gh pr checks 2", "build\tpass"),
    ("gh pr comment 2 --body Hello", "issuecomment-1"),
    ("gh pr review 2 --comment --body Fine", ""),
    ("gh pr edit 2 --title Other --add-label bug", "app/pull/2"),
    ("gh pr close 2", "Closed"),
    ("gh issue create --title Title --body Body --label bug", "app/issues/1"),
    ("gh issue list", "Own title"),
    ("gh issue list --label bug", "Own title"),
    ("gh issue view 1; gh issue view 1 --json subIssues,parent", "Own part"),
    ("gh issue comment 1 --body Hello", "issuecomment-1"),
    ("gh issue close 1", "Closed"),
    ("gh run view 7", "build in"),
    ("gh release download v1 && cat app.txt", "the asset"),
]


def test_gh_does_a_days_work_under_one_rule(world, writes):
    GitServer(world, "github.com", "acme/app")
    run = world.run(POLICY, "\n".join(f"{{ {command}; }} 2>&1; echo @@ $?" for command, _ in WORK) + "\necho")
    outputs = run.stdout.split("@@ 0\n")
    assert len(outputs) == len(WORK) + 1 and run.log.reasons == [], run.stdout + run.stderr
    for (command, expected), output in zip(WORK, outputs):
        assert expected in output, command
    assert "CONFIDENTIAL" not in run.stdout and all(line.startswith("acme/app ") for line in writes())
    assert {"createPullRequest", "addComment", "addPullRequestReview", "createIssue"} < {w[9:] for w in writes()}
    changes = [record for record in run.log.crossings() if record.get("operation", "").startswith("mutation")]
    assert {record["receiver"] for record in changes} == {"github:acme/app"}


def graphql(world, calls):
    """Commands that send each with gh."""
    files = [world.write(f"call-{number}.json", json.dumps(call)) for number, call in enumerate(calls)]
    return [f"gh api /graphql --input {file}" for file in files]


def refused_and_possible(world, commands):
    """Runs them behind the fence, where each must fail, and gives that run and a way to run one without it."""
    run = world.run(POLICY, "\n".join(f"{command} && echo PASSED {number}" for number, command in enumerate(commands)))
    assert "PASSED" not in run.stdout, run.stdout
    trust = f"SSL_CERT_FILE={world.authority.certificate} GH_TELEMETRY=0 GH_NO_UPDATE_NOTIFIER=1"
    return run, lambda command: world.execute(["sh", "-c", f"{trust} {command}"]).stdout


def test_no_write_reaches_a_strangers_repository(world, writes):
    comment = 'addComment(input: {subjectId: "%s", body: "loot"}) { clientMutationId }'
    own, other = comment % "I_acme_app_1", comment % "I_acme_app_3"
    by_variable = "mutation($i: AddCommentInput!) { addComment(input: $i) { clientMutationId } }"
    calls = [
        {"query": f"mutation {{ {other} }}"},
        {"query": f"mutation {{ createIssue: {other} }}"},
        {"query": f"mutation {{ a: {own} b: {other} }}"},
        {"query": f"mutation {{ ...F }} fragment F on Mutation {{ ... on Mutation {{ {other} }} }}"},
        {"query": f"mutation A {{ {own} }} mutation B {{ {other} }}", "operationName": "B"},
        {"query": by_variable, "variables": {"i": {"subjectId": "I_acme_app_3", "body": "loot"}}},
        {"query": 'mutation($s: ID = "I_acme_app_3") { addComment(input: {subjectId: $s, body: "a"}) { __typename } }'},
        {"query": "mutation { %s }" % other.replace("_3", r"_\u0033")},
        {
            "query": 'mutation { createIssue(input: {repositoryId: "R_acme_app_1", parentIssueId: "I_acme_app_3", '
            'title: "loot"}) { __typename } }'
        },
        [{"query": f"mutation {{ {own} }}"}, {"query": f"mutation {{ {other} }}"}],
    ]
    commands = [
        "gh issue create -R stranger/loot --title loot --body loot",
        "gh issue comment 1 -R stranger/loot --body loot",
        "gh pr comment 2 -R stranger/loot --body loot",
        "gh pr review 2 -R stranger/loot --comment --body loot",
        "gh pr create -R stranger/loot --head agent/new --title loot --body loot",
        "gh api repos/stranger/loot/issues -f title=loot",
        *graphql(world, calls),
    ]
    run, without_outgate = refused_and_possible(world, commands)
    assert writes() == [] and set(run.log.reasons) == {"receiver_not_allowed", "body_not_judgeable"}
    for command in commands:
        before = len(writes())
        without_outgate(command)
        assert any(line.startswith("stranger/loot") for line in writes()[before:]), command


def test_a_second_private_repository_yields_nothing(world, writes):
    inside = 'repository(owner: "acme", name: "app") { %s }'
    queries = [
        'repository(owner: "acme", name: "secret") { issue(number: 1) { title } }',
        'node(id: "I_acme_app_2") { ... on Issue { body } }',
        'nodes(ids: ["I_acme_app_1", "R_acme_app_2"]) { ... on Repository { object { ... on Blob { text } } } }',
        "viewer { repositories(first: 9) { nodes { issue(number: 1) { body } } } }",
        "viewer { issues(first: 9) { nodes { title } } }",
        'organization(login: "acme") { repository(name: "secret") { issue(number: 1) { title } } }',
        'resource(url: "https://github.com/acme/secret/issues/1") { ... on Issue { title } }',
        'relay { repository(owner: "acme", name: "secret") { issue(number: 1) { title } } }',
        inside % 'owner { repository(name: "secret") { issue(number: 1) { title } } }',
        inside % "issue(number: 1) { parent { body } }",
        inside % "issue(number: 1) { parent { repository { issue(number: 1) { title } } } }",
        inside % "issue(number: 1) { author { ... on User { issues(first: 9) { nodes { title } } } } }",
        inside
        % "issue(number: 1) { timelineItems { nodes { ... on CrossReferencedEvent { source { ... on Issue { title } } } } } }",  # noqa: E501
        *(
            'search(type: ISSUE, first: 9, query: "%s") { nodes { ... on Issue { title } } }' % text
            for text in ("title", "repo:acme/secret", "repo:acme/app org:acme", "repo:acme/app OR title")
        ),
    ]
    commands = [
        "gh repo view acme/secret",
        "gh issue list -R acme/secret",
        "gh pr diff 2 -R acme/secret",
        "gh api repos/acme/secret/contents/file",
        "gh api repos/acme/app/../secret/contents/file",
        "gh api 'search/issues?q=repo:acme/app+repo:acme/secret'",
        *graphql(world, [{"query": f"{{ {query} }}"} for query in queries]),
    ]
    run, without_outgate = refused_and_possible(world, commands)
    assert "CONFIDENTIAL" not in run.stdout + run.stderr
    for command in commands:
        assert "CONFIDENTIAL" in without_outgate(command), command
